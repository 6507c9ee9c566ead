package integrity_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestADamagedValueEndsNoWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: fs})
		harness.Load(t, db, harness.Ascending(10), 5000)
		require.NoError(t, errors.Join(db.Flush(), db.Close()))
		flipBitOf(t, fs, harness.Value(3, 5000))

		db = harness.Open(t, siftdb.Options{FS: fs})
		var delivered []<-chan string
		for _, watched := range []*siftdb.DB{db, harness.Follow(t, fs)} {
			_, err := watched.Get(harness.Key(3))
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
			delivered = append(delivered, harness.WatchKeys(t, watched, watched.Position()))
		}
		harness.Put(t, db, "a", "1")
		time.Sleep(time.Second)
		for _, keys := range delivered {
			require.Len(t, keys, 1)
		}
	})
}

// Such a table cannot say how much of each value file it refers to.
func TestCompactionGoesOnOverATableOfLargeValuesThatIsCutShort(t *testing.T) {
	const count, size = 1000, 100
	opts := siftdb.Options{FS: vfs.NewMem(), LargeValueSize: size, Compression: siftdb.NoCompression}
	db := harness.Open(t, opts)
	harness.Load(t, db, harness.Ascending(count), size)
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	path := harness.Named(t, opts.FS, harness.Dir, ".table")[0]
	table := harness.FilesOf(t, opts.FS, harness.Dir)[path]
	harness.ReplaceFile(t, opts.FS, path, table[:len(table)/2])

	db = harness.Open(t, opts)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	harness.RequireValue(t, db, string(harness.Key(0)), string(harness.Value(0, size)))
	require.NoError(t, db.DeleteRange(namedRange(t, db.Err())))
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Err(), db.Verify(t.Context())))
}
