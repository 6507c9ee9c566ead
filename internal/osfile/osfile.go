// Package osfile makes a vfs.File of an open file of the operating system.
package osfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// A File syncs through os.File.Sync, which on macOS also flushes the drive.
type File struct{ *os.File }

// Size implements vfs.File.
func (f File) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Call makes a system call with the file's descriptor, and repeats it if a signal interrupts it. Op and path are for the error.
func (f File) Call(op, path string, call func(fd int) error) error {
	conn, _ := f.SyscallConn() // fails only for a nil file
	err := fs.ErrClosed        // Control fails for no other reason
	_ = conn.Control(func(fd uintptr) {
		for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
			err = call(int(fd))
		}
	})
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}
