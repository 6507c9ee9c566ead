package feed

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// partOverheadBytes is about what a part takes beside its writes.
const partOverheadBytes = 96

// A part is what one commit has of a watcher's range.
type part struct {
	first, last uint64 // the writes of the whole commit
	ingestion   bool   // the writes are not known
	writes      entry.Batch
}

// A queue holds the parts that a watcher has yet to take. The zero queue is empty.
type queue struct {
	parts []part
	bytes int
}

// add copies what lies in span of one write of a commit, which the empty part describes.
func (q *queue) add(empty part, write *entry.Write, span keys.Range) error {
	if write.Kind == entry.RangeTombstone {
		within := write.Range().Intersect(span)
		if within.Empty() {
			return nil
		}
		write = &entry.Write{Kind: entry.RangeTombstone, Key: within.Start, Value: within.End}
	} else if !span.Contains(write.Key) {
		return nil
	}
	if !q.endsWith(empty.last) {
		q.parts = append(q.parts, empty)
		q.bytes += partOverheadBytes
	}
	q.bytes += len(write.Key) + len(write.Value)
	return q.parts[len(q.parts)-1].writes.Add(write)
}

func (q *queue) endsWith(last uint64) bool {
	return len(q.parts) > 0 && q.parts[len(q.parts)-1].last == last
}

// isFullBefore reports whether the queue has no room for the commit that ends with
// the write last. A commit that it has started to take always fits.
func (q *queue) isFullBefore(last uint64) bool { return q.bytes >= chunkBytes && !q.endsWith(last) }

// dropAfter removes the part of a commit after the write seq, which an error has left incomplete.
func (q *queue) dropAfter(seq uint64) {
	if n := len(q.parts); n > 0 && q.parts[n-1].last > seq {
		q.parts = q.parts[:n-1]
	}
}

func (q *queue) take() []part {
	parts := q.parts
	*q = queue{}
	return parts
}
