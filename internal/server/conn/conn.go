// Package conn carries bytes between the server and one client. Its writes are
// queued, so a slow client never blocks the goroutine that writes to it.
package conn

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/server/memory"
)

const (
	// shutdownTimeout is how long a client has to read its last replies after
	// Stop. It also bounds the time that Close spends discarding input.
	shutdownTimeout = 5 * time.Second
	// Close stops discarding input once the client pauses for lingerTimeout.
	lingerTimeout = 250 * time.Millisecond
	// Send queues this much at a time, so that a large reply is not copied whole.
	sendPartBytes = 256 << 10
)

var errUnreadPushes = errors.New("too many push messages are unread")

// Conn is the connection to one client. It carries replies and push messages.
// Only the client's goroutine may call Read, Send and Close. Any goroutine may
// call the other methods.
type Conn struct {
	stream    net.Conn // queue, or a TLS connection on top of it
	queue     *sendQueue
	maxUnsent atomic.Int64 // in bytes

	mu        sync.Mutex
	stopped   bool          // guarded by mu
	deferring bool          // guarded by mu; true between DeferPushes and ResumePushes
	deferred  memory.Buffer // guarded by mu; the pushes that wait for ResumePushes
	pushErr   error         // guarded by mu
}

// New wraps an accepted connection. It uses TLS unless tlsConfig is nil. What waits to be sent counts against share.
func New(accepted net.Conn, tlsConfig *tls.Config, share *memory.Share) *Conn {
	c := &Conn{queue: newSendQueue(accepted, share), deferred: memory.Buffer{Meter: share.NoWait()}}
	if c.stream = c.queue; tlsConfig != nil {
		c.stream = tls.Server(c.queue, tlsConfig)
	}
	return c
}

// Read reads the client's input.
func (c *Conn) Read(b []byte) (int, error) { return c.stream.Read(b) }

// RemoteAddr returns the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.stream.RemoteAddr() }

// LocalAddr returns the address that the client connected to.
func (c *Conn) LocalAddr() net.Addr { return c.stream.LocalAddr() }

// Unsent returns the number of bytes that are queued for the client.
func (c *Conn) Unsent() int {
	unsent, _ := c.queue.backlog()
	return unsent
}

// SetLimits sets how many bytes may be queued for the client, and the time
// after which Read fails. The zero time means no deadline.
func (c *Conn) SetLimits(unsentBytes int64, readDeadline time.Time) {
	c.maxUnsent.Store(unsentBytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped {
		_ = c.stream.SetReadDeadline(readDeadline) // if the connection is closed, the next Read reports it
	}
}

// Send queues replies. If the queue then exceeds its allowance, Send waits for the
// client to read. It returns ErrNotReading if the client stops reading.
// Pushes must be deferred meanwhile.
func (c *Conn) Send(replies []byte) error {
	for part := range slices.Chunk(replies, sendPartBytes) {
		if _, err := c.stream.Write(part); err != nil {
			return err
		}
		if err := c.queue.waitUntilAtMost(c.allowance); err != nil {
			return err
		}
	}
	return nil
}

// allowance is how far the server may run ahead of the client. A client that sends a whole pipeline before it
// reads needs much. Half of the free memory gives it that, and leaves some free however many clients do the same.
func (c *Conn) allowance() int64 {
	return min(c.maxUnsent.Load(), c.queue.share.Account().Free()/2)
}

// DeferPushes delays pushes until ResumePushes. Call it before running
// requests. If an invalidation arrived before the reply that it invalidates,
// the client would cache that stale reply forever.
func (c *Conn) DeferPushes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deferring = true
}

// ResumePushes sends the deferred pushes, and lets later ones be sent at once.
func (c *Conn) ResumePushes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deferring = false
	c.push(&c.deferred)
}

// DiscardPushes drops the deferred pushes. Call it when a request leaves the client unable to read them.
func (c *Conn) DiscardPushes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deferred.Free()
}

// Push sends push messages, and frees their buffer. It never blocks. If the backlog exceeds its limit, or there is no memory
// for them, the client is dropped. Clients empty their caches when they lose the connection, so no stale entry remains.
func (c *Conn) Push(messages *memory.Buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	backlog := c.deferred.Len()
	if !c.deferring {
		backlog = c.Unsent()
	}
	if messages.Len() > 0 && int64(backlog) > c.maxUnsent.Load() {
		c.pushErr = errUnreadPushes
		c.Abort()
	}
	c.push(messages)
}

// PushErr returns an error if Push has dropped the client for its backlog.
func (c *Conn) PushErr() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pushErr
}

func (c *Conn) push(messages *memory.Buffer) {
	defer messages.Free()
	if c.deferring {
		c.deferred.Append(messages.Bytes())
	}
	if messages.Err() != nil || c.deferred.Err() != nil {
		c.queue.share.Drop()
	} else if !c.deferring && messages.Len() > 0 {
		_, _ = c.stream.Write(messages.Bytes()) // if the connection is broken, the next Read or Send reports it
	}
}

// Stop makes further reads fail, so that the client's goroutine finishes the requests
// that it has already read and then closes the connection. It has shutdownTimeout for that.
func (c *Conn) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	_ = c.stream.SetReadDeadline(time.Now()) // fails only if the connection is closed already
	time.AfterFunc(shutdownTimeout, c.Abort)
}

// Abort closes the connection at once, and discards any queued bytes.
func (c *Conn) Abort() { c.queue.Close() }

// Close sends the queued bytes and closes the connection.
//
// Closing a socket that has unread input resets the connection, which can
// destroy replies that are still in transit. So Close first shuts down the
// sending side, and discards input until the client pauses or shutdownTimeout
// has passed.
func (c *Conn) Close() {
	defer c.Abort()
	if c.queue.waitUntilAtMost(func() int64 { return 0 }) != nil {
		return
	}
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite() // fails if there was no handshake
	}
	socket, ok := c.queue.Conn.(*net.TCPConn)
	if !ok {
		return
	}
	err, deadline := socket.CloseWrite(), time.Now().Add(shutdownTimeout)
	for err == nil && time.Now().Before(deadline) {
		if err = socket.SetReadDeadline(time.Now().Add(lingerTimeout)); err == nil {
			_, err = io.CopyN(io.Discard, socket, chunkBytes)
		}
	}
}
