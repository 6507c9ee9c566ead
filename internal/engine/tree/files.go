package tree

import (
	"errors"
	"runtime"
	"slices"
	"syscall"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/filecache"
)

// A File is a table or a value file. It can be read while its version is pinned.
type File struct {
	*filecache.File
	Name string
	Size uint64 // as the manifest has it
}

// File returns the table's file.
func (t *Table) File() File { return File{t.file, layout.Table.Name(t.Number), t.Size} }

// File returns the file.
func (f *ValueFile) File() File { return File{f.file, layout.Values.Name(f.Number), f.Size} }

// Files returns the version's tables and value files.
func (v *Version) Files() (files []File) {
	for _, t := range slices.Concat(v.Levels[:]...) {
		files = append(files, t.File())
	}
	for _, f := range v.ValueFiles {
		files = append(files, f.File())
	}
	return files
}

// AwaitsRekey reports whether a table or a value file of the version does not have the store's key.
func (v *Version) AwaitsRekey() bool {
	key := v.Tree.Folder.Keys.Current()
	return slices.ContainsFunc(slices.Concat(v.Levels[:]...), func(t *Table) bool { return !key.Owns(t.Key) }) ||
		slices.ContainsFunc(v.ValueFiles, func(f ValueFile) bool { return !key.Owns(f.Key) })
}

// SyncLoaded makes the writes that v has read from another writer's log survive a power cut.
// If that log is gone, they are in tables, whose manifest needs only the sync of the folder.
func (v *Version) SyncLoaded() error {
	f := v.Tree.Folder
	var err error
	if len(v.Logs) > 0 {
		err = syncFile(f, layout.Log.Name(v.Logs[len(v.Logs)-1].Number))
	}
	if err == nil || layout.IsMissing(err) {
		err = f.Sync()
	}
	if errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) { // nothing can have been written to this file system
		return nil
	}
	return err
}

func syncFile(f layout.Folder, name string) error {
	open := f.FS.Open
	if runtime.GOOS == "windows" { // it syncs only a file that is open for writing
		open = f.FS.OpenWrite
	}
	file, err := open(f.Path(name))
	if err != nil {
		return err
	}
	return errors.Join(file.SyncData(), file.Close())
}
