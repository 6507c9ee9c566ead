package vfs

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// content is the bytes of a file in a Mem. It holds the bytes as callers see them,
// and the old bytes of every change that is not durable yet, so as to undo it.
type content struct {
	mu         sync.RWMutex
	data       []byte
	shared     bool // an image has the same bytes, so they are copied before they change
	syncedSize int
	dropped    []span // changes that a failed sync dropped; older than all of unsynced
	unsynced   []span // oldest first
}

// A span is a run of bytes that was written or cut off.
type span struct {
	start, end int
	old        []byte // what was there, from start; zeros beyond its length. Never changed.
}

// within returns the part of s inside [start, end), which may be empty.
func (s span) within(start, end int) span {
	start = min(max(start, s.start), s.end)
	end = max(min(end, s.end), start)
	return span{start, end, s.old[min(start-s.start, len(s.old)):min(end-s.start, len(s.old))]}
}

func (c *content) size() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return int64(len(c.data))
}

func (c *content) readAt(p []byte, off int64) (n int, err error) {
	c.mu.RLock()
	if off < int64(len(c.data)) {
		n = copy(p, c.data[off:])
	}
	c.mu.RUnlock()
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// share returns the bytes for an image, which must mark them as shared too. It needs the mu of the Mem, exclusively.
func (c *content) share() []byte {
	c.shared = true
	return slices.Clip(c.data)
}

// The methods below need mu.

func (c *content) write(p []byte, off int) {
	if end := off + len(p); end <= len(c.data) && bytes.Equal(c.data[off:end], p) {
		// The sectors get the bytes that they have, so only those that a failed sync
		// dropped can change, and the next sync makes them durable after all.
		for _, s := range slices.Backward(c.dropped) {
			if s = s.within(off, end); s.start < s.end {
				c.unsynced = slices.Insert(c.unsynced, 0, s)
			}
		}
		c.recordChange(off, off) // it still counts towards maxUnsynced
		return
	}
	c.recordChange(off, off+len(p))
	if off > len(c.data) {
		c.resize(off)
	}
	n := copy(c.data[off:], p)
	c.data = append(c.data, p[n:]...)
}

func (c *content) truncate(size int) {
	if size < len(c.data) {
		c.recordChange(size, len(c.data))
	}
	c.resize(size)
}

func (c *content) resize(size int) {
	c.data = append(c.data[:min(size, len(c.data))], make([]byte, max(size-len(c.data), 0))...)
}

// recordChange notes that [start, end) is about to change. A run of appends is one span.
func (c *content) recordChange(start, end int) {
	if c.shared && start < min(end, len(c.data)) {
		c.data, c.shared = slices.Clone(c.data), false
	}
	if last := len(c.unsynced) - 1; last >= 0 && start >= len(c.data) && c.unsynced[last].end == start {
		c.unsynced[last].end = end
		return
	}
	old := c.data[min(start, len(c.data)):min(end, len(c.data))]
	c.unsynced = append(c.unsynced, span{start, end, append([]byte(nil), old...)})
	if len(c.unsynced) > maxUnsynced {
		c.makeDurable(maxUnsynced / 2)
	}
}

func (c *content) sync() {
	c.makeDurable(len(c.unsynced))
	c.syncedSize = len(c.data)
}

// makeDurable makes the oldest count changes durable. Dropped bytes that they overwrote are no longer at risk.
func (c *content) makeDurable(count int) {
	for _, written := range c.unsynced[:count] {
		var left []span
		for _, s := range c.dropped {
			left = append(left, s.within(s.start, written.start), s.within(written.end, s.end))
		}
		c.dropped = slices.DeleteFunc(left, func(s span) bool { return s.start == s.end })
	}
	c.unsynced = slices.Delete(c.unsynced, 0, count)
}

// markClean does what Linux does when a sync fails: it marks the pages clean
// without writing them, so that no later sync writes them.
func (c *content) markClean() {
	c.dropped = append(c.dropped, c.unsynced...)
	c.unsynced = nil
}
