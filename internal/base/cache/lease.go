package cache

import (
	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/cpu"
)

// A Lease lets a cursor read one cached block at a time, for as long as it likes. The zero Lease holds nothing.
//
// A block that is read in place keeps its whole segment from being reused, and an iterator may stay open for
// hours. So only as many leases read in place as would keep a quarter of the cache. The others get copies.
type Lease struct {
	cache *Cache // unless nil, the lease is one of those that read in place
	pin   grace.Reader
}

// Get returns the block of slot, or nil. It is valid until the next Get or Release. A copy lies in *buffer.
func (l *Lease) Get(c *Cache, slot *Slot, buffer *[]byte) (block []byte) {
	l.unpin()
	block, l.pin = c.Get(slot, cpu.CurrentStripe())
	if block == nil || l.cache != nil {
		return block
	}
	if c.leases.Add(1) <= int64(c.room()/c.segmentBytes/4) {
		l.cache = c
		return block
	}
	c.leases.Add(-1)
	*buffer = append((*buffer)[:0], block...)
	l.unpin()
	return *buffer
}

func (l *Lease) unpin() {
	l.pin.Leave()
	l.pin = grace.Reader{}
}

// Release ends the lease, which may then be used again.
func (l *Lease) Release() {
	l.unpin()
	if l.cache != nil {
		l.cache.leases.Add(-1)
		l.cache = nil
	}
}
