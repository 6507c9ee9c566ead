package vfs

import (
	"errors"
	"io/fs"
	"syscall"
)

func (f osFile) SyncData() error {
	conn, err := f.SyscallConn()
	if err != nil {
		return pathError("sync", f.Name(), err)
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
	return pathError("sync", f.Name(), cause)
}
