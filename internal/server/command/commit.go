package command

import (
	"fmt"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/memory"
)

// maxRetainedSpans is the longest list of replySpans that a client keeps for reuse.
const maxRetainedSpans = 128

// replySpan is the position of one reply in a client's output buffer.
type replySpan struct{ from, to int }

// needsCommitter reports whether the pending request must run in the
// committer, where it is ordered among all writes. On a member of a cluster it may wait
// for a leader, and may make the request fail.
func (c *Client) needsCommitter() bool {
	if c.pending.err != nil {
		return false
	}
	cmd := c.pending.cmd
	writes, watches := cmd.is(acl.Write), cmd.has(inCommitter)
	if c.multi.open {
		isExec := cmd.name == "exec" && !c.multi.aborted
		writes, watches = isExec && c.multi.writes, isExec && c.watcher.Len() > 0
	}
	if writes {
		return c.awaitLeadership()
	}
	return watches && c.awaitReadIndex() && c.executor.backend.Leadership().Leading
}

// RunPipeline runs c's pending request in tx, and then the requests that have
// arrived behind it. It stops early when tx or the output buffer is full, and
// before a long-running command, which would delay other clients' writes.
//
// The replies stay in the buffer. The caller must commit tx and then call
// FinishCommit.
func (c *Client) RunPipeline(tx *keyspace.Tx) {
	c.tx = tx
	tx.SetClient(c.id)
	for {
		c.runPending()
		if tx.Full() || c.out.Len() >= flushBytes || !c.next() {
			return
		}
		if cmd := c.pending.cmd; cmd != nil && cmd.has(longRunning) && !c.multi.open {
			return
		}
	}
}

// checkTime returns an error if the running request, which has taken this long, keeps other clients' writes waiting beyond the limit.
func (c *Client) checkTime(taken time.Duration) error {
	if limit := c.executor.config.Limits.TransactionTime; c.tx != nil && taken > limit && c.executor.committing.Load() > 1 {
		return fmt.Errorf("the request has kept other clients' writes waiting for more than %v", limit)
	}
	return nil
}

// FinishCommit gives c the result of the commit that followed RunPipeline. If
// the commit failed, every reply that depended on it is replaced by the error.
func (c *Client) FinishCommit(err error) {
	if err != nil {
		c.freshness.noteFailure(err)
		if c.watcher.Len() > 0 { // its WATCH may have seen writes that were lost
			c.watcher.MarkDirty()
		}
		c.failReplies(err)
	}
	c.tx, c.uncommitted = nil, c.uncommitted[:0]
	if cap(c.uncommitted) > maxRetainedSpans {
		c.uncommitted = nil
	}
}

// failReplies replaces the uncommitted replies by an error.
func (c *Client) failReplies(err error) {
	old, copied := c.out.Buffer, 0
	defer old.Free()
	if old.Err() != nil {
		c.share.Drop()
	}
	c.out.Buffer = memory.Buffer{Meter: old.Meter}
	for _, span := range c.uncommitted {
		c.out.Append(old.Bytes()[copied:span.from])
		c.out.Error(errorText(err))
		copied = span.to
	}
	c.out.Append(old.Bytes()[copied:])
}
