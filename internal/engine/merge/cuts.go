package merge

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A table's bounds are all that plans know of where its keys lie. So outputs are cut
// in such a way that their bounds do not take in much that they leave untouched.

// gapParts is the number of equal parts of the last level that an output must not
// pass over. With more of them, a flush of a few scattered keys would make more tables.
const gapParts = 4

// A cutter says where output tables must end. The zero cutter never ends one.
type cutter struct {
	tableBytes uint64 // 0 means no limit on a table's size
	joining    bool   // a table's index does not count in its size
	cuts       [][]byte
	next       []*tree.Table // the level below the output
	maxOverlap int           // with next; 0 means no limit
}

// end returns the key before which a table that starts at start must end, or nil.
func (c *cutter) end(start []byte) []byte {
	var span keys.Range
	for _, cut := range c.cuts {
		if bytes.Compare(cut, start) > 0 {
			span = span.Intersect(keys.Range{End: cut})
		}
	}
	if from, to := tree.Overlapping(c.next, keys.Range{Start: start}); c.maxOverlap > 0 && to-from > c.maxOverlap {
		span = span.Intersect(keys.Range{End: c.next[from+c.maxOverlap].Bounds.Start})
	}
	return span.End
}

// touches reports whether the input has a key or a range tombstone in span.
func (m *merger) touches(span keys.Range) bool {
	key := m.input.SeekGE(span.Start)
	return key != nil && keys.Before(key, span.End) || m.tombstones.Overlapping(span, 0, entry.MaxSeq) != nil
}

// cutAtGaps makes outputs end at each large part of the last level that input does not touch.
func (c *cutter) cutAtGaps(input *merger, last []*tree.Table) {
	for part := range slices.Chunk(last, max(len(last)/gapParts, 1)) {
		if len(part) >= len(last)/gapParts && !input.touches(part[0].Bounds.Hull(part[len(part)-1].Bounds)) {
			c.cuts = append(c.cuts, part[0].Bounds.Start)
		}
	}
}

// cutAmong makes an output end after every so many range tombstones, if outputs may end by their size.
func (c *cutter) cutAmong(tombstones []rangedel.Tombstone, most int) {
	for i := most; c.tableBytes > 0 && i < len(tombstones); i += most {
		c.cuts = append(c.cuts, tombstones[i].Start)
	}
}

// leaveUntouched returns the tables of the output's level that have to be merged with input.
// The others stay as they are, and outputs end at them. A small table is merged in any case,
// since cutting around it would make more small tables.
func (c *cutter) leaveUntouched(input *merger, tables []*tree.Table) (merged []*tree.Table) {
	for _, t := range tables {
		if t.Size < c.tableBytes/4 || input.touches(t.Bounds) {
			merged = append(merged, t)
		} else {
			c.cuts = append(c.cuts, t.Bounds.Start)
		}
	}
	return merged
}
