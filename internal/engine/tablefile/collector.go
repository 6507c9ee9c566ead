package tablefile

import (
	"cmp"
	"slices"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/liveness"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// WriterOptions says how to write a table.
type WriterOptions struct {
	Key         *crypt.Key // nil for a plain file
	Compression page.Compression
	BitsPerKey  float64 // 0 means no filters
	Ribbon      bool    // the filters are Ribbons, where that is better than Bloom
	PrefixRule  keys.Rule
	// RangeBitsPerKey, unless 0, adds a range filter to the others.
	RangeBitsPerKey float64
	Standalone      bool // the table is not a store's, so nothing makes estimates of it
	Temporary       bool // the table is of no use after a crash, so it is not synced
	// SeqBase is for Properties.SeqBase. The writes must have their sequence numbers without it.
	SeqBase uint64
	// Memory, unless nil, counts the writer's buffers as work.
	Memory *memory.Account
	// Canceled, unless nil, is asked while a large page is written; see page.Create.
	Canceled func() error
	// Replaces, unless nil, says for estimates whether a write of that kind hides an entry of an older table.
	Replaces func(key []byte, kind entry.Kind) bool
}

// IndexCompression returns how to store the index. Under a memory limit it is read in partitions, and a compressed one would have to be read whole for each.
func (o *WriterOptions) IndexCompression() page.Compression {
	if o.Memory.Limited() {
		return page.NoCompression
	}
	return o.Compression
}

// Written describes a table that has just been written.
type Written struct {
	Properties Properties
	Size       uint64 // of the file
	Key        *crypt.FileKey
	References []valuefile.Reference
}

// A Collector gathers a table's Properties, and the sections that sum up its blocks, while the entries are written.
type Collector struct {
	Properties
	Options    WriterOptions
	expiring   []expiring
	references valuefile.Tally
	counts     liveness.Counter
	liveness   liveness.Collector
}

type expiring struct {
	deadline int64
	bytes    uint64
}

// AddKey counts a key that takes size bytes with all its versions, separated values included.
func (c *Collector) AddKey(key []byte, size uint64, versions []entry.Version, covered bool) {
	newest := &versions[0]
	c.references.Add(versions)
	c.counts.Add(newest)
	c.liveness.Add(key, newest, covered, c.Options.Replaces)
	c.addSeqs(versions[len(versions)-1].Seq, newest.Seq)
	c.Keys++
	c.RawBytes += size
	if covered {
		c.HiddenBytes += size
	} else {
		for i := range versions[1:] {
			c.HiddenBytes += uint64(1 + versions[1+i].Len())
		}
	}
	switch {
	case newest.Kind == entry.Tombstone:
		c.Tombstones++
	case newest.Kind == entry.Expiring && !covered:
		c.ExpiringKeys++
		c.ExpiringBytes += size
		c.expiring = append(c.expiring, expiring{newest.Expiry, size})
	}
}

// Footprint returns about how much memory c takes.
func (c *Collector) Footprint() int {
	return c.references.Footprint() + cap(c.counts.Section) + c.liveness.Footprint() + 16*cap(c.expiring)
}

// BlockHasHandle reports whether a value in the current block is separated.
func (c *Collector) BlockHasHandle() bool { return c.references.Block > 0 }

// FinishBlock ends the current block.
func (c *Collector) FinishBlock() {
	c.references.FinishBlock()
	c.counts.FinishBlock()
	c.liveness.FinishBlock()
}

// Lookups locates the sections that lead to keys, which the table's writer adds itself.
type Lookups struct{ Index, Filter, PrefixFilter, RangeFilter page.Extent }

// Finish adds the other sections and the footer to w. Points is the range of the keys, if there are any.
func (c *Collector) Finish(w *page.Writer, lookups Lookups, points keys.Range, tombstones []rangedel.Tombstone) Written {
	c.finishProperties(points, tombstones)
	dir, compression := directory{properties: c.Properties}, c.Options.Compression
	dir.sections[indexSection] = lookups.Index
	dir.sections[filterSection] = lookups.Filter
	dir.sections[prefixFilterSection] = lookups.PrefixFilter
	dir.sections[rangeFilterSection] = lookups.RangeFilter
	if len(tombstones) > 0 {
		dir.sections[rangeTombstoneSection] = w.AddPage(compression, appendTombstones(nil, tombstones))
	}
	if c.ValueBytes > 0 {
		dir.sections[referenceSection] = w.AddPage(compression, c.references.Encode())
	}
	if c.counts.Blocks > 1 {
		dir.sections[countSection] = w.AddPage(compression, c.counts.Section)
	}
	if c.hasLiveness() && !c.Options.Standalone {
		dir.sections[tableLivenessSection] = w.AddPage(page.NoCompression, c.liveness.Table())
		if c.counts.Blocks > 1 {
			dir.sections[blockLivenessSection] = w.AddPage(compression, c.liveness.Blocks)
		}
	}
	w.AddFooter(footer(w.AddPage(page.NoCompression, dir.append(nil))))
	return Written{Properties: c.Properties, References: c.references.Files()}
}

func (c *Collector) addSeqs(minSeq, maxSeq uint64) {
	if c.Keys+c.RangeTombstones == 0 {
		c.MinSeq = minSeq
	}
	c.MinSeq, c.MaxSeq = min(c.MinSeq, minSeq), max(c.MaxSeq, maxSeq)
}

func (c *Collector) finishProperties(points keys.Range, tombstones []rangedel.Tombstone) {
	c.Bounds = points
	if c.Keys == 0 {
		c.Bounds = tombstones[0].Range
	}
	for _, tombstone := range tombstones {
		c.addSeqs(tombstone.Seq, tombstone.Seq)
		c.RangeTombstones++
		c.Bounds = c.Bounds.Hull(tombstone.Range)
	}
	c.Bounds, c.ValueBytes = c.Bounds.Clone(), c.references.Total
	c.Rebase(c.Options.SeqBase)

	slices.SortFunc(c.expiring, func(a, b expiring) int { return cmp.Compare(a.deadline, b.deadline) })
	parts, part, gone := uint64(len(c.Deadlines)), uint64(0), uint64(0)
	for _, e := range c.expiring {
		for gone += e.bytes; part < parts && gone*parts >= c.ExpiringBytes*(part+1); part++ {
			c.Deadlines[part] = e.deadline
		}
	}
}
