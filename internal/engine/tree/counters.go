package tree

import (
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Counters is one stripe of the read path's counters.
type Counters struct {
	MultiGetKeys, PrefixSkips, RangeSkips, ValueReads atomic.Uint64
	tablefile.BlockStats
	FilterSkips, FalsePositives [manifest.Levels]atomic.Uint64
	_                           [96]byte // at least a cache line between stripes
}

// ReadStats is what the read path has done since the tree was opened.
type ReadStats struct {
	Gets, PrefixSkips, RangeSkips, BlockReads, ValueReads, CacheHits uint64
	FilterSkips, FalsePositives                                      [manifest.Levels]uint64
}

// ReadStats adds up the stripes.
func (t *Tree) ReadStats() (sum ReadStats) {
	sum.Gets = t.Lookups.Reads()
	for i := range t.Counters {
		c := &t.Counters[i]
		sum.Gets += c.MultiGetKeys.Load()
		sum.PrefixSkips += c.PrefixSkips.Load()
		sum.RangeSkips += c.RangeSkips.Load()
		sum.BlockReads += c.BlockReads.Load()
		sum.ValueReads += c.ValueReads.Load()
		sum.CacheHits += c.CacheHits.Load()
		for level := range manifest.Levels {
			sum.FilterSkips[level] += c.FilterSkips[level].Load()
			sum.FalsePositives[level] += c.FalsePositives[level].Load()
		}
	}
	return sum
}
