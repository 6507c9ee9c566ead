package command

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// These are about the memory that a queued command, and each of its arguments, takes besides its bytes.
const (
	commandOverhead  = 96
	argumentOverhead = 40
)

const abortPrefix = "EXECABORT Transaction discarded because of: "

func transactionCommands() []command {
	const fast = acl.Transaction | acl.Fast
	return []command{
		{"multi", 1, fast, keySpec{}, noMulti, multiCommand,
			"", "Starts a transaction."},
		{"exec", 1, acl.Transaction, keySpec{}, notQueued, execCommand,
			"", "Runs the transaction's commands atomically."},
		{"discard", 1, fast, keySpec{}, notQueued, discard,
			"", "Ends the transaction without running it."},
		{"watch", -2, fast, keySpec{allKeys, 0}, noMulti | inCommitter | readsStore, watch,
			"key...", "Makes the next EXEC fail if one of these keys changes first."},
		{"unwatch", 1, fast, keySpec{}, 0, unwatch,
			"", "Forgets the watched keys."},
	}
}

// multiState is a client's state between MULTI and EXEC.
type multiState struct {
	open    bool
	aborted bool // a command was rejected, so EXEC will fail
	writes  bool // a queued command writes
	queue   []request
	bytes   int // what the client's share holds for queue
}

func multiCommand(c *Client, _ [][]byte) error {
	c.multi.open = true
	c.out.OK()
	return nil
}

func (c *Client) enqueue(r request) {
	m := &c.multi
	if m.aborted {
		c.out.Status("QUEUED")
		return
	}
	size := commandOverhead
	for _, arg := range r.args {
		size += len(arg) + argumentOverhead
	}
	if limit := c.executor.config.Limits.QueuedCommands; len(m.queue) == limit {
		r.err = resp.Errorf("ERR a transaction is limited to %d commands", limit)
	} else {
		r.err = c.meter().Reserve(size)
	}
	if r.err != nil {
		c.reject(r)
		return
	}
	m.bytes += size
	args := make([][]byte, len(r.args))
	for i, arg := range r.args {
		args[i] = bytes.Clone(arg)
	}
	m.queue = append(m.queue, request{cmd: r.cmd, args: args})
	m.writes = m.writes || r.cmd.is(acl.Write)
	c.out.Status("QUEUED")
}

// reject replies with the error of a request that cannot be run. If a
// transaction is open, it is aborted.
func (c *Client) reject(r request) {
	c.warnOfFailure(r.err)
	text := errorText(r.err)
	if r.cmd != nil && r.cmd.name == "exec" {
		c.endTransaction()
		if _, unavailable := errors.AsType[cluster.Error](r.err); !unavailable { // clients look for a leader when they see such a code
			text = abortPrefix + strings.TrimPrefix(text, "ERR ")
		}
	} else if c.multi.open {
		c.spent += c.multi.bytes
		c.multi = multiState{open: true, aborted: true}
	} else if _, unavailable := errors.AsType[cluster.Error](r.err); unavailable && r.cmd.name == "watch" {
		c.watcher.MarkDirty()
	}
	c.out.Error(text)
}

func (c *Client) endTransaction() {
	c.spent += c.multi.bytes
	c.multi = multiState{}
	c.unwatch()
}

func execCommand(c *Client, _ [][]byte) error {
	m := c.multi
	if !m.open {
		return resp.ReplyError("ERR EXEC without MULTI")
	}
	var watchFailed bool
	c.betweenCommits(func() { watchFailed = c.watcher.Changed(c.view()) })
	c.endTransaction()
	switch {
	case m.aborted:
		return resp.ReplyError("EXECABORT Transaction discarded because of previous errors.")
	case watchFailed:
		c.out.NullArray()
		return nil
	}
	return c.runQueue(m.queue)
}

// runQueue runs a transaction's commands. If it returns an error, their writes must be undone.
func (c *Client) runQueue(queue []request) error {
	c.out.Array(len(queue))
	// The longest command does not count, since it would be allowed that time outside a transaction.
	var total, longest time.Duration
	tooLongAt := 0
	for _, r := range queue {
		if err := c.checkTime(total - longest); err != nil {
			return c.abort(err)
		}
		if c.tx != nil {
			c.track(r)
		}
		began := time.Now()
		start := c.out.Len()
		if err := c.run(r); err != nil {
			if _, unavailable := errors.AsType[cluster.Error](err); unavailable && r.cmd.is(acl.Write) || c.tx == nil && errors.Is(err, siftdb.ErrClosed) {
				return err
			} else if errors.Is(err, memory.ErrFull) || r.cmd.is(acl.Write) && !isClientError(err) { // it may have been applied in part
				return c.abort(err)
			}
			c.replaceReply(start, err)
		}
		if err := c.out.Err(); err != nil {
			return c.abort(err)
		}
		took := time.Since(began)
		total, longest = total+took, max(longest, took)
		// Once the reply is too long, the remaining commands must still run, but
		// their replies are discarded.
		if tooLongAt > 0 {
			c.out.Truncate(tooLongAt)
		} else if c.replyTooLong() {
			tooLongAt = c.out.Len()
		}
	}
	if tooLongAt > 0 {
		c.replaceReply(c.replyStart, errLongReply+"; the transaction did run")
	}
	return nil
}

// abort discards the replies of the running transaction, and returns the error that takes their place.
func (c *Client) abort(cause error) error {
	c.warnOfFailure(cause)
	c.out.Truncate(c.replyStart)
	return resp.ReplyError(abortPrefix + cause.Error())
}

func discard(c *Client, _ [][]byte) error {
	if !c.multi.open {
		return resp.ReplyError("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	c.out.OK()
	return nil
}

func watch(c *Client, keys [][]byte) (err error) {
	most := 0
	for _, key := range keys {
		most += keyspace.WatchBytes(key)
	}
	if err := c.meter().Reserve(most); err != nil {
		c.watcher.MarkDirty()
		return err
	}
	counted := c.watcher.Size() + most
	c.betweenCommits(func() {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = c.watch(keys[i])
		}
		// If the client ignores an error, its EXEC must fail rather than commit without the check that it asked
		// for. So it must if the node has just become the leader, and may have writes that this view lacks.
		if err != nil || c.tx == nil && c.view().Leading() {
			c.watcher.MarkDirty()
		}
	})
	c.share.Release(counted - c.watcher.Size())
	c.out.OK()
	return err
}

func (c *Client) watch(key []byte) error {
	if limit := c.executor.config.Limits.QueuedCommands; c.watcher.Len() == limit {
		return resp.Errorf("ERR a client can watch at most %d keys", limit)
	}
	return c.view().Watch(&c.watcher, key)
}

func (c *Client) unwatch() {
	c.share.Release(c.watcher.Size())
	c.executor.keyspace.Unwatch(&c.watcher)
}

func unwatch(c *Client, _ [][]byte) error {
	c.unwatch()
	c.out.OK()
	return nil
}
