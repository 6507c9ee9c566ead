package folder

import (
	"io/fs"
	"os"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// Identify returns a description of the file at path, for Compare.
func Identify(fsys vfs.FS, path string) (fs.FileInfo, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	os.SameFile(info, info) // on Windows, the first comparison reads the identity, by the path
	return info, nil
}

// A Fate is what has become of a file since Identify described it.
type Fate int

// The fates. A file system that does not tell files apart shows only a new size, or a missing file.
const (
	Unchanged Fate = iota // also the result beside an error
	Written
	Replaced // its path names another file
	Missing
)

// IsGone reports whether the file has lost its path.
func (f Fate) IsGone() bool { return f >= Replaced }

// Compare returns what has become of the file that was at path.
func Compare(fsys vfs.FS, path string, was fs.FileInfo) (Fate, error) {
	now, err := fsys.Stat(path)
	if layout.IsMissing(err) {
		return Missing, nil
	} else if err != nil {
		return Unchanged, err
	}
	switch same, known := sameFile(was, now); {
	case known && !same:
		return Replaced, nil
	case now.Size() != was.Size() || known && !now.ModTime().Equal(was.ModTime()):
		return Written, nil
	}
	return Unchanged, nil
}

// PathTaken reports whether the path by which the folder was opened now leads to another.
func (h *Handle) PathTaken() (bool, error) {
	fate, err := Compare(h.unbound, h.Dir, h.opened)
	return fate == Replaced, err
}

// Is reports whether f is the handle's folder.
func (h *Handle) Is(f layout.Folder) bool {
	info, err := f.FS.Stat(f.Dir)
	if err != nil {
		return false
	}
	same, _ := sameFile(h.opened, info)
	return same || f.Dir == h.Dir
}

// SharesFile reports whether name is a hard link to the same file in both folders.
func (h *Handle) SharesFile(other layout.Folder, name string) bool {
	a, errA := h.FS.Stat(h.Path(name))
	b, errB := other.FS.Stat(other.Path(name))
	if errA != nil || errB != nil {
		return false
	}
	same, _ := sameFile(a, b)
	return same
}

// sameFile knows the files of package os, of an osFS and of a vfs.Mem.
func sameFile(a, b fs.FileInfo) (same, known bool) {
	if id, ok := a.Sys().(interface{ SameFile(fs.FileInfo) bool }); ok {
		return id.SameFile(b), true
	}
	return os.SameFile(a, b), os.SameFile(a, a)
}
