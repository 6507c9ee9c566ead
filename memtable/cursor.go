package memtable

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/cpu"
)

// AppendSources appends cursors that together walk at least the writes up to seq.
// They come newest first, and the Age of each is its position in the result.
func (t *Versioned) AppendSources(seq uint64, sources []iterator.Source) []iterator.Source {
	last := t.indexAt(seq)
	runs := t.sortedRuns(last)
	x, cursors := t.index.Load(), make([]cursor, len(runs))
	for i := len(runs) - 1; i >= 0; i-- {
		if r := runs[i]; r.after < last && len(r.sorted) > 0 {
			cursors[i] = cursor{table: t, index: x, run: r}
			sources = append(sources, iterator.Source{Cursor: &cursors[i], Age: len(sources)})
		}
	}
	return sources
}

// A cursor is an iterator.Skipper over one sorted run.
type cursor struct {
	table *Versioned
	index *index
	*run
	at int
}

func (c *cursor) SeekGE(key []byte) []byte { return c.move(c.position(key, 1)) }

func (c *cursor) SeekLT(key []byte) []byte { return c.move(c.position(key, -1)) }

// position returns where a seek to key in direction lands.
func (c *cursor) position(key []byte, direction int) (at int) {
	if len(key) > 0 {
		at, _ = c.index.search(c.sorted, key)
	} else if direction < 0 {
		at = len(c.sorted)
	}
	return at + min(direction, 0)
}

func (c *cursor) SeekPast(key []byte, d iterator.Deletion) []byte {
	if len(d.Bound) > 0 && c.upTo <= c.table.indexAt(d.Seq) {
		return c.move(c.boundary(d))
	}
	c.at = c.position(key, d.Direction)
	key, _ = c.Skip(d)
	return key
}

func (c *cursor) Skip(d iterator.Deletion) (key []byte, moved bool) {
	from := c.at
	key = c.move(nextAbove(c.sorted, c.newest, from, d.Direction, c.table.indexAt(d.Seq)))
	if c.at != from && len(d.Bound) > 0 && (key == nil || !d.Reaches(key)) {
		key = c.move(c.boundary(d))
	}
	return key, c.at != from
}

// boundary returns the first position past d. It tries the run's last answer first,
// since scans of a queue skip to the same place many times.
func (c *cursor) boundary(d iterator.Deletion) int {
	x, at := c.index, int(c.lastBoundary.Load())
	if at > 0 && bytes.Compare(x.key(c.sorted[at-1]), d.Bound) >= 0 || at < len(c.sorted) && bytes.Compare(x.key(c.sorted[at]), d.Bound) < 0 {
		at, _ = x.search(c.sorted, d.Bound)
		c.lastBoundary.Store(uint32(at))
	}
	return at + min(d.Direction, 0)
}

func (c *cursor) Next() []byte { return c.step(1) }

func (c *cursor) Prev() []byte { return c.step(-1) }

// step moves by one key, and prefetches what later steps will need, since keys
// that are neighbours in order lie anywhere in memory. It prefetches a write's
// address first, and some steps later the bytes that lie there.
func (c *cursor) step(direction int) []byte {
	const addressesAhead, writesAhead, usualWrite = 16, 8, 160
	x := c.index
	if i := c.at + addressesAhead*direction; uint(i) < uint(len(c.sorted)) {
		cpu.Prefetch(x.addresses[c.sorted[i]:][:1])
	}
	if i := c.at + writesAhead*direction; uint(i) < uint(len(c.sorted)) {
		write := x.write(c.sorted[i])
		cpu.Prefetch(write[:min(len(write), usualWrite)])
	}
	return c.move(c.at + direction)
}

func (c *cursor) move(to int) []byte {
	c.at = to
	if to < 0 || to >= len(c.sorted) {
		return nil
	}
	return c.index.key(c.sorted[to])
}

func (c *cursor) At(seq uint64, v *entry.Version) (bool, error) {
	r := c.index.versionAt(c.sorted[c.at], c.table.indexAt(seq))
	if r > c.after {
		c.index.decode(r, c.table.baseSeq, v)
	}
	return r > c.after, nil
}

func (c *cursor) AppendVersions(dst []entry.Version, seq uint64) ([]entry.Version, error) {
	for r, last := c.sorted[c.at], c.table.indexAt(seq); r > c.after; r = c.index.older(r) {
		dst = append(dst, entry.Version{})
		c.index.decode(r, c.table.baseSeq, &dst[len(dst)-1])
		if r <= last {
			break
		}
	}
	return dst, nil
}

func (c *cursor) Err() error { return nil }

func (c *cursor) Close() {}
