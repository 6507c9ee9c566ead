package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestADamagedValueEndsNoWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs})
		load(t, db, ascending(10), 5000)
		require.NoError(t, errors.Join(db.Flush(), db.Close()))
		flipBitOf(t, fs, value(3, 5000))

		db = open(t, siftdb.Options{FS: fs})
		var delivered []<-chan string
		for _, watched := range []*siftdb.DB{db, follow(t, fs)} {
			_, err := watched.Get(key(3))
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
			delivered = append(delivered, watchKeys(t, watched, watched.Position()))
		}
		put(t, db, "a", "1")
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
	db := open(t, opts)
	load(t, db, ascending(count), size)
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	path := named(t, opts.FS, dir, ".table")[0]
	table := filesOf(t, opts.FS, dir)[path]
	replaceFile(t, opts.FS, path, table[:len(table)/2])

	db = open(t, opts)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	requireValue(t, db, string(key(0)), string(value(0, size)))
	require.NoError(t, db.DeleteRange(namedRange(t, db.Err())))
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Err(), db.Verify(t.Context())))
}
