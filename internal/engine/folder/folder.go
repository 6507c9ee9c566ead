// Package folder ties a store to the folder that it opened, whatever becomes of
// the path, and keeps other writers out of it.
//
// The rest of the engine names files by their paths, and calls a vfs.FS. This
// package supplies that FS. For the operating system's file system, it holds the
// folder open and makes each call relative to it. For any other, it checks at each
// call that the path still leads to the same folder.
package folder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// A Handle is an open folder. Between Lock and Close, it is safe for concurrent use.
type Handle struct {
	// Folder's FS is bound to the folder. It takes only the paths of the folder
	// and of the files in it, except that the new name of a Link may be anywhere.
	layout.Folder

	unbound  vfs.FS
	opened   fs.FileInfo // of the folder, as unbound describes it
	held     []io.Closer // the open folder and the locks, as far as it has them, in that order
	lockFile fs.FileInfo // of LOCK, if a writer has locked such a file
}

// Open opens a folder that exists. The caller must close the result.
func Open(f layout.Folder) (*Handle, error) {
	opened, err := Identify(f.FS, f.Dir)
	if err != nil {
		return nil, err
	}
	h := &Handle{Folder: f, unbound: f.FS, opened: opened}
	h.FS = &pathFS{f.FS, f.Dir, opened}
	if f.FS == vfs.OS() {
		if err := h.bindOS(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Lock locks the folder until Close. It takes two locks. The one on the folder itself holds even
// if someone deletes the file LOCK. The one on LOCK works where a folder cannot be locked, as on
// Windows, or is locked only for this machine, as on NFS.
func (h *Handle) Lock(mode vfs.LockMode) error {
	if err := h.LockFolder(mode); err != nil {
		return err
	}
	lock, err := h.FS.Lock(h.Path(layout.Lock), mode)
	if mode == vfs.Shared && errors.Is(err, fs.ErrNotExist) {
		return nil // a reader creates no file
	} else if err != nil {
		return h.lockError(err)
	}
	h.held = append(h.held, lock)
	if mode == vfs.Exclusive {
		h.lockFile, err = Identify(h.FS, h.Path(layout.Lock))
	}
	if errors.Is(err, fs.ErrNotExist) { // a file system may have locks that are not files
		return nil
	}
	return err
}

// LockFolder takes only the lock on the folder itself, which creates no file. Where folders cannot be locked, it does nothing.
func (h *Handle) LockFolder(mode vfs.LockMode) error {
	if !h.SharesLocks() {
		return nil
	}
	switch lock, err := h.FS.Lock(h.Dir, mode); {
	case err == nil:
		h.held = append(h.held, lock)
	case errors.Is(err, vfs.ErrLocked) || base.IsExhausted(err):
		return h.lockError(err)
	}
	return nil
}

// SharesLocks reports whether the file system is backed by package os or by a vfs.Mem, and
// so can lock more than LOCK. Another may not expect a folder's name, or a second lock.
func (h *Handle) SharesLocks() bool {
	_, known := sameFile(h.opened, h.opened)
	return known
}

func (h *Handle) lockError(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%w: %s", base.ErrLocked, h.Dir)
	}
	return err
}

// LockFileFate returns what has become of the LOCK that a writer has locked.
func (h *Handle) LockFileFate() (Fate, error) {
	if h.lockFile == nil {
		return Unchanged, nil
	}
	return Compare(h.FS, h.Path(layout.Lock), h.lockFile)
}

// Close unlocks the folder and closes it.
func (h *Handle) Close() (err error) {
	for _, c := range slices.Backward(h.held) {
		err = errors.Join(err, c.Close())
	}
	return err
}
