package cache

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	// A new segment is as large as all the others together, from firstSegmentBytes up to
	// the full size. The capacity is this many segments of the full size.
	minFullSegments, maxFullSegments = 4, 32
	firstSegmentBytes                = 64 << 10

	// maxSegments leaves as many numbers again for the segments that are smaller.
	maxSegments = lineBytes
)

// A segment is one use of a piece of memory. It holds the blocks from position start on.
type segment struct {
	start, number uint64
	data          []byte
	readers       grace.Domain
	used, live    uint64 // the bytes appended, and those that a slot still names; guarded by Cache.mu
}

func (s *segment) size() uint64 { return uint64(len(s.data)) }

// from returns the memory from a slot's position on.
func (s *segment) from(position uint64) []byte { return s.data[position&^(lineBytes-1)-s.start:] }

// block is for one of the readers, or the holder of Cache.mu.
func (s *segment) block(position uint64) []byte {
	stored := s.from(position)
	return stored[lengthBytes:][:binary.LittleEndian.Uint32(stored)]
}

// prefetch is for anyone, since a prefetch of any address is harmless.
func (s *segment) prefetch(position uint64) {
	stored := s.from(position)
	cpu.Prefetch(stored[:min(headBytes, len(stored))])
}

// The callers of the methods below hold mu.

// newest returns the segment that takes new blocks, or nil if that was evicted. An
// earlier one cannot take its place, since positions would then be used twice.
func (c *Cache) newest() *segment {
	if n := len(c.segments); n > 0 {
		if s := c.segments[n-1]; s.start+s.used == c.head.Load() {
			return s
		}
	}
	return nil
}

// segmentWithRoom returns the newest segment, or starts one if that has no room for
// need more bytes. It returns nil if readers still hold too much, or the system has no memory.
func (c *Cache) segmentWithRoom(need uint64) *segment {
	if s := c.newest(); s != nil && s.used+need <= s.size() {
		return s
	}
	size := min(max(c.held.Load(), firstSegmentBytes, need), c.segmentBytes)
	full := c.held.Load()+size > c.room()
	data := c.makeRoom(size)
	var taken uint64
	for _, s := range c.segments {
		taken |= 1 << s.number
	}
	number := uint64(bits.TrailingZeros64(^taken))
	if data == nil && number < maxSegments && c.held.Load()+size <= c.room() {
		data = memory.Map(int(size))
	}
	if data == nil {
		return nil
	}
	s := &segment{start: c.head.Load(), number: number, data: data}
	c.segments = append(c.segments, s)
	c.held.Add(size)
	c.visible[s.number].Store(s)
	c.updateLimits()
	if full {
		c.roomUntil.Store(0)
	}
	return s
}

// makeRoom evicts the oldest segments until size more bytes fit. If one of them has
// that size and no reader, it returns its memory instead of freeing it.
func (c *Cache) makeRoom(size uint64) (reused []byte) {
	for len(c.segments) > 0 && c.held.Load()+size > c.room() {
		s := c.segments[0]
		c.evict(s)
		if s.size() == size && s.readers.Empty() {
			c.held.Add(-size)
			return s.data
		}
		c.freeLater(s)
	}
	return nil
}

// evict hides s from new readers.
func (c *Cache) evict(s *segment) {
	c.visible[s.number].Store(nil)
	c.segments = slices.DeleteFunc(c.segments, func(other *segment) bool { return other == s })
}

// freeLater frees an evicted segment when its last reader leaves, or at once if it has none.
func (c *Cache) freeLater(s *segment) {
	s.readers.Defer(func() {
		memory.Unmap(s.data)
		c.held.Add(-s.size())
	})
}

// updateLimits sets roomUntil and agingBelow, after the list of segments has changed.
func (c *Cache) updateLimits() {
	held := c.held.Load()
	spare := max(c.room(), held) - held
	end := c.head.Load()
	if s := c.newest(); s != nil {
		end = s.start + s.size()
	}
	c.roomUntil.Store(end + spare - spare%c.segmentBytes)

	// The aging blocks are those that the next two segments will replace.
	var agingBelow uint64
	for _, s := range c.segments {
		agingBelow = s.start
		if spare >= 2*c.segmentBytes {
			break
		}
		spare += s.size()
	}
	c.agingBelow.Store(agingBelow)
}
