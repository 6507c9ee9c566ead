package sstable

import (
	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Finish completes and syncs the table, which must have a key or a range tombstone. If it fails, it removes the
// file. It takes the table's range tombstones, and its ReplacedBytes and CoveredBytes.
func (w *Builder) Finish(tombstones []rangedel.Tombstone, replacedBytes, coveredBytes uint64) (written tablefile.Written, err error) {
	defer w.region.Free()
	if w.pages.Err == nil {
		w.collector.ReplacedBytes, w.collector.CoveredBytes = replacedBytes, coveredBytes
		written = w.writeSections(tombstones)
	}
	err = w.pages.Close()
	written.Size, written.Key = w.pages.Size(), w.pages.Key
	return written, err
}

// Abort closes the table and removes its file.
func (w *Builder) Abort() {
	w.pages.Abort()
	w.region.Free()
}

// writeSections writes the last block and all that follows it. The Builder's buffers are gone afterwards.
func (w *Builder) writeSections(tombstones []rangedel.Tombstone) tablefile.Written {
	defer w.recycle()
	var lookups tablefile.Lookups
	var points keys.Range
	if !w.block.Empty() {
		points = keys.Range{Start: w.firstKey, End: keys.After(w.block.LastKey())}
		w.finishBlock(nil)
		lookups.Index = w.pages.AddPage(w.collector.Options.IndexCompression(), w.index)
	}
	c := &w.collector
	lookups.Filter, c.Filter = w.addFilter(w.hashes)
	lookups.PrefixFilter, c.PrefixFilter = w.addFilter(w.prefixHashes)
	if c.Options.BitsPerKey > 0 {
		c.PrefixRule, c.RangeBitsPerKey = c.Options.PrefixRule, c.Options.RangeBitsPerKey
	}
	if stored := w.ranges.Finish(c.RangeBitsPerKey); stored != nil {
		lookups.RangeFilter, c.RangeFilterBytes = w.pages.AddPage(page.NoCompression, stored), uint64(len(stored))
	}
	return c.Finish(w.pages, lookups, points, tombstones)
}

func (w *Builder) addFilter(hashes [][]uint64) (page.Extent, bloom.TableShape) {
	if len(hashes) == 0 {
		return page.Extent{}, bloom.TableShape{}
	}
	f := bloom.NewForTable(engine.Only, w.region, hashes, w.collector.Options.BitsPerKey, w.collector.Options.Ribbon)
	return w.pages.AddPage(page.NoCompression, f.Bits), f.Shape
}

func (w *Builder) recycle() {
	s := w.builderBuffers
	w.builderBuffers = nil
	if cap(s.index) <= page.MaxPooledBytes {
		s.index = s.index[:0]
		builderBufferPool.Put(s)
	}
}
