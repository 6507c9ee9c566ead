package buffer

import (
	"math"

	"github.com/siftdb/siftdb/internal/entry"
)

// A Census says how much of a table a new reader has no use for.
type Census struct {
	DeadKeys   uint64 // deleted or expired; each may hide a value in a table
	LiveBytes  int    // of the live keys and their newest values
	NextExpiry int64  // when the census goes out of date by itself
}

// Perishable reports whether any write deletes or expires.
func (t *Table) Perishable() bool { return t.perishable.Load() }

// Census visits every key, as of the time now in Unix milliseconds.
func (t *Table) Census(now int64) Census {
	c := Census{NextExpiry: math.MaxInt64}
	deleted := t.RangeTombstones()
	var v entry.Version
	for r, last := ref(1), t.count.Load(); r <= last; r++ {
		if !t.version(&t.nodes[r], entry.MaxSeq, &v) {
			continue
		}
		switch key := t.key(r); {
		case deleted.Newest(key, v.Seq, entry.MaxSeq) != nil:
		case !v.Live(now):
			c.DeadKeys++
		default:
			c.LiveBytes += len(key) + len(v.Value)
			if v.Kind == entry.Expiring {
				c.NextExpiry = min(c.NextExpiry, v.Expiry)
			}
		}
	}
	return c
}
