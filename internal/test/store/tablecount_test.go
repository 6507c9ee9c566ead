package store

import (
	"bytes"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

// As docs/architecture.md says, tables grow with a store of small memtables once its
// last level holds fewestTables, and that level never has more than lastLevelBound.
const fewestTables, lastLevelBound = 64, 2*fewestTables + 8

func lastLevelTables(db *siftdb.DB) int {
	levels := db.Stats().Levels
	return levels[len(levels)-1].Tables
}

func TestCompactionKeepsTinyTablesToTheDocumentedNumber(t *testing.T) {
	db := open(t, siftdb.Options{MemtableSize: 1 << 10})
	var b siftdb.Batch
	for i := range 40_000 { // 2,000 memtables' worth
		require.NoError(t, b.Put(key(i), value(i, 40)))
	}
	require.NoError(t, db.Write(&b))
	settle(t, db)
	require.Equal(t, 1, lastLevelTables(db), "the batch was flushed and moved as one table")
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	require.LessOrEqual(t, lastLevelTables(db), fewestTables)
	require.Greater(t, lastLevelTables(db), fewestTables*3/4)
}

func TestTablesDoNotPileUpInAnyKeyOrder(t *testing.T) {
	testsize.SkipUnlessFull(t)
	for name, order := range keyOrders(8000) {
		t.Run(name, func(t *testing.T) {
			db := open(t, siftdb.Options{MemtableSize: 1 << 10, Durability: siftdb.Buffered})
			load(t, db, order, 40) // 400 flushes
			require.LessOrEqual(t, lastLevelTables(db), lastLevelBound)
			require.LessOrEqual(t, tableCount(db.Stats()), 3*fewestTables)
		})
	}
}

func TestTheManifestStaysASmallShareOfWhatIsWritten(t *testing.T) {
	testsize.SkipUnlessFull(t)
	for name, c := range map[string]struct {
		prefix   string
		value    []byte
		memtable int64
		keys     int
	}{
		"values that compress well": {value: bytes.Repeat(value(0, 50), 20), memtable: 128 << 10, keys: 60_000},
		"values that do not":        {value: value(0, 1000), memtable: 128 << 10, keys: 30_000},
		"long keys":                 {prefix: strings.Repeat("path/", 40), value: value(0, 800), memtable: 512 << 10, keys: 40_000},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			db := open(t, siftdb.Options{FS: fs, MemtableSize: c.memtable, Durability: siftdb.Buffered})
			var manifestBytes atomic.Int64
			fs.Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpRename {
					if info, err := fs.Stat(filepath.Join(dir, "MANIFEST")); err == nil {
						manifestBytes.Add(info.Size())
					}
				}
				return nil
			})
			for i := range c.keys {
				require.NoError(t, db.Put(append([]byte(c.prefix), key(i)...), c.value))
			}
			settle(t, db)
			stats := db.Stats()

			require.LessOrEqual(t, lastLevelTables(db), lastLevelBound)
			require.Positive(t, manifestBytes.Load())
			require.Less(t, float64(manifestBytes.Load()), 0.15*float64(stats.BytesWritten))
		})
	}
}
