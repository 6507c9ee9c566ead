package feed

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// partOverheadBytes is about what a part takes beside its writes.
const partOverheadBytes = 96

// A commit is a batch of a log, or the part of it that lies in a watcher's range.
type commit struct {
	entry.Batch
	first, last uint64 // the writes of the whole commit
	err         error  // why a watcher whose range the batch touches cannot be given it
}

// A queue holds the parts that a watcher has yet to take. The zero queue is empty.
type queue struct {
	parts []commit
	bytes int
}

// add copies what lies in span of one write of c.
func (q *queue) add(c commit, write *entry.Write, span keys.Range) {
	if write.Kind == entry.RangeTombstone {
		within := write.Range().Intersect(span)
		if within.Empty() {
			return
		}
		write = &entry.Write{Kind: entry.RangeTombstone, Key: within.Start, Value: within.End}
	} else if !span.Contains(write.Key) {
		return
	}
	if !q.endsWith(c) {
		q.parts = append(q.parts, commit{first: c.first, last: c.last, err: c.err})
		q.bytes += partOverheadBytes
	}
	q.bytes += len(write.Key) + len(write.Value)
	if part := &q.parts[len(q.parts)-1]; part.err == nil {
		part.err = part.Add(write) // the bounds of span may be too long for a batch
	}
}

func (q *queue) endsWith(c commit) bool {
	return len(q.parts) > 0 && q.parts[len(q.parts)-1].last == c.last
}

// hasRoomFor reports whether the queue takes c. A commit that it has started to take always fits.
func (q *queue) hasRoomFor(c commit) bool { return q.bytes < chunkBytes || q.endsWith(c) }
