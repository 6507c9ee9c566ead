package store

import (
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// These tests run on a fake clock, which advances only while a writer is stalled.

// The numbers of tables in level 0 at which writers slow down, and stop.
const slowdownTables, stopTables = 16, 32

// openWithoutCompaction returns a store whose tables cannot be read. Flushes
// succeed and compactions fail, so each flush adds a table to level 0.
func openWithoutCompaction(t *testing.T) (*siftdb.DB, *vfs.Mem) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, MemtableSize: 4 << 20, Durability: siftdb.Written})
	fs.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRead {
			return syscall.EIO
		}
		return nil
	})
	return db, fs
}

// timeWrites has the writers put 2 MiB between them, and returns how long that takes.
func timeWrites(t *testing.T, db *siftdb.DB, writers int) time.Duration {
	start, data := time.Now(), make([]byte, 32<<10)
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range 64 / writers {
				assert.NoError(t, db.Put([]byte("k"), data))
			}
		})
	}
	group.Wait()
	return time.Since(start)
}

func TestWritersSlowDownAsLevel0GrowsAndStopOnlyWhenItIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, fs := openWithoutCompaction(t)
		var previous, total time.Duration
		for tables := range stopTables {
			if tables < slowdownTables-1 || tables > slowdownTables && tables%4 != 0 {
				put(t, db, "k", "")
			} else if took := timeWrites(t, db, 1); tables < slowdownTables {
				require.Zero(t, took)
			} else {
				require.Greater(t, took, 2*previous, "with %d tables", tables)
				previous, total = took, total+took
			}
			require.NoError(t, db.Flush())
			require.Equal(t, tables+1, db.Stats().Levels[0].Tables)
			require.Equal(t, total, db.Stats().Stalled)
		}

		put(t, db, "k", "")
		require.ErrorIs(t, db.Put([]byte("k"), make([]byte, 4<<20)), syscall.EIO, "a write that needs a new memtable needs the compaction")
		fs.Intercept(nil)
		settle(t, db)
		require.Zero(t, timeWrites(t, db, 1))
	})
}

func TestConcurrentWritersAreSlowedToTheSameTotalRateAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := openWithoutCompaction(t)
		for range stopTables - 4 {
			put(t, db, "k", "")
			require.NoError(t, db.Flush())
		}
		alone := timeWrites(t, db, 1)
		require.NoError(t, db.Flush())
		require.Positive(t, alone)
		require.GreaterOrEqual(t, timeWrites(t, db, 8), alone*9/10)
	})
}

func TestSlowFlushesDelayManyWritesALittleAndNoneForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flushTime = time.Second
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 64 << 10})
		fs.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") {
				time.Sleep(flushTime)
			}
			return nil
		})
		put(t, db, "first", "flush") // from which the store learns how long one takes
		require.NoError(t, db.Flush())

		start := time.Now()
		for i := range 500 { // about eight memtables
			before := time.Now()
			require.NoError(t, db.Put(key(i), value(i, 1000)))
			require.Less(t, time.Since(before), flushTime/10, "write %d", i)
			if i == 100 {
				require.Zero(t, time.Since(start), "one memtable that waits for its flush is no backlog")
			}
		}
		require.InDelta(t, 6*flushTime, time.Since(start), float64(flushTime), "all but two memtables wait for a flush")
		require.Equal(t, time.Since(start), db.Stats().Stalled)
	})
}
