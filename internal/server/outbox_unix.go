//go:build unix

package server

import (
	"net"
	"syscall"
)

// immediateWriter returns a function, for one goroutine at a time, that writes
// as much as conn takes without waiting. An error counts as nothing taken: the
// ordinary write that follows meets it again.
func immediateWriter(conn net.Conn) func([]byte) int {
	var raw syscall.RawConn
	if socket, ok := conn.(syscall.Conn); ok {
		raw, _ = socket.SyscallConn()
	}
	if raw == nil {
		return func([]byte) int { return 0 }
	}
	var data []byte
	var taken int
	write := func(fd uintptr) (done bool) {
		taken, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(b []byte) int {
		data, taken = b, 0
		_ = raw.Write(write)
		data = nil
		return max(taken, 0)
	}
}
