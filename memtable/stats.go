package memtable

import (
	"github.com/siftdb/siftdb/internal/base/entry"
)

// sampleKeys is how many keys Sample visits. The error of a count from them is under 2% of the table's keys, as a rule.
const sampleKeys = 1024

// keyCounts counts a table's distinct keys, and those among them whose newest write is a tombstone.
type keyCounts struct{ keys, tombstones uint32 }

func (t *Versioned) keyCounts() keyCounts {
	both := t.counts.Load()
	return keyCounts{uint32(both >> 32), uint32(both)}
}

// KeyCount returns the number of distinct keys.
func (t *Versioned) KeyCount() int { return int(t.keyCounts().keys) }

// offerToSample keeps a reservoir sample of the keys. It takes the first write to the nth key, and the key's hash.
func (x *index) offerToSample(r writeIndex, hash uint64, nth uint32) {
	place := nth - 1
	if nth > sampleKeys {
		place = uint32(uint64(uint32(hash)) * uint64(nth) >> 32)
	}
	if place < sampleKeys {
		x.sample[place].Store(r)
	}
}

// Sample calls visit with some keys, the newest write to each, and how many keys it stands for.
// The weights of the tombstones add up to their number, and so do those of the values.
func (t *Versioned) Sample(visit func(key []byte, newest *entry.Version, weight float64)) {
	counts := t.keyCounts()
	x := t.index.Load()
	type sampled struct {
		key    []byte
		newest entry.Version
	}
	var values, tombstones []sampled
	for i := range min(counts.keys, sampleKeys) {
		s := sampled{key: x.key(x.sample[i].Load())}
		switch {
		case !t.GetAt(s.key, entry.MaxSeq, &s.newest):
		case s.newest.Kind == entry.Tombstone:
			tombstones = append(tombstones, s)
		default:
			values = append(values, s)
		}
	}
	visitAll := func(group []sampled, total uint32) {
		for i := range group {
			visit(group[i].key, &group[i].newest, float64(total)/float64(len(group)))
		}
	}
	visitAll(values, counts.keys-counts.tombstones)
	visitAll(tombstones, counts.tombstones)
}
