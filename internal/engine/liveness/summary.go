// Package liveness records how many keys of a table, and of each of its blocks, are live and how many
// replace older ones. From those records the store estimates what a range holds, without reading any data.
package liveness

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base"
)

const (
	// How many expiries stand for all those of a block, and of a table.
	blockExpiries, tableExpiries = 8, 64
	// valuesPerProbe is for how many of a block's values the writer asks once whether they replace an older one.
	valuesPerProbe = 8
)

// A Summary tells estimates what the counts of a block or a table leave open. It is stored as varints: the
// three counts, the number of expiries, and each one's Unix milliseconds less those of the one before, or less 0, modulo 2^64.
type Summary struct {
	replacing uint64  // keys, deleted ones included, that older tables seem to have too
	covered   uint64  // values that a range tombstone of this table hides
	expiring  uint64  // other values that have an expiry
	expiries  []int64 // ascending; each stands for an equal share of those values
}

// dead returns about how many values are hidden or have expired at the time now.
func (l *Summary) dead(now int64) float64 {
	passed, _ := slices.BinarySearch(l.expiries, now+1)
	return float64(l.covered) + float64(l.expiring)*float64(passed)/float64(max(len(l.expiries), 1))
}

// append appends the stored form of l, which has every expiry in any order. It keeps at most limit of them.
func (l *Summary) append(dst []byte, limit int) []byte {
	slices.Sort(l.expiries)
	kept, last := min(len(l.expiries), limit), int64(0)
	dst = base.AppendUints(dst, l.replacing, l.covered, uint64(len(l.expiries)), uint64(kept))
	for i := range uint64(kept) {
		middle := l.expiries[(2*i+1)*uint64(len(l.expiries))/uint64(2*kept)]
		dst, last = base.AppendUints(dst, uint64(middle-last)), middle
	}
	return dst
}

func decode(d *base.Decoder, keys uint64) Summary {
	l := Summary{replacing: d.UpTo(keys), covered: d.UpTo(keys), expiring: d.UpTo(keys)}
	last := int64(0)
	for range d.UpTo(tableExpiries) {
		last += int64(d.Uint())
		l.expiries = append(l.expiries, last)
	}
	return l
}

// Decode returns the Summary of a table of this many keys from its section, and whether that is well formed.
func Decode(section []byte, keys uint64) (Summary, bool) {
	d := base.NewDecoder(section)
	l := decode(d, keys)
	return l, d.Done()
}

// Assume returns the Summary of a table that records none. Each of the expiries stands for an equal share of the expiring values.
func Assume(tombstones, expiring uint64, expiries []int64) Summary {
	return Summary{replacing: tombstones, expiring: expiring, expiries: expiries}
}
