//go:build !unix

package server

import "net"

// A socket is a connection that, here, has no way to write without waiting.
type socket struct{ net.Conn }

func newSocket(conn net.Conn) *socket { return &socket{conn} }

func (*socket) writeNow([]byte) int { return 0 }
