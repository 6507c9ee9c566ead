package memtable

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	// A table of size bytes is also full at size/bytesPerWrite writes. That bounds the index, and the
	// time for which the first reader after many writes sorts them, which is some milliseconds for a full table.
	bytesPerWrite = 64
	// prefetchWrites is how many writes of a batch have their slots prefetched together.
	prefetchWrites = 16
)

// Fullness returns what part of its limit the table would hold with more. Above 1 it is past the limit.
// Under a memory limit, a range tombstone also counts for what it takes to index it.
func (t *Versioned) Fullness(more entry.Size) float64 {
	bytes, writes := float64(t.Size())+float64(more.Bytes), float64(t.Writes()+more.Writes)
	bytes += t.region.Account().TombstoneCost(uint64(t.ranges.Load()))
	return max(bytes/float64(t.limit.Bytes), writes/float64(t.limit.Writes))
}

// Prefetch starts to load the parts of the index that the first few of the encoded writes will change.
func (t *Versioned) Prefetch(writes []byte) { t.index.Load().prefetch(writes) }

// prefetch returns the writes whose slots it has not prefetched.
func (x *index) prefetch(writes []byte) []byte {
	var w entry.Write
	for i := 0; i < prefetchWrites && len(writes) > 0; i++ {
		writes = writes[w.Decode(writes):]
		slot, _ := x.firstSlot(w.Key)
		word, _ := x.filterBits(keys.Hash(w.Key))
		cpu.Prefetch(x.slots[slot:][:1])
		cpu.Prefetch(x.filter[word:][:1])
	}
	return writes
}

// Apply adds the writes of b, even past the table's limit. Only one call may run at a time.
// Readers can see the writes one by one as they are added, so the caller must
// not let them read at the new LastSeq until Apply has returned. It returns how many
// keys and ranges b deletes. It keeps the Data of a batch of entry.SharedBatchBytes
// or more, but not under a memory limit, where the heap costs more than a copy.
func (t *Versioned) Apply(b entry.Batch) (deletes int) {
	x, counts := t.indexWithRoom(t.Writes()+b.Count), t.keyCounts()
	r, used := t.count.Load(), t.Size()
	shared := len(b.Data) >= entry.SharedBatchBytes && !t.region.Account().Limited()
	if shared {
		t.region.AddHeap(cap(b.Data))
		t.writer.adopt(&t.arena, b.Data)
	}
	var w entry.Write
	for rest, unprefetched := b.Data, b.Data; len(rest) > 0; {
		if b.Count > 1 && len(rest) == len(unprefetched) {
			unprefetched = x.prefetch(unprefetched)
		}
		size := w.Decode(rest)
		if size > len(t.writer.free) {
			t.writer.adopt(&t.arena, t.region.Alloc(nextChunkBytes(size, used, t.limit.Bytes)))
		}
		stored, at := t.writer.take(size)
		if !shared {
			copy(stored, rest)
		}
		rest, used = rest[size:], used+size
		r++
		x.addresses[r] = at
		if w.Kind == entry.RangeTombstone {
			t.rangeTombstones.Store(t.rangeTombstones.Load().With(rangedel.Tombstone{Range: w.Range().Clone(), Seq: t.baseSeq + uint64(r)}))
			t.region.AddHeap(rangedel.BytesEach + size)
			t.ranges.Add(1)
			deletes++
			continue
		}
		if w.Kind == entry.Tombstone {
			counts.tombstones++
			deletes++
		}
		x.add(r, w.Key, &counts)
	}
	t.counts.Store(uint64(counts.keys)<<32 | uint64(counts.tombstones))
	t.used.Store(uint32(used))
	t.count.Store(r)
	return deletes
}

// add makes r the newest write to key, and corrects counts for what it replaces.
func (x *index) add(r writeIndex, key []byte, counts *keyCounts) {
	hash := keys.Hash(key)
	x.addToFilter(hash)
	slot, tag, older := x.find(key)
	if older == 0 {
		counts.keys++
		x.offerToSample(r, hash, counts.keys)
	} else {
		x.link(r, older)
		if x.kind(older) == entry.Tombstone {
			counts.tombstones--
		}
	}
	slot.Store(tag | r)
}

// Release frees the table's memory. From then on only its counts and its range tombstones may be read.
func (t *Versioned) Release() { t.region.Free() }
