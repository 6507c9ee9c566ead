package tablefile

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
)

const (
	// How many expiries stand for all those of a block, and of a table.
	blockExpiries, tableExpiries = 8, 64
	// valuesPerProbe is for how many of a block's values the writer asks once whether they replace an older one.
	valuesPerProbe = 8
)

// A liveness tells estimates what the counts of a block or a table leave open.
type liveness struct {
	replacing uint64  // keys, deleted ones included, that older tables seem to have too
	covered   uint64  // values that a range tombstone of this table hides
	expiring  uint64  // other values that have an expiry
	expiries  []int64 // ascending; each stands for an equal share of those values
}

func (l *liveness) footprint() int { return 8 * cap(l.expiries) }

// dead returns about how many values are hidden or have expired at the time now.
func (l *liveness) dead(now int64) float64 {
	passed, _ := slices.BinarySearch(l.expiries, now+1)
	return float64(l.covered) + float64(l.expiring)*float64(passed)/float64(max(len(l.expiries), 1))
}

// append appends the stored form of l, which has every expiry in any order. It keeps at most limit of them.
func (l *liveness) append(dst []byte, limit int) []byte {
	slices.Sort(l.expiries)
	kept, last := min(len(l.expiries), limit), int64(0)
	dst = base.AppendUints(dst, l.replacing, l.covered, uint64(len(l.expiries)), uint64(kept))
	for i := range uint64(kept) {
		middle := l.expiries[(2*i+1)*uint64(len(l.expiries))/uint64(2*kept)]
		dst, last = base.AppendUints(dst, uint64(middle-last)), middle
	}
	return dst
}

func decodeLiveness(d *base.Decoder, keys uint64) liveness {
	l := liveness{replacing: d.UpTo(keys), covered: d.UpTo(keys), expiring: d.UpTo(keys)}
	last := int64(0)
	for range d.UpTo(tableExpiries) {
		last += int64(d.Uint())
		l.expiries = append(l.expiries, last)
	}
	return l
}

// A livenessCollector builds the sections that hold the liveness of the table and of each block.
type livenessCollector struct {
	blocks       []byte
	table, block liveness
	// Of the current block's values: all, those that were probed, and those of them that replace one.
	values, probed, replacing uint64
	// sparse says that the last block seemed to replace nothing, as in a load of new keys. One
	// probe is then enough, which comes after skip values. Each costs a cache miss in every older run.
	sparse bool
	skip   uint64
}

func (c *livenessCollector) add(key []byte, newest *entry.Version, covered bool, replaces func([]byte, entry.Kind) bool) {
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
	if replaces != nil && c.probeIsDue() {
		c.probed++
		if replaces(key, newest.Kind) {
			c.replacing++
		}
	}
	c.values++
}

// probeIsDue spaces the probes unevenly, so that they do not keep step with a pattern in the keys.
func (c *livenessCollector) probeIsDue() bool {
	if c.sparse {
		return c.values == c.skip
	}
	return c.values >= c.probed*valuesPerProbe+c.probed/2
}

func (c *livenessCollector) finishBlock() {
	b := &c.block
	b.replacing += (c.values*c.replacing + c.probed/2) / max(c.probed, 1)
	c.blocks = b.append(c.blocks, blockExpiries)
	c.table.replacing += b.replacing
	c.table.covered += b.covered
	c.table.expiries = append(c.table.expiries, b.expiries...)
	c.block = liveness{expiries: b.expiries[:0]}
	c.sparse, c.skip = c.replacing == 0, (c.skip+1)%(c.values/2+1)
	c.values, c.probed, c.replacing = 0, 0, 0
}

// assumedLiveness returns the liveness of a table that records none, or whose record cannot be read.
func (p *Properties) assumedLiveness() *liveness {
	l := &liveness{replacing: p.Tombstones, expiring: p.ExpiringKeys}
	if p.ExpiringKeys > 0 {
		l.expiries = p.Deadlines[:]
	}
	return l
}

// hasLiveness reports whether a table records its liveness. That of any other is zero, or nearly so.
func (p *Properties) hasLiveness() bool {
	return p.Keys > 0 && p.Tombstones|p.ReplacedBytes|p.HiddenBytes|p.ExpiringKeys != 0
}

// tableLiveness returns the liveness of the whole table. After an error, it returns the assumed one.
func (r *Sections) tableLiveness() (*liveness, error) {
	l, err := load(r, &r.liveness, func() (*liveness, error) {
		return decodeSection(r, tableLivenessSection, func(data []byte) *liveness {
			if data == nil {
				return r.Properties.assumedLiveness()
			}
			d := base.NewDecoder(data)
			if l := decodeLiveness(d, r.Properties.Keys); d.Done() {
				return &l
			}
			return nil
		})
	})
	if err != nil {
		return r.Properties.assumedLiveness(), err
	}
	return l, nil
}
