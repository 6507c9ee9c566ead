package server

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stopTime   = 5 * time.Second        // a client that is told to stop has this long to take its replies
	lingerTime = 250 * time.Millisecond // a closing connection's input is read until it pauses this long
)

// link is the way to and from one client. It carries replies, which the
// client's goroutine sends, and pushes, which any goroutine may.
type link struct {
	net.Conn // the outbox, or TLS over it
	outbox   *outbox
	limit    atomic.Int64 // on unread bytes

	mu      sync.Mutex
	stopped bool
	holding bool
	held    []byte // pushes
}

func newLink(conn net.Conn, secure *tls.Config) *link {
	l := &link{outbox: newOutbox(conn)}
	if l.Conn = l.outbox; secure != nil {
		l.Conn = tls.Server(l.outbox, secure)
	}
	return l
}

// setLimits bounds the unread bytes, and the time until which input is read.
func (l *link) setLimits(unreadBytes int, readUntil time.Time) {
	l.limit.Store(int64(unreadBytes))
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped {
		_ = l.SetReadDeadline(readUntil) // if it is closed, so will the next read say
	}
}

// send queues replies. Past the limit it waits for the client to catch up.
func (l *link) send(replies []byte) error {
	if len(replies) == 0 {
		return nil
	}
	if _, err := l.Write(replies); err != nil {
		return err
	}
	return l.outbox.await(int(l.limit.Load()))
}

// holdPushes keeps pushes back while requests are being answered. An
// invalidation that overtook the reply it is about would leave that reply in
// the client's cache for good.
func (l *link) holdPushes() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holding = true
}

func (l *link) releasePushes() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) > 0 {
		_, _ = l.Write(l.held) // the client's goroutine meets a broken connection by itself
	}
	l.holding, l.held = false, nil
}

// push sends a message and never waits. A client that is too far behind to
// take it is cut off, which tells it to empty its cache.
func (l *link) push(message []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind := len(l.held)
	if !l.holding {
		behind, _ = l.outbox.backlog()
	}
	switch {
	case int64(behind) > l.limit.Load():
		l.abort()
	case l.holding:
		l.held = append(l.held, message...)
	default:
		_, _ = l.Write(message) // as above
	}
}

// stop ends the client's input, so that its goroutine finishes what it has
// read and closes.
func (l *link) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	// These fail only on a connection that is closed already.
	_ = l.SetReadDeadline(time.Now())
	_ = l.SetWriteDeadline(time.Now().Add(stopTime))
}

// abort closes the connection at once.
func (l *link) abort() { l.outbox.Close() }

// close delivers what is queued and closes. To close a socket with unread input
// resets it, which can destroy the last replies on their way; so it first ends
// its own side, and reads on while the client is still busy sending.
func (l *link) close() {
	defer l.abort()
	if l.outbox.await(0) != nil {
		return
	}
	if secure, ok := l.Conn.(*tls.Conn); ok {
		_ = secure.CloseWrite() // fails if there was no handshake
	}
	socket, ok := l.outbox.Conn.(*net.TCPConn)
	if !ok {
		return
	}
	err, giveUp := socket.CloseWrite(), time.Now().Add(stopTime)
	for err == nil && time.Now().Before(giveUp) {
		if err = socket.SetReadDeadline(time.Now().Add(lingerTime)); err == nil {
			_, err = io.CopyN(io.Discard, socket, chunkBytes)
		}
	}
}
