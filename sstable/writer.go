package sstable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// ErrOrder refuses a key that is not greater than the one before it.
var ErrOrder = errors.New("sstable: keys must be added in rising order")

// A Writer writes one table, and is for one goroutine at a time. Its memory
// grows with the number of keys and blocks, but not with their size.
//
// It remembers its first error: later calls return it, and Close removes the
// file. So it is enough to check what Close returns.
type Writer struct{ builder *Builder }

// Create starts a table at path, where no file may be. The caller must close it.
func Create(path string, c Config) (*Writer, error) {
	switch {
	case c.Compression < 0 || c.Compression > NoCompression:
		return nil, errors.New("sstable: Compression is unknown")
	case !(c.BitsPerKey <= base.MaxBitsPerKey):
		return nil, errors.New("sstable: BitsPerKey must be at most 64")
	}
	b, err := NewBuilder(engine.Only, c.fs(), path, tablefile.WriterOptions{
		Compression: page.Compression(cmp.Or(c.Compression, Snappy)),
		BitsPerKey:  max(cmp.Or(c.BitsPerKey, base.DefaultBitsPerKey), 0),
		Standalone:  true,
	})
	if err != nil {
		return nil, err
	}
	return &Writer{b}, nil
}

// Add appends a copy of e. Besides ErrOrder it gives, by the store's limits,
// siftdb.ErrEmptyKey and siftdb.ErrTooLarge.
func (w *Writer) Add(e Entry) error {
	if w.builder.pages.Err == nil {
		w.builder.pages.Err = w.addEntry(e)
	}
	return w.builder.pages.Err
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
	case !w.builder.block.Empty() && bytes.Compare(e.Key, w.builder.block.LastKey()) <= 0:
		return fmt.Errorf("%w: %.64q follows %.64q", ErrOrder, e.Key, w.builder.block.LastKey())
	}
	return w.builder.AddVersions(e.Key, []entry.Version{{Seq: e.Seq, Kind: write.Kind, Expiry: write.Expiry, Value: write.Value}}, false)
}

// Close completes the table and syncs it, though not its folder. If it fails it
// removes the file. Later calls fail with siftdb.ErrClosed.
func (w *Writer) Close() error {
	// The format has no empty table, but a range deleted at Seq 0 hides nothing.
	var filler []rangedel.Tombstone
	if w.builder.collector.Keys == 0 {
		filler = make([]rangedel.Tombstone, 1)
	}
	_, err := w.builder.Finish(filler, 0, 0)
	return err
}
