package command

import (
	"errors"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/overlay"
)

// This file has the waits that make commands linearizable. A lone server waits only for keys that expire during a commit.

// freshness is what a client has learned from its cluster since its buffered requests arrived. They all share it.
type freshness struct {
	confirmed  bool      // the store has every write that was acknowledged before they arrived
	leaderTime time.Time // during that confirmation
	readErr    error
	writeErr   error
}

// noteFailure makes the remaining requests fail at once if err says that the cluster is down. Otherwise each would wait for it again.
func (f *freshness) noteFailure(err error) {
	if errors.Is(err, cluster.ErrNoMajority) || errors.Is(err, cluster.ErrUnknownOutcome) {
		f.readErr, f.writeErr = cluster.ErrNoMajority, cluster.ErrNoMajority
	}
}

// endFreshness follows the last of the buffered requests. It ends the connection of a client that came for the leader,
// and has been told that this node is none. Sentinel clients look for another leader only when they connect.
func (c *Client) endFreshness() {
	if c.cameForLeader && c.freshness.writeErr != nil {
		c.closing = true
	}
	c.cameForLeader = c.cameForLeader || c.executor.isMaster()
	c.freshness = freshness{}
}

// dismissWriters ends the connections that have written to this node, once their replies are sent.
func (e *Executor) dismissWriters() {
	if !e.hasWriters.Swap(false) {
		return
	}
	for _, c := range e.clients.list() {
		if c.writer.Load() {
			c.conn.Stop()
		}
	}
}

// awaitLeadership reports whether this server takes writes. If not, it makes the pending request fail.
func (c *Client) awaitLeadership() bool {
	if f := &c.freshness; f.writeErr == nil {
		c.snapshot.Close()
		f.writeErr = c.executor.backend.AwaitLeadership()
		f.noteFailure(f.writeErr)
	}
	c.pending.err = c.freshness.writeErr
	if c.pending.err == nil && !c.writer.Load() {
		c.writer.Store(true)
		c.executor.hasWriters.Store(true)
	}
	return c.pending.err == nil
}

// awaitReadIndex reports whether the store is fresh enough for the pending request. If not, it makes that fail.
func (c *Client) awaitReadIndex() bool {
	if f := &c.freshness; !f.confirmed && f.readErr == nil {
		c.snapshot.Close()
		f.leaderTime, f.readErr = c.executor.backend.ReadIndex()
		f.confirmed = f.readErr == nil
		f.noteFailure(f.readErr)
	}
	c.pending.err = c.freshness.readErr
	return c.pending.err == nil
}

// awaitFreshStore prepares for a pending request that does not run in the committer.
//
// A snapshot judges expiry by the time of a commit, so that reads agree with writes, and members with each other.
// If a key that the request reads has expired by the leader's clock, the store must reach that time first.
func (c *Client) awaitFreshStore() {
	if c.pending.err != nil {
		return
	}
	requests := []request{c.pending}
	switch cmd := c.pending.cmd; {
	case c.multi.open && cmd.name == "exec" && !c.multi.aborted:
		requests = c.multi.queue
	case c.multi.open || !cmd.is(acl.Read) && !cmd.has(readsStore):
		return
	}
	if !c.awaitReadIndex() {
		return
	}
	if c.mayReadExpiredKey(requests) {
		c.pending.err = c.awaitLeaderTime()
	}
}

// awaitLeaderTime ends the client's snapshot, and returns once the next one will have the leader's time.
func (c *Client) awaitLeaderTime() error {
	c.snapshot.Close()
	c.freshness.readErr = c.executor.backend.AwaitTime(c.freshness.leaderTime)
	return c.freshness.readErr
}

func (c *Client) mayReadExpiredKey(requests []request) bool {
	view, leaderTime := c.view(), c.freshness.leaderTime
	if !leaderTime.After(view.Now()) {
		return false
	}
	for _, r := range requests {
		for key := range r.cmd.keys.in(r.args) {
			if _, expiry, _ := view.Lookup(key); overlay.HasExpired(expiry, leaderTime) { // the command reports an error
				return true
			}
		}
		if r.cmd.has(readsAnyKey) || c.multi.open && r.cmd.name == "scan" { // a transaction must keep one snapshot
			return true
		}
	}
	return overlay.HasExpired(c.watcher.Expiry(), leaderTime)
}

// isInDoubt reports whether a key that the running command has found alive has expired by the leader's clock.
func (c *Client) isInDoubt(expiry time.Time) bool {
	return c.tx == nil && overlay.HasExpired(expiry, c.freshness.leaderTime)
}

// now returns the time from which the running command counts a key's remaining life.
func (c *Client) now() time.Time {
	if now := c.view().Now(); c.tx != nil || now.After(c.freshness.leaderTime) {
		return now
	}
	return c.freshness.leaderTime
}

// betweenCommits calls fn while c.view() has just the writes of which watchers have been told.
func (c *Client) betweenCommits(fn func()) {
	if c.tx != nil {
		fn()
		return
	}
	c.snapshot.Close()
	c.executor.backend.BetweenEntries(fn)
}
