package sstable

import (
	"bytes"
	"cmp"
	"errors"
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

// ErrOrder refuses a key that is not greater than the one before it.
var ErrOrder = errors.New("sstable: keys must be added in rising order")

// A Writer writes one table, and is for one goroutine at a time. Its memory
// grows with the number of keys and blocks, but not with their size.
//
// It remembers its first error: later calls return it, and Close removes the
// file. So it is enough to check what Close returns.
type Writer struct {
	pages     *page.Writer
	collector tablefile.Collector
	firstKey  []byte
	prefix    []byte // of the last key that had one
	*writerBuffers

	region               *memory.Region // holds the hashes and the filters
	heapBytes            int            // that region counts
	hashes, prefixHashes hashList
	ranges               rangefilter.Builder

	blockCompression page.Compression // for the current block
	largeBlock       page.Extent      // where the current block has been written already, unless the length is 0
}

// writerBuffers holds a Writer's buffers, which the next Writer reuses.
type writerBuffers struct {
	block   block.Builder
	scratch []byte
	index   []byte
}

var writerBufferPool = sync.Pool{New: func() any { return new(writerBuffers) }}

// Create starts a table at path, where no file may be. The caller must close it.
func Create(path string, c Config) (*Writer, error) {
	switch {
	case c.Compression < 0 || c.Compression > NoCompression:
		return nil, errors.New("sstable: Compression is unknown")
	case !(c.BitsPerKey <= base.MaxBitsPerKey):
		return nil, errors.New("sstable: BitsPerKey must be at most 64")
	}
	return NewWriter(engine.Only, c.fs(), path, tablefile.WriterOptions{
		Compression: page.Compression(cmp.Or(c.Compression, Snappy)),
		BitsPerKey:  max(cmp.Or(c.BitsPerKey, base.DefaultBitsPerKey), 0),
		Standalone:  true,
	})
}

// NewWriter is Create with the store's options. The caller must call Finish or Abort.
//
// Only the engine can call it.
func NewWriter(_ engine.Token, fs vfs.FS, path string, options tablefile.WriterOptions) (*Writer, error) {
	pages, err := page.Create(fs, path, options.Key, options.Canceled)
	if err != nil {
		return nil, err
	}
	pages.Temporary = options.Temporary
	buffers := writerBufferPool.Get().(*writerBuffers)
	w := &Writer{pages: pages, collector: tablefile.Collector{Options: options}, writerBuffers: buffers, region: options.Memory.NewRegion(memory.Work)}
	w.ranges.Region = w.region
	return w, nil
}

// Add appends a copy of e. Besides ErrOrder it gives, by the store's limits,
// siftdb.ErrEmptyKey and siftdb.ErrTooLarge.
func (w *Writer) Add(e Entry) error {
	if w.pages.Err == nil {
		w.pages.Err = w.addEntry(e)
	}
	return w.pages.Err
}

func (w *Writer) addEntry(e Entry) error {
	write := entry.Write{Key: e.Key, Value: e.Value}
	if e.Deleted {
		write.Kind, write.Value = entry.Tombstone, nil
	} else if !e.Expiry.IsZero() {
		write.Kind, write.Expiry = entry.Expiring, e.Expiry.UnixMilli()
	}
	switch err := write.Check(); {
	case err != nil:
		return err
	case e.Seq > entry.MaxSeq:
		return fmt.Errorf("%w: a Seq of %d", base.ErrTooLarge, e.Seq)
	case !w.block.Empty() && bytes.Compare(e.Key, w.block.LastKey()) <= 0:
		return fmt.Errorf("%w: %.64q follows %.64q", ErrOrder, e.Key, w.block.LastKey())
	}
	return w.AddVersions(engine.Only, e.Key, []entry.Version{{Seq: e.Seq, Kind: write.Kind, Expiry: write.Expiry, Value: write.Value}}, false)
}

// AddVersions appends key, which must be greater than the last, with its versions,
// newest first. Covered says that a range tombstone hides them from new readers.
//
// Only the engine can call it.
func (w *Writer) AddVersions(_ engine.Token, key []byte, versions []entry.Version, covered bool) error {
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
func (w *Writer) finishBlock(next []byte) {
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

// Size returns about how large the table is so far.
//
// Only the engine can call it.
func (w *Writer) Size(engine.Token) uint64 { return w.pages.Offset() + uint64(len(w.index)) }

// addLargeEntry writes the block of one key at once. The key stays in the block
// builder, which must be empty, until finishBlock adds the page to the index.
func (w *Writer) addLargeEntry(key []byte, versions []entry.Version) {
	w.block.Add(key, nil)
	parts := [][]byte{w.block.Finish(nil)}
	for i := range versions {
		parts = append(parts, versions[i].AppendHeader(nil, i+1 < len(versions)), versions[i].Value)
	}
	w.largeBlock = w.pages.AddPage(w.blockCompression, parts...)
	w.block.Add(key, nil)
}
