package sstable

import (
	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Close completes the table and syncs it, though not its folder. If it fails it
// removes the file. Later calls fail with siftdb.ErrClosed.
func (w *Writer) Close() error {
	// The format has no empty table, but a range deleted at Seq 0 hides nothing.
	var filler []rangedel.Tombstone
	if w.collector.Keys == 0 {
		filler = make([]rangedel.Tombstone, 1)
	}
	_, err := w.Finish(engine.Only, filler, 0, 0)
	return err
}

// Finish is Close for a table that has a key or a range tombstone. It takes the
// table's range tombstones, and its ReplacedBytes and CoveredBytes.
//
// Only the engine can call it.
func (w *Writer) Finish(_ engine.Token, tombstones []rangedel.Tombstone, replacedBytes, coveredBytes uint64) (written tablefile.Written, err error) {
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
//
// Only the engine can call it.
func (w *Writer) Abort(engine.Token) {
	w.pages.Abort()
	w.region.Free()
}

// writeSections writes the last block and all that follows it. The Writer's buffers are gone afterwards.
func (w *Writer) writeSections(tombstones []rangedel.Tombstone) tablefile.Written {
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

func (w *Writer) addFilter(hashes [][]uint64) (page.Extent, bloom.TableShape) {
	if len(hashes) == 0 {
		return page.Extent{}, bloom.TableShape{}
	}
	f := bloom.NewForTable(engine.Only, w.region, hashes, w.collector.Options.BitsPerKey, w.collector.Options.Ribbon)
	return w.pages.AddPage(page.NoCompression, f.Bits), f.Shape
}

func (w *Writer) recycle() {
	s := w.writerBuffers
	w.writerBuffers = nil
	if cap(s.index) <= page.MaxPooledBytes {
		s.index = s.index[:0]
		writerBufferPool.Put(s)
	}
}
