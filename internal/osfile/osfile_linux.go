package osfile

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// SyncData implements vfs.File.
func (f File) SyncData() error {
	conn, err := f.SyscallConn()
	if err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	var cause error
	err = conn.Control(func(fd uintptr) {
		for cause = syscall.EINTR; errors.Is(cause, syscall.EINTR); {
			cause = syscall.Fdatasync(int(fd))
		}
	})
	if err != nil {
		cause = fs.ErrClosed // Control fails for no other reason.
	}
	if cause != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: cause}
	}
	return nil
}

// Readahead asks the system to start reading a range of the file into its page cache.
// It is only advice, so a failure is left for the read itself to report.
func (f File) Readahead(offset, length int64) {
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), offset, length, unix.FADV_WILLNEED) })
	}
}
