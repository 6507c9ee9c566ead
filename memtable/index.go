package memtable

import (
	"bytes"
	"hash/maphash"
	"math"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
)

// prefetchWrites is how many writes of a batch have their slots prefetched together.
const prefetchWrites = 16

// indexSeed is the secret seed of the index's hash. The index does not use the
// filters' fixed hash, because keys that collide under that are easy to make.
var indexSeed = maphash.MakeSeed()

// A writeIndex is the position of a write in the table, counted from 1; 0 means none.
// The write's sequence number is the table's baseSeq plus its writeIndex.
type writeIndex = uint32

// Prefetch starts to load the slots that the first few of the encoded writes
// will change, and returns the remaining writes.
//
// Only the engine can call it.
func (t *Table) Prefetch(_ engine.Token, writes []byte) []byte {
	a := t.arena.Load()
	var w entry.Write
	for i := 0; i < prefetchWrites && len(writes) > 0; i++ {
		writes = writes[w.Decode(writes):]
		slot, _ := a.firstSlot(w.Key)
		cpu.Prefetch(a.slots[slot:][:1])
	}
	return writes
}

// Apply adds the writes of b, even past the table's limit. Only one call may run at a time.
// Readers can see the writes one by one as they are added, so the caller must
// not let them read at the new LastSeq until Apply has returned. It returns how many
// keys and ranges b deletes. It may keep the Data of a batch of entry.SharedBatchBytes or more.
//
// Only the engine can call it.
func (t *Table) Apply(_ engine.Token, b entry.Batch) (deletedKeys, deletedRanges int) {
	a, offset, r := t.arenaWith(b), t.Size(), t.count.Load()
	end, counts := offset+len(b.Data), t.keyCounts()
	var w entry.Write
	for unprefetched := b.Data; offset < end; {
		if b.Count > 1 && (r-t.count.Load())%prefetchWrites == 0 {
			unprefetched = t.Prefetch(engine.Only, unprefetched)
		}
		r++
		a.offsets[r] = uint32(offset)
		offset += w.Decode(a.data[offset:end])
		if w.Kind == entry.RangeTombstone {
			t.rangeTombstones.Store(t.rangeTombstones.Load().With(rangedel.Tombstone{Range: w.Range().Clone(), Seq: t.baseSeq + uint64(r)}))
			deletedRanges++
			continue
		}
		hash := keys.Hash(w.Key)
		a.addToFilter(hash)
		slot, tag, older := a.find(w.Key)
		if older == 0 {
			counts.keys++
			a.offerToSample(r, hash, counts.keys)
		} else if a.link(r, older); a.kind(older) == entry.Tombstone {
			counts.tombstones--
		}
		if w.Kind == entry.Tombstone {
			counts.tombstones++
			deletedKeys++
		}
		slot.Store(tag | r)
	}
	t.counts.Store(uint64(counts.keys)<<32 | uint64(counts.tombstones))
	t.used.Store(uint32(end))
	t.count.Store(r)
	if room := a.room(); room != t.limit {
		t.growAhead(room)
	}
	return deletedKeys, deletedRanges
}

// reindex enters r in the index and the filter, as the newest write to its key.
func (a *arena) reindex(r writeIndex) {
	key := a.key(r)
	a.addToFilter(keys.Hash(key))
	slot, tag, _ := a.find(key)
	slot.Store(tag | r)
}

func (a *arena) addToFilter(hash uint64) {
	if word, mask := a.filterBits(hash); word.Load()&mask != mask {
		word.Or(mask)
	}
}

// filterBits returns a key's place in the Bloom filter: four bits of one word,
// so that a single atomic operation sets or tests them all.
func (a *arena) filterBits(hash uint64) (word *atomic.Uint64, mask uint64) {
	mask = 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
	return &a.filter[hash>>32*uint64(len(a.filter))>>32], mask
}

func (a *arena) firstSlot(key []byte) (slot int, tag uint32) {
	hash := maphash.Bytes(indexSeed, key)
	return int(hash >> 32 * uint64(len(a.slots)) >> 32), uint32(hash) &^ a.indexMask
}

// find returns the slot of key and the newest write to it, or else a free slot and 0.
// It probes linearly. A slot holds a writeIndex, and in its other bits a tag from
// the key's hash, so that few other keys are read.
func (a *arena) find(key []byte) (slot *atomic.Uint32, tag uint32, newest writeIndex) {
	i, tag := a.firstSlot(key)
	for {
		slot = &a.slots[i]
		held := slot.Load()
		if r := held & a.indexMask; r == 0 || held == tag|r && bytes.Equal(a.key(r), key) {
			return slot, tag, r
		}
		if i++; i == len(a.slots) {
			i = 0
		}
	}
}

// MayContain asks the table's filter about the key that has hash.
//
// Only the engine can call it.
func (t *Table) MayContain(_ engine.Token, hash uint64) bool {
	word, mask := t.arena.Load().filterBits(hash)
	return word.Load()&mask == mask
}

// GetAt sets v to the newest version of key whose Seq is at most seq, and reports
// whether there is one. The Value points into the arena, and is valid until Release.
//
// Only the engine can call it.
func (t *Table) GetAt(_ engine.Token, key []byte, seq uint64, v *entry.Version) bool {
	a := t.arena.Load()
	_, _, r := a.find(key)
	if r = a.versionAt(r, t.indexAt(seq)); r != 0 {
		a.decode(r, t.baseSeq, v)
	}
	return r != 0
}

// indexAt returns the last writeIndex that a reader at seq may see.
func (t *Table) indexAt(seq uint64) writeIndex {
	return writeIndex(min(max(seq, t.baseSeq)-t.baseSeq, math.MaxUint32))
}

// RangeTombstones returns the table's range tombstones.
//
// Only the engine can call it.
func (t *Table) RangeTombstones(engine.Token) *rangedel.Set { return t.rangeTombstones.Load() }

// WritesSince returns the encoded writes whose Seq is above seq. Of a batch that
// is being applied, it returns all or nothing.
//
// Only the engine can call it.
func (t *Table) WritesSince(_ engine.Token, seq uint64) []byte {
	if seq >= t.LastSeq(engine.Only) || t.Writes() == 0 {
		return nil
	}
	end := t.Size()
	a := t.arena.Load()
	return a.data[a.offsets[t.indexAt(seq)+1]:end]
}

// BaseSeq returns the sequence number of the last write before the table's first.
//
// Only the engine can call it.
func (t *Table) BaseSeq(engine.Token) uint64 { return t.baseSeq }

// LastSeq returns the sequence number of the latest write.
//
// Only the engine can call it.
func (t *Table) LastSeq(engine.Token) uint64 { return t.baseSeq + uint64(t.count.Load()) }
