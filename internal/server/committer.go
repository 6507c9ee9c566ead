package server

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/diskbloom"
)

const (
	groupBytes = 4 << 20                // a group that has written this much takes no more commands
	tickEvery  = 100 * time.Millisecond // how often expiry is acted on
)

// committer is the one goroutine that writes to the store.
type committer struct {
	server  *Server
	waiting chan *client
	reaper  *diskbloom.Reaper
	group   group
	commits atomic.Int64
	failing bool // the last commit failed, and that was logged
}

func (cm *committer) init(s *Server) (err error) {
	cm.server, cm.waiting = s, make(chan *client, min(s.config.Limits.Clients, 4096))
	cm.reaper, err = diskbloom.NewReaper(s.db)
	return err
}

// run has the committer run c's pending request, and as many of those behind
// it as it sees fit. It returns when they have committed or failed.
func (cm *committer) run(c *client) {
	cm.waiting <- c
	<-c.committed
}

func (cm *committer) loop() {
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for {
		select {
		case first, ok := <-cm.waiting:
			if !ok {
				return
			}
			cm.group.begin(cm.server, cm.reaper)
			for c := first; c != nil; c = cm.another() {
				cm.group.admit(c)
			}
			cm.finish()
		case <-tick.C:
			now := time.Now()
			cm.server.tracker.expire(now)
			if err := cm.reaper.Reap(now); err != nil {
				cm.server.config.Logger.Warn("cannot delete expired filters", "error", err)
			}
		}
	}
}

// another returns one more client for the open group, or nil.
func (cm *committer) another() *client {
	if cm.group.full() {
		return nil
	}
	if len(cm.waiting) == 0 {
		// Clients that are about to ask would otherwise need a sync of their own.
		runtime.Gosched()
	}
	select {
	case c := <-cm.waiting:
		return c
	default:
		return nil
	}
}

// finish commits the group, and only then lets anything be sent about it.
func (cm *committer) finish() {
	g := &cm.group
	err := g.commit()
	if g.written > 0 {
		cm.commits.Add(1)
		if err != nil && !cm.failing {
			cm.server.config.Logger.Error("a write failed", "error", err)
		}
		cm.failing = err != nil
	}
	// A failed write may still have committed, so this is done either way.
	cm.server.tracker.invalidate(g.changes, g.cleared)
	for _, c := range g.clients {
		c.settle(err)
	}
	clear(g.clients)
	clear(g.changes)
}

// group is the commands that share one transaction.
type group struct {
	*siftdb.Tx
	server  *Server
	reaper  *diskbloom.Reaper
	keys    keyspace
	clients []*client
	changes []change
	cleared bool  // every key was deleted
	written int   // about how many bytes
	failure error // why it must not commit
}

// change is a write to a key. The key's bytes are its author's, and last until
// that client is settled.
type change struct {
	key    []byte
	author *client
}

func (g *group) begin(s *Server, reaper *diskbloom.Reaper) {
	now := time.Now()
	*g = group{Tx: s.db.Begin(), server: s, reaper: reaper, keys: g.keys, clients: g.clients[:0], changes: g.changes[:0]}
	g.keys.reset(g.Tx, g, now)
}

// admit runs c's pipeline up to its end, or to where going on would hold up
// the others or hoard memory.
func (g *group) admit(c *client) {
	g.clients = append(g.clients, c)
	c.group = g
	for {
		c.step()
		if g.full() || c.out.Len() >= flushBytes || !c.next() {
			return
		}
		if cmd := c.pending.cmd; cmd != nil && cmd.has(lengthy) && !c.multi.open {
			return
		}
	}
}

func (g *group) full() bool { return g.written >= groupBytes || g.failure != nil }

func (g *group) commit() error {
	g.keys.trim()
	if g.failure == nil {
		g.failure = g.keys.filters.Flush()
	}
	if g.failure != nil || g.written == 0 {
		g.Discard()
		return g.failure
	}
	return g.Commit()
}

// fail dooms the group, unless err is nil. It returns err.
func (g *group) fail(err error) error {
	if g.failure == nil {
		g.failure = err
	}
	return err
}

// writtenBytes may be asked of a nil group.
func (g *group) writtenBytes() int {
	if g == nil {
		return 0
	}
	return g.written
}

// changed notes that the running command has written to key.
func (g *group) changed(key []byte) {
	author, last := g.clients[len(g.clients)-1], len(g.changes)-1
	if last < 0 || g.changes[last].author != author || !bytes.Equal(g.changes[last].key, key) {
		g.changes = append(g.changes, change{key, author})
	}
	g.server.watches.touch(key)
}

func (g *group) PutUntil(key, value []byte, t time.Time) error {
	g.written += len(key) + len(value)
	return g.fail(g.Tx.PutUntil(key, value, t))
}

func (g *group) Delete(key []byte) error {
	g.written += len(key)
	return g.fail(g.Tx.Delete(key))
}

func (g *group) DeleteRange(r siftdb.Range) error {
	g.written += len(r.Start) + len(r.End)
	return g.fail(g.Tx.DeleteRange(r))
}

func (g *group) DeleteAll() error {
	g.written++
	g.cleared = true
	g.server.watches.touchExisting()
	return g.fail(g.Tx.DeleteAll())
}
