package sstable

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/vfs"
)

func TestWritingALargeValueStopsWhenCanceled(t *testing.T) {
	value := make([]byte, 8<<20)
	for _, compression := range []Compression{Snappy, Zstd, NoCompression} {
		var asked int
		w, err := NewBuilder(engine.Only, vfs.NewMem(), "table", tablefile.WriterOptions{Compression: page.Compression(compression), Canceled: func() error {
			if asked++; asked < 3 {
				return nil
			}
			return context.Canceled
		}})
		require.NoError(t, err)
		assert.ErrorIs(t, (&Writer{w}).Add(Entry{Key: []byte("k"), Value: value}), context.Canceled)
		assert.Less(t, w.Size(), map[Compression]uint64{Snappy: 50 << 10, Zstd: 100, NoCompression: 1 << 20}[compression])
		assert.ErrorIs(t, (&Writer{w}).Close(), context.Canceled)
	}
}
