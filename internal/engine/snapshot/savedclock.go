package snapshot

import (
	"cmp"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// The clock's readings are saved in each manifest and each mark, so that a value stays expired if the store is reopened
// with the system's time set back. A reading alone causes no write. A reader that finds a value expired
// does, unless that follows from readings which are saved or are about to be.

// Readings returns what the clock remembers. The caller must not change it.
func (c *Clock) Readings() []manifest.Reading { return c.remembered().readings }

// NoteExpired reports whether the readings must be saved, because a reader has seen v expired.
func (c *Clock) NoteExpired(v *entry.Version) bool {
	if v.Expiry <= cmp.Or(c.saved.Load(), &unusedClock).latest(v.Seq) {
		return false
	}
	// The reading that the reader has used may be from just before v was written, and then does not apply to v.
	if now := c.Peek(); c.remembered().latest(v.Seq) < v.Expiry && v.Expiry <= now {
		c.add(manifest.Reading{Seq: v.Seq, Time: now})
	}
	state := c.state.Load()
	if c.saved.Swap(state) == state {
		return false
	}
	c.newExpiries.Add(1)
	return true
}

// NewExpiries rises each time that the readings must be saved.
func (c *Clock) NewExpiries() uint64 { return c.newExpiries.Load() }

// Restore adds saved readings to those of the clock. They apply to no write after
// lastSeq, since a crash may have lost such writes, and others then take their numbers.
func (c *Clock) Restore(saved []manifest.Reading, lastSeq uint64) {
	for _, r := range saved {
		r.Seq = min(r.Seq, lastSeq)
		c.add(r)
	}
	c.saved.Store(c.state.Load())
}
