package ingest

import (
	"bytes"
	"maps"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// Bounds holds the smallest range around each of some groups of writes, by the group's name.
type Bounds map[string]*keys.Range

// maxGroups bounds the memory of Bounds. All further groups share one range.
const maxGroups = 1024

// Add extends the range of a group.
func (b Bounds) Add(group []byte, w *entry.Write) {
	if len(b) >= maxGroups && b[string(group)] == nil {
		group = []byte("the rest")
	}
	span, isRange := b[string(group)], w.Kind == entry.RangeTombstone
	switch {
	case span == nil && isRange:
		b[string(group)] = new(w.Range().Clone())
	case span == nil:
		b[string(group)] = new(keys.Single(w.Key).Clone())
	case isRange:
		*span = span.Hull(w.Range()).Clone()
	case bytes.Compare(w.Key, span.Start) < 0: // the memory is reused, since with sorted input every write moves a bound
		span.Start = append(span.Start[:0], w.Key...)
	case !keys.Before(w.Key, span.End):
		span.End = append(append(span.End[:0], w.Key...), 0)
	}
}

// Tombstones returns the ranges as a batch of range tombstones.
func (b Bounds) Tombstones() (batch entry.Batch, _ error) {
	for _, name := range slices.Sorted(maps.Keys(b)) {
		span := b[name]
		if err := batch.Add(&entry.Write{Kind: entry.RangeTombstone, Key: span.Start, Value: span.End}); err != nil {
			return batch, err
		}
	}
	return batch, nil
}
