package sstable

import (
	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
)

// Close completes the table and syncs it, though not its folder. If it fails it
// removes the file. Later calls fail with siftdb.ErrClosed.
func (w *Writer) Close() error {
	if w.file == nil {
		return base.ErrClosed
	}
	// The format has no empty table, but a range deleted at Seq 0 hides nothing.
	var filler []rangedel.Tombstone
	if w.collector.Keys == 0 {
		filler = make([]rangedel.Tombstone, 1)
	}
	w.standalone = true
	_, _, err := w.Finish(engine.Only, filler, 0, 0)
	return err
}

// Finish is Close for a table that has a key or a range tombstone. It takes the
// table's range tombstones, and its ReplacedBytes and CoveredBytes. It returns
// the table's properties and its size.
//
// Only the engine can call it.
func (w *Writer) Finish(_ engine.Token, tombstones []rangedel.Tombstone, replacedBytes, coveredBytes uint64) (p Properties, size uint64, err error) {
	if w.err == nil {
		w.collector.ReplacedBytes, w.collector.CoveredBytes = replacedBytes, coveredBytes
		p = w.writeSections(tombstones)
	}
	return p, w.written, w.syncAndClose()
}

// Abort closes the table and removes its file.
//
// Only the engine can call it.
func (w *Writer) Abort(engine.Token) { w.abort() }

// writeSections writes the last block and all that follows it. The Writer's buffers are gone afterwards.
func (w *Writer) writeSections(tombstones []rangedel.Tombstone) Properties {
	defer w.recycle()
	var dir directory
	var points keys.Range
	if !w.block.empty() {
		points = keys.Range{Start: w.firstKey, End: keys.After(w.block.lastKey())}
		w.finishBlock(nil)
		dir.sections[indexSection] = w.addPage(w.index, w.options.Compression)
	}
	w.collector.finish(points, tombstones)
	p := &dir.properties
	*p = w.collector.Properties
	dir.sections[filterSection], p.Filter = w.addFilter(w.hashes.take())
	dir.sections[prefixFilterSection], p.PrefixFilter = w.addFilter(w.prefixHashes.take())
	if w.options.BitsPerKey > 0 {
		p.PrefixRule = w.options.PrefixRule
	}
	if len(tombstones) > 0 {
		dir.sections[rangeTombstoneSection] = w.addPage(appendTombstones(nil, tombstones), w.options.Compression)
	}
	if p.ValueBytes = w.references.total; p.ValueBytes > 0 {
		dir.sections[referenceSection] = w.addPage(w.references.encode(), w.options.Compression)
	}
	if w.counts.blocks > 1 {
		dir.sections[countSection] = w.addPage(w.counts.section, w.options.Compression)
	}
	if p.hasLiveness() && !w.standalone {
		dir.sections[tableLivenessSection] = w.addPage(w.liveness.table.append(nil, tableExpiries), NoCompression)
		if w.counts.blocks > 1 {
			dir.sections[blockLivenessSection] = w.addPage(w.liveness.blocks, w.options.Compression)
		}
	}
	tail := footer(w.addPage(dir.append(nil), NoCompression), p.Version())
	w.pending = append(w.pending, tail...)
	w.flush()
	return *p
}

func (w *Writer) addFilter(hashes [][]uint64) (extent, bloom.TableShape) {
	if len(hashes[0]) == 0 {
		return extent{}, bloom.TableShape{}
	}
	f := bloom.NewForTable(engine.Only, hashes, w.options.BitsPerKey, w.options.Ribbon)
	return w.addPage(f.Bits, NoCompression), f.Shape
}

func (w *Writer) recycle() {
	s := w.writerBuffers
	w.writerBuffers, w.pageBuffers = nil, nil
	if cap(s.index) <= maxPooledBytes {
		s.index = s.index[:0]
		writerBufferPool.Put(s)
	}
}

func appendTombstones(dst []byte, tombstones []rangedel.Tombstone) []byte {
	for _, t := range tombstones {
		dst = base.AppendUints(base.AppendBytes(base.AppendBytes(dst, t.Start), t.End), t.Seq)
	}
	return dst
}
