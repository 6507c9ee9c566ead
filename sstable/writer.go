package sstable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/vfs"
)

// ErrOrder refuses a key that is not greater than the one before it.
var ErrOrder = errors.New("sstable: keys must be added in rising order")

// WriterOptions says how to write a table.
//
// Only the engine can use it.
type WriterOptions struct {
	Compression Compression
	BitsPerKey  float64 // 0 means no filters
	Ribbon      bool    // the filters are Ribbons, where that is better than Bloom
	PrefixRule  keys.Rule
	// Canceled, unless nil, is asked while a large page is written, which can take
	// seconds. An error from it fails the Writer.
	Canceled func() error
	// Replaces, unless nil, says for estimates whether a write of that kind hides an entry of an older table.
	Replaces func(key []byte, kind entry.Kind) bool
}

// A Writer writes one table, and is for one goroutine at a time. Its memory
// grows with the number of keys and blocks, but not with their size.
//
// It remembers its first error: later calls return it, and Close removes the
// file. So it is enough to check what Close returns.
type Writer struct {
	pageFile
	options WriterOptions

	collector  propertyCollector
	references referenceCollector
	counts     countCollector
	liveness   livenessCollector
	standalone bool // the table is not a store's, so nothing makes estimates of it
	firstKey   []byte
	prefix     []byte // of the last key that had one
	*writerBuffers

	blockCompression Compression // for the current block
	largeBlock       extent      // where the current block has been written already, unless the length is 0
}

// writerBuffers holds a Writer's buffers, which the next Writer reuses.
type writerBuffers struct {
	block        blockBuilder
	scratch      []byte
	pages        pageBuffers
	index        []byte
	hashes       hashList
	prefixHashes hashList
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
	return NewWriter(engine.Only, c.fs(), path, WriterOptions{
		Compression: cmp.Or(c.Compression, Snappy),
		BitsPerKey:  max(cmp.Or(c.BitsPerKey, base.DefaultBitsPerKey), 0),
	})
}

// NewWriter is Create with the store's options. The caller must call Finish or Abort.
//
// Only the engine can call it.
func NewWriter(_ engine.Token, fs vfs.FS, path string, options WriterOptions) (*Writer, error) {
	file, err := fs.Create(path)
	if err != nil {
		return nil, err
	}
	buffers := writerBufferPool.Get().(*writerBuffers)
	pages := pageFile{fs: fs, path: path, file: file, canceled: options.Canceled, pageBuffers: &buffers.pages}
	return &Writer{pageFile: pages, options: options, writerBuffers: buffers}, nil
}

// Add appends a copy of e. Besides ErrOrder it gives, by the store's limits,
// siftdb.ErrEmptyKey and siftdb.ErrTooLarge.
func (w *Writer) Add(e Entry) error {
	if w.err == nil {
		w.err = w.addEntry(e)
	}
	return w.err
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
	case !w.block.empty() && bytes.Compare(e.Key, w.block.lastKey()) <= 0:
		return fmt.Errorf("%w: %.64q follows %.64q", ErrOrder, e.Key, w.block.lastKey())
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
	} else if w.largeBlock.length > 0 || separated || w.references.block > 0 || w.block.full(key, int(size)) {
		w.finishBlock(key[:keys.SharedPrefixLen(w.block.lastKey(), key)+1])
	}
	w.blockCompression = compressionFor(versions, int(size), w.options.Compression)
	if separated {
		if w.references.add(versions); size < blockTargetBytes/8 {
			w.blockCompression = NoCompression
		}
	}
	if size > largePageBytes {
		w.addLargeEntry(key, versions)
	} else {
		w.scratch = entry.AppendVersions(w.scratch[:0], versions)
		w.block.add(key, w.scratch)
	}
	w.counts.add(&versions[0])
	w.liveness.add(key, &versions[0], covered, w.options.Replaces)
	w.collector.addKey(rawSize, versions, covered)
	if w.options.BitsPerKey > 0 {
		w.hashes.add(keys.Hash(key))
		if p := w.options.PrefixRule.Of(key); p != nil && !bytes.Equal(p, w.prefix) {
			w.prefix = append(w.prefix[:0], p...)
			w.prefixHashes.add(keys.Hash(p))
		}
	}
	return w.err
}

// finishBlock writes the block, and adds it to the index. Next is the least key
// that belongs in the next block, or nil if this one is the last.
func (w *Writer) finishBlock(next []byte) {
	w.scratch = w.block.finish(w.scratch[:0])
	page := w.largeBlock
	if w.largeBlock = (extent{}); page.length == 0 {
		page = w.addPage(w.scratch, w.blockCompression)
	}
	w.index = base.AppendBytes(base.AppendUints(w.index, page.length), next)
	w.references.finishBlock()
	w.counts.finishBlock()
	w.liveness.finishBlock()
}

// Size returns about how large the table is so far.
//
// Only the engine can call it.
func (w *Writer) Size(engine.Token) uint64 { return w.offset() + uint64(len(w.index)) }

// References returns what the table refers to in each value file.
//
// Only the engine can call it.
func (w *Writer) References(engine.Token) []Reference { return w.references.files() }
