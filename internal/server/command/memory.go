package command

import (
	"log/slog"

	"github.com/siftdb/siftdb/internal/server/memory"
)

const (
	// connectionBytes is about what a client takes besides its buffers: its goroutine's stack, its state and its names.
	connectionBytes = 24 << 10
	// tlsBytes is about what the state and the buffers of TLS add.
	tlsBytes = 24 << 10
	// idleBufferBytes is about what the buffers of an idle client take when memory is short.
	idleBufferBytes = 6 << 10

	// A client keeps a buffer for its next replies if that is small, or if it is not large and there is much room.
	smallBufferBytes = 1 << 10
	largeBufferBytes = 512 << 10
)

// bytesPerConnection returns what a client takes besides its buffers.
func bytesPerConnection(usesTLS bool) int {
	if usesTLS {
		return connectionBytes + tlsBytes
	}
	return connectionBytes
}

// A requestMeter counts what a client's own requests need. It never waits in the committer, for which dropped clients may be waiting.
type requestMeter struct{ client *Client }

func (m requestMeter) Reserve(bytes int) error {
	if m.client.tx != nil {
		return m.client.share.NoWait().Reserve(bytes)
	}
	return m.client.share.Reserve(bytes)
}

func (m requestMeter) Release(bytes int) { m.client.share.Release(bytes) }

func (c *Client) meter() memory.Meter { return requestMeter{c} }

// evict disconnects a client that the account has dropped.
func (c *Client) evict() {
	c.executor.stats.evicted.Add(1)
	c.conn.Abort()
	c.warn(&c.executor.warnings.dropped, "dropped a client", slog.String("error", "it held the most when --max-client-memory was reached"))
}

// trimBuffers gives back memory that c may never need again. Its replies must have been sent.
func (c *Client) trimBuffers() {
	if c.executor.memory.IsRoomy() {
		return
	}
	c.in.Shrink()
	if c.out.Cap() > smallBufferBytes {
		c.out.Free()
	}
}

// releaseAll gives back all that c's requests have made the server hold.
func (c *Client) releaseAll() {
	c.endTransaction()
	c.releaseSpent()
	c.stopTracking()
	c.subscriptions.reset(c.share)
	c.pending = request{}
	c.in.Free()
	c.out.Free()
}

// releaseSpent gives back the memory of the transactions that have ended. No commit may be using their arguments.
func (c *Client) releaseSpent() {
	c.share.Release(c.spent)
	c.spent = 0
}
