package read

import (
	"bytes"
	"sort"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

// A runCursor is an iterator.Skipper that walks tables that are in key order as if they were one.
type runCursor struct {
	sstable.Cursor
	tables  []*tree.Table
	current int
	err     error

	// unseenFrom, unless 0, is the first sequence number that the reader cannot see.
	unseenFrom uint64
	// skippedTo is the last bound that Skip sought. In a damaged table whose keys are
	// out of order, Skip could otherwise seek to it for ever.
	skippedTo []byte

	// If counters is not nil, the cursor skips tables whose filters rule out the rest of span.
	span     keys.Range
	counters *tree.Counters
}

// NewCursor returns a cursor over tables in key order, for background work. It
// does not use the block cache, and its reads are not counted.
func NewCursor(sorted []*tree.Table) iterator.Cursor { return &runCursor{tables: sorted} }

// NewSkippingCursor is NewCursor, but passes over damaged blocks. It adds the loss of each to skipped.
func NewSkippingCursor(sorted []*tree.Table, skipped *[]*damage.Loss) iterator.Cursor {
	return &runCursor{Cursor: sstable.Cursor{Skipped: skipped}, tables: sorted}
}

func (c *runCursor) SeekGE(key []byte) []byte { return c.seekFrom(c.locate(key, 1), 1, key) }

func (c *runCursor) SeekLT(key []byte) []byte { return c.seekFrom(c.locate(key, -1), -1, key) }

// locate begins a seek. It returns the index of the first table in which the seek may land.
func (c *runCursor) locate(key []byte, direction int) int {
	c.skippedTo = nil
	if direction > 0 {
		return sort.Search(len(c.tables), func(i int) bool { return keys.Before(key, c.tables[i].Bounds.End) })
	}
	return sort.Search(len(c.tables), func(i int) bool { return !keys.Before(c.tables[i].Bounds.Start, key) }) - 1
}

func (c *runCursor) SeekPast(key []byte, d iterator.Deletion) []byte {
	first := c.locate(key, d.Direction)
	if uint(first) < uint(len(c.tables)) && c.tables[first].MaxSeq <= d.Seq {
		return c.skipFrom(first, d)
	}
	return c.seekFrom(first, d.Direction, key)
}

func (c *runCursor) Skip(d iterator.Deletion) (key []byte, moved bool) {
	if c.tables[c.current].MaxSeq > d.Seq || c.skippedTo != nil && len(d.Bound) > 0 && bytes.Compare(d.Bound, c.skippedTo) != d.Direction {
		return nil, false
	}
	return c.skipFrom(c.current, d), true
}

// skipFrom passes the tables from first on that hold nothing newer than d, as far as d reaches.
func (c *runCursor) skipFrom(first int, d iterator.Deletion) []byte {
	for i := first; uint(i) < uint(len(c.tables)); i += d.Direction {
		t := c.tables[i]
		if t.MaxSeq > d.Seq {
			return c.seekFrom(i, d.Direction, nil)
		}
		if len(d.Bound) > 0 && (d.Direction > 0 && keys.Before(d.Bound, t.Bounds.End) || d.Direction < 0 && keys.Before(t.Bounds.Start, d.Bound)) {
			c.skippedTo = d.Bound
			return c.seekFrom(i, d.Direction, d.Bound)
		}
	}
	return nil
}

func (c *runCursor) Next() []byte {
	if key := c.Cursor.Next(); key != nil {
		return key
	}
	return c.seekFrom(c.current+1, 1, nil)
}

func (c *runCursor) Prev() []byte {
	if key := c.Cursor.Prev(); key != nil {
		return key
	}
	return c.seekFrom(c.current-1, -1, nil)
}

// seekFrom seeks to target in table first, and goes on to the following tables until one has a key.
func (c *runCursor) seekFrom(first, direction int, target []byte) (key []byte) {
	for i := first; key == nil && i >= 0 && i < len(c.tables) && c.Err() == nil; i += direction {
		if !c.mayHaveKeys(c.tables[i], direction, target) {
			continue
		}
		c.current = i
		c.Open(c.tables[i].Reader)
		if direction > 0 {
			key = c.Cursor.SeekGE(target)
		} else {
			key = c.Cursor.SeekLT(target)
		}
	}
	return key
}

// mayHaveKeys reports false if a seek to target in t would find nothing that the reader wants.
// It is safe to pass over such a table, since the seek could land only beyond the span, where the scan ends anyway.
func (c *runCursor) mayHaveKeys(t *tree.Table, direction int, target []byte) (maybe bool) {
	if t.Keys == 0 || c.unseenFrom != 0 && t.MinSeq >= c.unseenFrom {
		return false
	}
	if c.counters == nil {
		return true
	}
	skips := &c.counters.PrefixSkips
	if maybe, c.err = t.Sections.MayOverlap(c.span); maybe && t.RangeFilterBytes > 0 {
		skips = &c.counters.RangeSkips
		maybe, c.err = t.Sections.MayHoldRange(c.rest(direction, target))
	}
	if !maybe && c.err == nil {
		skips.Add(1)
	}
	return maybe
}

// rest returns the part of the span that lies ahead of a seek to target.
func (c *runCursor) rest(direction int, target []byte) keys.Range {
	switch {
	case len(target) == 0:
		return c.span
	case direction > 0:
		return keys.Range{Start: target, End: c.span.End}
	}
	return keys.Range{Start: c.span.Start, End: target}
}

func (c *runCursor) Err() error {
	if c.err != nil {
		return c.err
	}
	return c.Cursor.Err()
}

// A txCursor shows a transaction's own writes up to seq, whatever sequence number the scan reads at.
type txCursor struct {
	iterator.Skipper
	seq uint64
}

func (c txCursor) At(_ uint64, v *entry.Version) (bool, error) { return c.Skipper.At(c.seq, v) }
