package memtable

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
)

const (
	// indexGrowth is how many times larger an index is than the one that it replaces. With so large a
	// factor few writes are indexed twice, and no write waits for more than that part of a table.
	indexGrowth  = 32
	fewestWrites = 8 // that an index has room for
)

// indexSeed is the secret seed of the index's hash. The index does not use the
// filters' fixed hash, because keys that collide under that are easy to make.
var indexSeed = maphash.MakeSeed()

// A writeIndex is the position of a write in the table, counted from 1; 0 means none.
// The write's sequence number is the table's baseSeq plus its writeIndex.
type writeIndex = uint32

// An index finds the writes in an arena, by their position and by their key. When it is full, a larger one replaces it.
// The old one never changes again, so a reader that has its sequence number before it loads the index finds all that it needs there.
type index struct {
	arena     *arena
	addresses []address              // of each write; addresses[0] is unused
	links     atomic.Pointer[[]link] // see loadLinks
	slots     []atomic.Uint32        // the hash table: see find
	filter    []atomic.Uint64        // a Bloom filter of the keys
	sample    []atomic.Uint32        // a write to each of a few keys, chosen at random
	region    *memory.Region         // the table's
	indexMask uint32                 // the bits of a slot that hold a writeIndex
}

func (t *Versioned) newIndex(room int) *index {
	x := &index{
		arena:     &t.arena,
		region:    t.region,
		addresses: memory.Make[address](t.region, room+1),
		slots:     memory.Make[atomic.Uint32](t.region, room+room/2+1),
		filter:    memory.Make[atomic.Uint64](t.region, room/8+1),
		sample:    memory.Make[atomic.Uint32](t.region, min(room, sampleKeys)),
		indexMask: 1<<bits.Len(uint(room)) - 1,
	}
	// These are zero already. But a new page that is read before it is written costs a second fault, which
	// interrupts every other processor, and that takes ten times as long in a virtual machine.
	clear(x.slots)
	clear(x.filter)
	return x
}

// room returns how many writes x can hold.
func (x *index) room() int { return len(x.addresses) - 1 }

// indexRoom returns the room of the index that should hold that many writes. The steps
// are counted back from the table's limit, so that the last one has no room to spare.
func (t *Versioned) indexRoom(writes int) int {
	room := t.limit.Writes
	if writes > room {
		return max(writes, 2*t.Writes())
	}
	for room/indexGrowth >= max(writes, fewestWrites) {
		room /= indexGrowth
	}
	return room
}

// indexWithRoom returns the table's index, after replacing it if it cannot hold that many writes.
func (t *Versioned) indexWithRoom(writes int) *index {
	old := t.index.Load()
	if writes <= old.room() {
		return old
	}
	x, last := t.newIndex(t.indexRoom(writes)), t.count.Load()
	copy(x.addresses, old.addresses)
	var counts keyCounts
	for r := writeIndex(1); r <= last; r++ {
		if x.kind(r) != entry.RangeTombstone {
			x.add(r, x.key(r), &counts)
		}
	}
	t.index.Store(x)
	return x
}

func (x *index) addToFilter(hash uint64) {
	if word, mask := x.filterBits(hash); x.filter[word].Load()&mask != mask {
		x.filter[word].Or(mask)
	}
}

// filterBits returns a key's place in the Bloom filter: four bits of one word,
// so that a single atomic operation sets or tests them all.
func (x *index) filterBits(hash uint64) (word int, mask uint64) {
	mask = 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
	return int(hash >> 32 * uint64(len(x.filter)) >> 32), mask
}

func (x *index) firstSlot(key []byte) (slot int, tag uint32) {
	hash := maphash.Bytes(indexSeed, key)
	return int(hash >> 32 * uint64(len(x.slots)) >> 32), uint32(hash) &^ x.indexMask
}

// find returns the slot of key and the newest write to it, or else a free slot and 0.
// It probes linearly. A slot holds a writeIndex, and in its other bits a tag from
// the key's hash, so that few other keys are read.
func (x *index) find(key []byte) (slot *atomic.Uint32, tag uint32, newest writeIndex) {
	i, tag := x.firstSlot(key)
	for {
		slot = &x.slots[i]
		held := slot.Load()
		if r := held & x.indexMask; r == 0 || held == tag|r && bytes.Equal(x.key(r), key) {
			return slot, tag, r
		}
		i++
		if i == len(x.slots) {
			i = 0
		}
	}
}

// MayContain asks the table's filter about the key that has hash.
func (t *Versioned) MayContain(hash uint64) bool {
	x := t.index.Load()
	word, mask := x.filterBits(hash)
	return x.filter[word].Load()&mask == mask
}

// GetAt sets v to the newest version of key whose Seq is at most seq, and reports
// whether there is one. The Value points into the arena, and is valid until Release.
func (t *Versioned) GetAt(key []byte, seq uint64, v *entry.Version) bool {
	x := t.index.Load()
	_, _, r := x.find(key)
	if r = x.versionAt(r, t.indexAt(seq)); r != 0 {
		x.decode(r, t.baseSeq, v)
	}
	return r != 0
}
