//go:build !purego

package server

import (
	"syscall"
	"unsafe"
)

// These are syscall.Read and syscall.Write for a descriptor that never blocks,
// so the scheduler need not hear of them. When it does, it takes a call of 20 µs
// for a blocked one and wakes another thread, which costs a busy server a
// seventh of its rate.

func readDescriptor(fd int, b []byte) (int, error) { return rawTransfer(syscall.SYS_READ, fd, b) }

func writeDescriptor(fd int, b []byte) (int, error) { return rawTransfer(syscall.SYS_WRITE, fd, b) }

func rawTransfer(call uintptr, fd int, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
