package memory_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// storeOf returns the disk of a store that has many small tables, and range deletions in its log.
func storeOf(t *testing.T, keys int) vfs.FS {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered, MemtableSize: 16 << 10, Compression: siftdb.NoCompression})
	harness.Load(t, db, harness.Ascending(keys), 500)
	harness.Settle(t, db)
	for i := range keys / 100 {
		require.NoError(t, db.DeleteRange(siftdb.Prefix(harness.Absent(i))))
	}
	require.NoError(t, db.Close())
	return disk
}

// measure reads a store. It returns how much of the heap that then holds, and what its Stats say.
func measure(t *testing.T, o siftdb.Options, keys int) (held, counted int64) {
	// The cache is off, since it would hide an error in the smaller parts.
	o.FS, o.MemoryLimit, o.CacheSize = storeOf(t, keys), 16<<20, -1
	before := harness.HeapInUse()
	db := harness.Open(t, o)
	for i := 0; i < keys; i += 5 {
		_, err := db.Get(harness.Key(i))
		require.NoError(t, err)
	}
	m := db.Stats().Memory
	held = harness.HeapInUse() - before
	require.NoError(t, db.Close())
	return held, int64(m.Memtables + m.Filters + m.Indexes + m.Work)
}

func TestStatsCountsWhatAStoreHoldsWithinATenth(t *testing.T) {
	memory.KeepOnHeap(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // each new thread would take some of the heap
	for _, o := range []siftdb.Options{{ReadOnly: true}, {Follow: true}} {
		empty, _ := measure(t, o, 0) // some kilobytes, which are not counted
		held, counted := measure(t, o, 4000)
		require.InEpsilon(t, held-empty, counted, 0.1)
	}
}
