package read_test

import (
	"bytes"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// loadAndRead fills a store with tables, and reads all of them into its cache.
func loadAndRead(t *testing.T, db *siftdb.DB, keys int) {
	harness.Load(t, db, harness.Ascending(keys), 100)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	for i := range keys {
		harness.RequireValue(t, db, string(harness.Key(i)), string(harness.Value(i, 100)))
	}
}

func TestASlowLookupKeepsItsFilesAndDelaysOnlyTheirRemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, cache := vfs.NewMem(), siftdb.NewCache(256<<10)
		db := harness.Open(t, siftdb.Options{FS: disk, Cache: cache})
		large := harness.Value(0, 10_000) // so the lookup needs a second file after the one that it waits for
		require.NoError(t, db.Put(harness.Key(0), large))
		require.NoError(t, db.Put(harness.Key(1), large))
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		harness.Settle(t, db)
		values := harness.Named(t, disk, harness.Dir, ".values")
		require.Len(t, values, 1)
		harness.RequireValue(t, db, string(harness.Key(1)), string(large)) // loads the filter and the index, which takes a lock

		var paused atomic.Bool
		resume := make(chan struct{})
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".table") && paused.CompareAndSwap(false, true) {
				<-resume
			}
			return nil
		})
		lookup := harness.Start(func() error {
			got, err := db.Get(harness.Key(0))
			assert.True(t, bytes.Equal(large, got))
			return err
		})
		synctest.Wait()
		require.True(t, paused.Load())

		require.NoError(t, db.Put(harness.Key(2), nil))
		require.NoError(t, db.Flush())
		require.NoError(t, db.DeleteAll())
		var compacted atomic.Bool
		compaction := harness.Start(func() error {
			defer compacted.Store(true)
			return db.Compact(t.Context(), siftdb.Range{})
		})
		synctest.Wait()
		assert.False(t, compacted.Load())
		assert.Equal(t, values, harness.Named(t, disk, harness.Dir, ".values"))
		harness.Put(t, db, "other", "writes and reads go on")
		harness.RequireValue(t, db, "other", "writes and reads go on")
		harness.RequireAbsent(t, db, string(harness.Key(0)))

		neighbour := harness.Open(t, siftdb.Options{FS: vfs.NewMem(), Cache: cache, Durability: siftdb.Buffered})
		loadAndRead(t, neighbour, 5000)
		assert.Greater(t, neighbour.Stats().CacheHits, uint64(4000), "the cache goes on replacing blocks")
		require.NoError(t, neighbour.Close())

		close(resume)
		require.NoError(t, lookup())
		require.NoError(t, compaction())
		assert.Empty(t, harness.Named(t, disk, harness.Dir, ".values"))
		assert.Zero(t, db.Stats().Memory.Cache)
	})
}

func TestAScanWhoseFunctionUsesTheStoreDelaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := harness.Open(t, siftdb.Options{MemtableSize: 16 << 10, Durability: siftdb.Buffered})
		harness.Put(t, db, "first", "value")
		require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
			loadAndRead(t, db, 2000)
			assert.Less(t, db.Stats().Memory.Memtables, uint64(3*16<<10), "only the scan's own memtable is kept")
			assert.Equal(t, "first value", string(key)+" "+string(value))
			return nil
		}))
	})
}

func TestAnIteratorThatIsNeverClosedLeavesNothingInTheCache(t *testing.T) {
	cache := siftdb.NewCache(1 << 20)
	db, other := harness.Open(t, siftdb.Options{Cache: cache, Durability: siftdb.Buffered}), harness.Open(t, siftdb.Options{Cache: cache})
	loadAndRead(t, db, 1000)
	it := db.NewIterator(siftdb.Range{})
	require.True(t, it.First())
	value := it.Value()
	require.NoError(t, db.DeleteAll())
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	require.NotZero(t, other.Stats().Memory.Cache)
	require.NoError(t, db.Close())
	assert.Equal(t, harness.Value(0, 100), value, "the iterator has not moved")
	runtime.KeepAlive(it)
	assert.Eventually(t, func() bool {
		runtime.GC()
		return other.Stats().Memory.Cache == 0
	}, time.Minute, time.Millisecond)
}
