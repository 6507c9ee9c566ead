package txn

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/memtable"
)

// An Overlay lets a transaction read its own writes. It is a private memtable,
// filled only when a read follows a write. The zero Overlay is empty.
type Overlay struct{ table *memtable.Versioned }

// Update brings the overlay up to date with writes, and makes state read through
// it. The writes must start with those of the previous call.
func (o *Overlay) Update(state *read.State, writes entry.Batch) {
	if writes.Count == 0 {
		return
	}
	if o.table == nil {
		o.table = memtable.NewAfter(engine.Only, nil, read.TxBaseSeq, 0)
	}
	o.table.Apply(entry.Batch{Data: writes.Data[o.table.Size():], Count: writes.Count - o.table.Writes()})
	state.TxWrites, state.TxSeq = o.table, o.table.LastSeq()
}
