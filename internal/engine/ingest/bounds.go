package ingest

import (
	"bytes"
	"maps"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// Bounds holds the smallest range around each of some groups of writes. The zero Bounds is empty.
type Bounds struct {
	ranges map[string]*keys.Range
	// The group of the last write, which the next one usually shares.
	lastName []byte
	last     *keys.Range
	end      []byte // scratch
}

// Add extends the range of the group with this name.
func (b *Bounds) Add(group []byte, w *entry.Write) {
	if b.last == nil || !bytes.Equal(group, b.lastName) {
		b.lastName, b.last = append(b.lastName[:0], group...), b.ranges[string(group)]
	}
	isRange := w.Kind == entry.RangeTombstone
	if b.last != nil && !isRange && b.last.Contains(w.Key) {
		return
	}
	span := w.Range()
	if !isRange {
		b.end = append(append(b.end[:0], w.Key...), 0)
		span.End = b.end
	}
	if b.last == nil {
		if b.ranges == nil {
			b.ranges = map[string]*keys.Range{}
		}
		b.last = new(span.Clone())
		b.ranges[string(group)] = b.last
	}
	// The memory is reused, since with sorted input every write moves a bound.
	hull := b.last.Hull(span)
	b.last.Start = append(b.last.Start[:0], hull.Start...)
	b.last.End = append(b.last.End[:0], hull.End...)
}

// Tombstones returns the ranges as a batch of range tombstones.
func (b *Bounds) Tombstones() (batch entry.Batch, _ error) {
	for _, name := range slices.Sorted(maps.Keys(b.ranges)) {
		span := b.ranges[name]
		if err := batch.Add(&entry.Write{Kind: entry.RangeTombstone, Key: span.Start, Value: span.End}); err != nil {
			return batch, err
		}
	}
	return batch, nil
}
