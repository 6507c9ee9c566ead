package memtable

import (
	"math"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
)

// A Versioned is the table as the store uses it. Each write has a sequence number, and a reader sees those up to one of
// them. It takes batches, expiries and range tombstones, from one writer at a time. Readers never wait for that writer.
//
// Only the engine can use it.
type Versioned struct {
	baseSeq         uint64         // the sequence number of the last write before the table's first
	limit           entry.Size     // at which the table is full
	region          *memory.Region // nil unless the table is a store's
	arena           arena
	index           atomic.Pointer[index]
	rangeTombstones atomic.Pointer[rangedel.Set]

	// The padding keeps the counters, which every write changes, off the cache
	// line of the fields above, which every read needs.
	_      [64]byte
	count  atomic.Uint32 // writes applied
	used   atomic.Uint32 // bytes of data that they take
	ranges atomic.Uint32 // range tombstones among them
	counts atomic.Uint64 // see keyCounts

	writer arenaWriter
	order  sortedOrder
}

// NewAfter returns a table whose first write gets the sequence number baseSeq+1, and which is full at size bytes.
// With an account its memory lasts until Release, and without one for as long as anything refers to it.
//
// Only the engine can call it.
func NewAfter(_ engine.Token, account *memory.Account, baseSeq uint64, size int) *Versioned {
	return NewIn(engine.Only, account.NewRegion(memory.Memtables), baseSeq, size)
}

// NewIn is NewAfter for a table that takes its memory from region, and frees that at Release.
//
// Only the engine can call it.
func NewIn(_ engine.Token, region *memory.Region, baseSeq uint64, size int) *Versioned {
	t := &Versioned{region: region, baseSeq: baseSeq, limit: entry.Size{Bytes: size, Writes: max(size/bytesPerWrite, fewestWrites)}}
	t.index.Store(t.newIndex(t.indexRoom(1)))
	return t
}

// Writes returns how many writes the table has taken.
func (t *Versioned) Writes() int { return int(t.count.Load()) }

// Size returns how many bytes they take.
func (t *Versioned) Size() int { return int(t.used.Load()) }

// indexAt returns the last writeIndex that a reader at seq may see.
func (t *Versioned) indexAt(seq uint64) writeIndex {
	return writeIndex(min(max(seq, t.baseSeq)-t.baseSeq, math.MaxUint32))
}

// RangeTombstones returns the table's range tombstones.
func (t *Versioned) RangeTombstones() *rangedel.Set { return t.rangeTombstones.Load() }

// EncodedWrite returns the write seq, which must be in the table, as its batch had it.
func (t *Versioned) EncodedWrite(seq uint64) []byte {
	var w entry.Write
	data := t.index.Load().write(t.indexAt(seq))
	return data[:w.Decode(data)]
}

// BaseSeq returns the sequence number of the last write before the table's first.
func (t *Versioned) BaseSeq() uint64 { return t.baseSeq }

// LastSeq returns the sequence number of the latest write.
func (t *Versioned) LastSeq() uint64 { return t.baseSeq + uint64(t.count.Load()) }
