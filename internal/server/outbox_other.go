//go:build !unix

package server

import "net"

// immediateWriter takes nothing here, so every write goes through the queue.
func immediateWriter(net.Conn) func([]byte) int {
	return func([]byte) int { return 0 }
}
