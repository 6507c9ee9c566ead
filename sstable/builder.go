package sstable

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/rangefilter"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/vfs"
)

// A Builder writes one table as the store does, with versions of each key and with range tombstones.
//
// Only the engine can use it.
type Builder struct {
	pages     *page.Writer
	collector tablefile.Collector
	firstKey  []byte
	prefix    []byte // of the last key that had one
	*builderBuffers

	region               *memory.Region // holds the hashes and the filters
	heapBytes            int            // that region counts
	hashes, prefixHashes hashList
	ranges               rangefilter.Builder

	blockCompression page.Compression // for the current block
	largeBlock       page.Extent      // where the current block has been written already, unless the length is 0
}

// builderBuffers holds a Builder's buffers, which the next Builder reuses.
type builderBuffers struct {
	block   block.Builder
	scratch []byte
	index   []byte
}

var builderBufferPool = sync.Pool{New: func() any { return new(builderBuffers) }}

// NewBuilder starts a table at path. The caller must call Finish or Abort.
//
// Only the engine can call it.
func NewBuilder(_ engine.Token, fs vfs.FS, path string, options tablefile.WriterOptions) (*Builder, error) {
	pages, err := page.Create(fs, path, options.Key, options.Canceled)
	if err != nil {
		return nil, err
	}
	pages.Temporary = options.Temporary
	buffers := builderBufferPool.Get().(*builderBuffers)
	w := &Builder{pages: pages, collector: tablefile.Collector{Options: options}, builderBuffers: buffers, region: options.Memory.NewRegion(memory.Work)}
	w.ranges.Region = w.region
	return w, nil
}

// AddVersions appends key, which must be greater than the last, with its versions,
// newest first. Covered says that a range tombstone hides them from new readers.
func (w *Builder) AddVersions(key []byte, versions []entry.Version, covered bool) error {
	size, rawSize, separated := uint64(len(key)), uint64(len(key)), false // rawSize counts the values that handles stand for
	for i := range versions {
		const usualTagBytes = 4
		v := &versions[i]
		size, rawSize = size+usualTagBytes+uint64(len(v.Value)), rawSize+usualTagBytes+uint64(v.Len())
		separated = separated || v.Separated
	}
	if size > entry.MaxBatchSize {
		return fmt.Errorf("%w: open snapshots hold %d bytes of one key's values", base.ErrTooLarge, size)
	}
	if w.collector.Keys == 0 {
		w.firstKey = bytes.Clone(key)
	} else if w.largeBlock.Length > 0 || separated || w.collector.BlockHasHandle() || w.block.Full(key, int(size)) {
		w.finishBlock(key[:keys.SharedPrefixLen(w.block.LastKey(), key)+1])
	}
	w.blockCompression = block.CompressionFor(versions, int(size), w.collector.Options.Compression)
	if separated && size < block.TargetBytes/8 {
		w.blockCompression = page.NoCompression
	}
	if size > page.LargeBytes {
		w.addLargeEntry(key, versions)
	} else {
		w.scratch = entry.AppendVersions(w.scratch[:0], versions)
		w.block.Add(key, w.scratch)
	}
	w.collector.AddKey(key, rawSize, versions, covered)
	if w.collector.Options.BitsPerKey > 0 {
		w.hashes.add(w.region, keys.Hash(key))
		if p := w.collector.Options.PrefixRule.Of(key); p != nil && !bytes.Equal(p, w.prefix) {
			w.prefix = append(w.prefix[:0], p...)
			w.prefixHashes.add(w.region, keys.Hash(p))
		}
		if w.collector.Options.RangeBitsPerKey > 0 {
			w.ranges.Add(key)
		}
	}
	return w.pages.Err
}

// finishBlock writes the block, and adds it to the index. Next is the least key
// that belongs in the next block, or nil if this one is the last.
func (w *Builder) finishBlock(next []byte) {
	w.scratch = w.block.Finish(w.scratch[:0])
	e := w.largeBlock
	if e.Length == 0 {
		e = w.pages.AddPage(w.blockCompression, w.scratch)
	}
	w.largeBlock = page.Extent{}
	w.index = base.AppendBytes(base.AppendUints(w.index, e.Length), next)
	w.collector.FinishBlock()
	if held := w.pages.Footprint() + cap(w.index) + w.collector.Footprint(); held != w.heapBytes {
		w.region.AddHeap(held - w.heapBytes)
		w.heapBytes = held
	}
}

// Size returns about how large the table is so far. Its index is not compressed yet.
func (w *Builder) Size() uint64 { return w.BlockBytes() + uint64(len(w.index)) }

// BlockBytes is Size without the index.
func (w *Builder) BlockBytes() uint64 { return w.pages.Offset() }

// addLargeEntry writes the block of one key at once. The key stays in the block
// builder, which must be empty, until finishBlock adds the page to the index.
func (w *Builder) addLargeEntry(key []byte, versions []entry.Version) {
	w.block.Add(key, nil)
	parts := [][]byte{w.block.Finish(nil)}
	for i := range versions {
		parts = append(parts, versions[i].AppendHeader(nil, i+1 < len(versions)), versions[i].Value)
	}
	w.largeBlock = w.pages.AddPage(w.blockCompression, parts...)
	w.block.Add(key, nil)
}
