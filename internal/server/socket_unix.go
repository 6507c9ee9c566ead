//go:build unix

package server

import (
	"errors"
	"net"
	"syscall"
)

// A socket is a connection that makes its own system calls. One goroutine may
// read it while another writes.
type socket struct {
	net.Conn
	raw     syscall.RawConn // nil if the connection has no descriptor
	in, out transfer
}

// A transfer is one direction's call. Its function is made once, so that a
// request allocates none.
type transfer struct {
	try  func(fd uintptr) (done bool)
	data []byte
	n    int
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	if c, ok := conn.(syscall.Conn); ok {
		s.raw, _ = c.SyscallConn()
	}
	s.in.try = func(fd uintptr) bool {
		var err error
		s.in.n, err = readDescriptor(int(fd), s.in.data)
		return !errors.Is(err, syscall.EAGAIN)
	}
	s.out.try = func(fd uintptr) bool {
		s.out.n, _ = writeDescriptor(int(fd), s.out.data)
		return true
	}
	return s
}

func (t *transfer) run(on func(func(uintptr) bool) error, data []byte) int {
	t.data, t.n = data, 0
	_ = on(t.try)
	t.data = nil
	return max(t.n, 0)
}

// Read leaves it to the ordinary read to say why no bytes came.
func (s *socket) Read(b []byte) (int, error) {
	if s.raw != nil {
		if n := s.in.run(s.raw.Read, b); n > 0 {
			return n, nil
		}
	}
	return s.Conn.Read(b)
}

// writeNow writes as much as the kernel takes without waiting. An error counts
// as nothing taken: the ordinary write that follows meets it again.
func (s *socket) writeNow(b []byte) int {
	if s.raw == nil {
		return 0
	}
	return s.out.run(s.raw.Write, b)
}
