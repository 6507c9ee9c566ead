package command

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/conn"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// flushBytes is the amount of buffered replies at which they are sent without
// waiting for the end of the pipeline.
const flushBytes = 128 << 10

// Client is the state of one connected client.
type Client struct {
	// These fields never change, so any goroutine may use them.
	executor  *Executor
	id        int64
	connected time.Time
	conn      *conn.Conn
	share     *memory.Share
	ownBytes  int // what share holds for the connection itself

	identityMu sync.Mutex
	identity   identity // guarded by identityMu

	subscriptions subscriptions
	writer        atomic.Bool // the server has taken a write from it

	// The remaining fields need no lock. The goroutine that runs Serve uses
	// them, and so does the committer, but only while Serve is waiting for it.

	in  *resp.Reader
	out resp.Writer

	pending    request // if hasPending, a request that has been read but not run
	hasPending bool
	closing    bool   // no more requests will be run
	commands   int64  // commands run but not yet added to the executor's count
	scratch    []byte // for a counter's digits
	replyStart int    // the offset in out of the current request's reply

	user     *acl.User // nil while the client is unauthenticated
	multi    multiState
	spent    int // see releaseSpent
	watcher  keyspace.Watcher
	tracking trackingState

	// These keep commands linearizable, on a lone server as well as in a cluster. See linearize.go.
	freshness     freshness
	cameForLeader bool // the client may have seen this node lead

	snapshot    keyspace.View // for reads outside the committer
	tx          *keyspace.Tx  // set from RunPipeline until FinishCommit
	uncommitted []replySpan   // the replies that are valid only if tx commits
}

// Serve runs the client's requests until the connection ends, and then closes it.
//
// It runs reads itself. When a request needs the committer, it calls commit.
// That function must have the committer call RunPipeline and FinishCommit, and
// must return only after both have returned.
func (c *Client) Serve(commit func()) {
	for !c.closing && c.fill() {
		c.conn.DeferPushes()
		for c.next() {
			if c.needsCommitter() {
				c.snapshot.Close()
				c.executor.committing.Add(1)
				commit()
				c.executor.committing.Add(-1)
			} else {
				c.awaitFreshStore()
				c.runPending()
			}
			c.releaseSpent()
			if c.out.Len() >= flushBytes {
				c.flush()
			}
		}
		c.endFreshness()
		c.flush()
		c.conn.ResumePushes()
		c.trimBuffers()
	}
	if err := c.conn.PushErr(); err != nil {
		c.warn(&c.executor.warnings.dropped, "dropped a client", slog.Any("error", err))
	}
	c.releaseAll()
	c.conn.Close()
	c.executor.clients.remove(c)
	c.share.Close()
	c.share.Release(c.ownBytes)
}

// fill waits for more input, and reports whether there is any.
func (c *Client) fill() bool {
	err := c.in.Fill(c.executor.memory.Spare())
	if errors.Is(err, memory.ErrFull) {
		c.in.Free()
		c.conn.DeferPushes()
		c.refuseInput(err)
		c.flush()
		c.conn.ResumePushes()
	}
	return err == nil
}

// flush sends the buffered replies. It releases the snapshot first, because
// sending may have to wait for a slow client.
func (c *Client) flush() {
	c.snapshot.Close()
	c.executor.stats.commands.Add(c.commands)
	c.commands = 0
	if c.out.Err() != nil { // not even an error has fitted
		c.share.Drop()
	}
	if err := c.conn.Send(c.out.Bytes()); err != nil {
		c.closing = true
		if errors.Is(err, conn.ErrNotReading) {
			c.warn(&c.executor.warnings.dropped, "dropped a client", slog.Any("error", err))
		}
	}
	c.out.Truncate(0)
	if c.out.Cap() > largeBufferBytes {
		c.out.Free()
	}
}

// setUser makes c act as user, and applies the matching limits. A nil user
// makes c unauthenticated.
func (c *Client) setUser(user *acl.User) {
	c.user = user
	name := ""
	if user == nil {
		c.in.Limits = unauthenticatedRequest
		c.conn.SetLimits(unauthenticatedUnreadBytes, time.Now().Add(authTimeout))
	} else {
		name = user.Name()
		c.in.Limits = c.executor.config.Limits.request()
		c.conn.SetLimits(c.executor.config.Limits.UnreadBytes, time.Time{})
	}
	c.updateIdentity(func(id *identity) { id.user = name })
}

// view returns the keyspace that the running command must read: the
// transaction inside the committer, and otherwise a snapshot.
func (c *Client) view() *keyspace.View {
	if c.tx != nil {
		return &c.tx.View
	}
	c.snapshot.Open(c.executor.keyspace)
	return &c.snapshot
}
