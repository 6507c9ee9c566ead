// Package vfs is the file system as the store sees it.
//
// [OS] is the real one. [NewMem] makes one in memory, which serves as a store
// that needs no disk and for tests: it knows which bytes and names have
// been synced, so it can show what a power cut would leave, and it can fail
// any call.
package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// FS is a tree of files and folders, safe for concurrent use. Paths are joined
// with [path/filepath]. Errors are [*fs.PathError] values that wrap the cause,
// such as [fs.ErrNotExist] or syscall.ENOSPC.
//
// The store writes some bytes more than once: the end of a log, after padding, a failed write or a crash, and
// the file MARK. So to encrypt, use the store's EncryptionKey rather than a wrapper.
//
// A new, renamed or removed name survives a power cut only after SyncDir of
// the folder that holds it.
type FS interface {
	// Create makes a file with mode 0600 and opens it to read and write.
	// It fails with [fs.ErrExist] if the name is taken.
	Create(name string) (File, error)
	// Open opens a file to read.
	Open(name string) (File, error)
	// OpenWrite opens an existing file to read and write.
	OpenWrite(name string) (File, error)
	// Remove deletes a file or an empty folder.
	Remove(name string) error
	// Rename moves a file or a folder. A file replaces any file named to.
	Rename(from, to string) error
	// Link gives the file from a second name, which must be free.
	Link(from, to string) error
	// Mkdir makes one folder with mode 0700. Its parent must exist.
	Mkdir(name string) error
	// List returns the base names in a folder, sorted.
	List(dir string) ([]string, error)
	// Stat describes a file or a folder.
	Stat(name string) (fs.FileInfo, error)
	// SyncDir makes the names in a folder durable.
	SyncDir(dir string) error
	// Lock locks a file until the result is closed or the process ends. It
	// never waits: it fails with [ErrLocked] if a holder in this process or
	// another has a conflicting lock.
	// OS and Mem can also lock a folder, where the system allows.
	Lock(name string, mode LockMode) (io.Closer, error)
}

// File is an open file, safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length in bytes.
	Size() (int64, error)
	// Truncate cuts the file, or extends it with zeros.
	Truncate(size int64) error
	// Sync makes the file's bytes and metadata durable, but not its name.
	// After a failed Sync, a later one may succeed although the earlier bytes are lost.
	Sync() error
	// SyncData is Sync for the bytes and the length alone, which can be faster.
	SyncData() error
}

// LockMode says whom a lock keeps out.
type LockMode int

const (
	// Shared admits other Shared holders. It creates nothing, so it works in
	// a write-protected folder and fails with [fs.ErrNotExist] without the file.
	Shared LockMode = iota
	// Exclusive admits nobody else, and creates the file if needed.
	Exclusive
)

// ErrLocked reports a lock that someone else holds.
var ErrLocked = errors.New("already locked")

// pathError wraps a cause, and keeps nil as nil.
func pathError(op, name string, cause error) error {
	if cause == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: cause}
}
