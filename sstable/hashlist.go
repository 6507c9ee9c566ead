package sstable

import "github.com/siftdb/siftdb/internal/base/memory"

// The parts of a hashList double in size between these.
const firstPartHashes, mostPartHashes = 256, 32 << 10

// A hashList collects the hashes for a filter. It keeps them in parts, so that it never copies them.
type hashList [][]uint64

func (l *hashList) add(region *memory.Region, hash uint64) {
	last := len(*l) - 1
	if last < 0 || len((*l)[last]) == cap((*l)[last]) {
		size := firstPartHashes
		if last >= 0 {
			size = min(2*cap((*l)[last]), mostPartHashes)
		}
		*l, last = append(*l, memory.Make[uint64](region, size)[:0]), last+1
	}
	(*l)[last] = append((*l)[last], hash)
}
