package liveness

import (
	"cmp"
	"math/rand/v2"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
)

// A Counter builds the section that counts each block's keys, and the tombstones among them:
//
//	(keys, tombstones)...
//
// Only estimates use it. A table of one block needs none, and the first release wrote none.
type Counter struct {
	Section          []byte
	Blocks           int
	keys, tombstones uint64 // of the current block
}

// Add counts the next key, of which this is the newest version.
func (c *Counter) Add(newest *entry.Version) {
	c.keys++
	if newest.Kind == entry.Tombstone {
		c.tombstones++
	}
}

// FinishBlock ends the current block.
func (c *Counter) FinishBlock() {
	*c = Counter{Section: base.AppendUints(c.Section, c.keys, c.tombstones), Blocks: c.Blocks + 1}
}

// A Collector builds the sections that hold the Summary of each block and of the table.
type Collector struct {
	Blocks       []byte
	table, block Summary

	// Each probe for an older entry costs a cache miss in every older run. So only the value at next is
	// probed, and then one in each step. A block's first is chosen at random, so no pattern in the keys misleads them.
	next, step uint64
	random     rand.PCG
	lastHit    bool // what the last probe found
	// Of the current block's values: all, those that were probed, and those of them that replace one.
	values, probed, hits uint64
}

// Add takes the next key, which a range tombstone of its own table may cover. Replaces,
// unless nil, says whether a write of that kind hides an entry of an older table.
func (c *Collector) Add(key []byte, newest *entry.Version, covered bool, replaces func([]byte, entry.Kind) bool) {
	switch {
	case newest.Kind == entry.Tombstone:
		if replaces != nil && replaces(key, newest.Kind) {
			c.block.replacing++
		}
		return
	case covered:
		c.block.covered++
	case newest.Kind == entry.Expiring:
		c.block.expiries = append(c.block.expiries, newest.Expiry)
	}
	if replaces != nil && c.values == c.next {
		c.lastHit = replaces(key, newest.Kind)
		c.next += cmp.Or(c.step, valuesPerProbe)
		c.probed++
		if c.lastHit {
			c.hits++
		}
	}
	c.values++
}

// FinishBlock ends the current block.
func (c *Collector) FinishBlock() {
	b := &c.block
	if c.probed > 0 {
		b.replacing += (c.values*c.hits + c.probed/2) / c.probed
	} else if c.lastHit {
		b.replacing += c.values
	}
	c.Blocks = b.append(c.Blocks, blockExpiries)
	c.table.replacing += b.replacing
	c.table.covered += b.covered
	c.table.expiries = append(c.table.expiries, b.expiries...)
	c.block = Summary{expiries: b.expiries[:0]}

	c.step = valuesPerProbe
	if c.hits == 0 { // as in a load of new keys, for which one probe in a block is enough
		c.step = max(c.values, valuesPerProbe)
	}
	c.next = c.random.Uint64() % min(c.step, max(c.values, 1))
	c.values, c.probed, c.hits = 0, 0, 0
}

// Table returns the section for the whole table.
func (c *Collector) Table() []byte { return c.table.append(nil, tableExpiries) }

// Footprint returns about how much memory c takes.
func (c *Collector) Footprint() int { return cap(c.Blocks) + 8*cap(c.table.expiries) }
