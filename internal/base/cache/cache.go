// Package cache is the block cache: it keeps decoded blocks in memory.
//
// Blocks are appended to a queue of segments, and the oldest segment is reused as
// a whole. So blocks of any size pack without gaps, and no block is allocated or
// freed. There is no map: each table keeps a Slot for each of its blocks, which
// says where that block was put. So stores can share a cache without sharing keys.
//
// Two rules keep the most used blocks in the cache. A block that is hit shortly
// before its segment is reused is appended again. And once the cache is full, a
// block is admitted only on its second recent miss, so that blocks which are read
// once evict nothing.
//
// Memory follows the blocks that can still be read. The first segments are small,
// and a segment is freed once most of its blocks belong to tables that are gone.
//
// An evicted segment is freed after a grace period. Each segment has its own readers, so a
// reader that is preempted holds back one segment. With one grace period for them all, a busy
// process would replace a segment only once in each round of the scheduler.
package cache

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	lengthBytes = 4
	lineBytes   = 64

	// headBytes is how much of a block is prefetched on a hit: about as far as its keys go.
	headBytes = 10 * lineBytes

	// missed is set in the slot of a block that is not cached. The other bits then
	// hold the cache's head at the time of the block's last miss.
	missed = 1 << 63
	// forgotten is in the slot of a block that must not be cached again.
	forgotten = math.MaxUint64
)

// A Slot remembers where one block is. The zero Slot is empty.
//
// A position is a count of all the bytes ever appended, so none is used twice. It is
// a multiple of lineBytes, which leaves a slot's low bits for its segment's number.
type Slot struct{ position atomic.Uint64 }

// A Cache is safe for concurrent use, and never makes a reader wait. A nil
// Cache holds nothing.
type Cache struct {
	capacity, segmentBytes uint64          // the most for all segments, and for one
	account                *memory.Account // may leave less than the capacity

	// These are written seldom. The writer holds mu, except when it changes the field held.
	visible    [maxSegments]atomic.Pointer[segment] // the segments that readers may use, by number
	agingBelow atomic.Uint64                        // blocks before this position are evicted soon
	roomUntil  atomic.Uint64                        // the head can reach this position without evicting
	held       atomic.Uint64                        // the size of all segments, and of the evicted ones that are still read

	mu       sync.Mutex
	head     atomic.Uint64 // the position of the next block; written under mu
	segments []*segment    // oldest first; guarded by mu

	_      [lineBytes]byte // keeps leases, which each scan changes, off the lines that lookups read
	leases atomic.Int64    // that read in place
}

// New returns a cache that takes at most size bytes, or nil if that holds nothing.
// It needs no closing: it holds no memory once all the slots that it was offered are forgotten.
func New(size int64) *Cache {
	if size < minFullSegments*lineBytes {
		return nil
	}
	bytes, count := uint64(min(size, math.MaxInt)), uint64(minFullSegments)
	for count < maxFullSegments && bytes/(2*count) >= firstSegmentBytes {
		count *= 2
	}
	c := &Cache{segmentBytes: bytes / count &^ (lineBytes - 1)}
	c.capacity = count * c.segmentBytes
	c.head.Store(lineBytes) // position 0 is that of an empty slot
	c.updateLimits()
	return c
}

// Within makes c take only what the other parts of a leave. Neither may have been used yet.
func (c *Cache) Within(a *memory.Account) {
	if c != nil {
		c.account, a.TrimCache = a, c.trim
	}
}

// room returns the most that all segments may take at this moment.
func (c *Cache) room() uint64 { return min(c.capacity, c.account.CacheRoom()) }

// trim evicts the oldest segments until the rest fit.
func (c *Cache) trim() {
	if c.held.Load() <= c.room() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.makeRoom(0)
	c.updateLimits()
}

// find returns the segment that holds what a slot's position names, or nil.
func (c *Cache) find(position uint64) *segment {
	if position == 0 || position >= missed {
		return nil
	}
	if s := c.visible[position%maxSegments].Load(); s != nil && position >= s.start {
		return s
	}
	return nil
}

// Get returns the block of slot, or nil. The caller lets no pointer into the block outlive
// the reader, which must leave promptly unless it is that of a Lease.
func (c *Cache) Get(slot *Slot, id cpu.Stripe) ([]byte, grace.Reader) {
	position := slot.position.Load()
	s := c.find(position)
	if s == nil {
		return nil, grace.Reader{}
	}
	s.prefetch(position)
	reader := s.readers.Enter(id)
	if c.visible[position%maxSegments].Load() != s { // it was evicted before the reader entered
		reader.Leave()
		return nil, grace.Reader{}
	}
	block := s.block(position)
	if position < c.agingBelow.Load() {
		c.append(slot, block)
	}
	return block, reader
}

// Has reports whether the block of slot is in the cache at this moment.
func (c *Cache) Has(slot *Slot) bool { return c.find(slot.position.Load()) != nil }

// Prefetch starts to fetch the memory that Get will need for slot.
func (c *Cache) Prefetch(slot *Slot) {
	position := slot.position.Load()
	if s := c.find(position); s != nil {
		s.prefetch(position)
	}
}

// Offer passes the cache a block that Get did not find. The cache may keep a copy.
func (c *Cache) Offer(slot *Slot, block []byte) {
	last := slot.position.Load()
	if c == nil || storedSize(block) > c.segmentBytes || last == forgotten || c.find(last) != nil {
		return
	}
	head := c.head.Load()
	if head+storedSize(block) <= c.roomUntil.Load() || last >= missed && head-(last-missed) < c.capacity/4 {
		c.append(slot, block)
	} else {
		slot.position.CompareAndSwap(last, missed+head)
	}
}

func storedSize(block []byte) uint64 {
	return (uint64(len(block)) + lengthBytes + lineBytes - 1) &^ (lineBytes - 1)
}

// append copies block to the head of the newest segment, unless that would mean waiting.
func (c *Cache) append(slot *Slot, block []byte) {
	if !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	if slot.position.Load() == forgotten {
		return
	}
	size := storedSize(block)
	s := c.segmentWithRoom(size)
	if s == nil {
		return
	}
	stored := s.data[s.used:]
	binary.LittleEndian.PutUint32(stored, uint32(len(block)))
	copy(stored[lengthBytes:], block)
	c.setSlot(slot, s.start+s.used+s.number)
	s.used, s.live = s.used+size, s.live+size
	c.head.Store(s.start + s.used)
}

// setSlot changes a slot, and counts the copy that it named as dead. The caller holds mu.
func (c *Cache) setSlot(slot *Slot, position uint64) {
	old := slot.position.Swap(position)
	if s := c.find(old); s != nil {
		s.live -= storedSize(s.block(old))
	}
}

// Forget drops the blocks of a table that will not be read again. It frees each
// segment that is then less than a quarter live, along with the live blocks there.
// So the cache takes at most about four times what is live, and three dead blocks
// cost at most one more read of a live one.
func (c *Cache) Forget(slots iter.Seq[*Slot]) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for slot := range slots {
		c.setSlot(slot, forgotten)
	}
	for _, s := range slices.Clone(c.segments) {
		if s.live < s.used/4 {
			c.evict(s)
			c.freeLater(s)
			c.updateLimits()
		}
	}
}

// Bytes returns how much memory the cache holds.
func (c *Cache) Bytes() uint64 {
	if c == nil {
		return 0
	}
	return c.held.Load()
}
