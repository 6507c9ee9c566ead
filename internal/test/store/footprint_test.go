package store

import (
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestAStoreOfOneKeyTakesLittleMemoryAndDisk(t *testing.T) {
	const stores = 20
	folder, before := t.TempDir(), heapInUse()
	for i := range stores {
		db := openAt(t, filepath.Join(folder, fmt.Sprint(i)), siftdb.Options{})
		put(t, db, "k", "v")
		require.NoError(t, db.Flush())
		requireValue(t, db, "k", "v")
		assert.LessOrEqual(t, db.Stats().Memory.Cache, uint64(64<<10))
		assert.Less(t, db.Stats().DiskBytes, uint64(4<<10))
	}
	assert.Less(t, (heapInUse()-before)/stores, int64(200<<10))
}

func TestANewStoreSyncsEachFolderAboveItOnce(t *testing.T) {
	disk, syncs := vfs.NewMem(), map[string]int{}
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSyncDir && call.Path == "a" {
			syncs[call.Path]++
		}
		return nil
	})
	openAt(t, "a/b/c", siftdb.Options{FS: disk})
	require.Equal(t, 1, syncs["a"])
}

func TestAnIdleStoreKeepsLittleMoreThanItsStatsReport(t *testing.T) {
	for _, compression := range []siftdb.Compression{siftdb.Snappy, siftdb.Zstd} {
		synctest.Test(t, func(t *testing.T) {
			path := t.TempDir()
			use := func(db *siftdb.DB, keys int) {
				load(t, db, shuffled(keys), 100)
				require.NoError(t, db.Put(key(0), make([]byte, 5<<20)))
				settle(t, db)
				require.Len(t, scanKeys(t, db, siftdb.Range{}), keys)
				for i := range 16 { // a burst through the log's buffer
					require.NoError(t, db.Put(key(1), value(i, 25<<10)))
				}
				time.Sleep(time.Minute)
				synctest.Wait()
			}
			// The cache is off, since it is in the heap only on some systems.
			opts := siftdb.Options{MemtableSize: 1 << 20, Durability: siftdb.Buffered, Compression: compression, CacheSize: -1}
			use(openAt(t, t.TempDir(), opts), 100) // the decompressor allocates its tables once for the process
			before := heapInUse()
			db := openAt(t, path, opts)
			use(db, 50_000)
			m := db.Stats().Memory
			assert.Less(t, heapInUse()-before-int64(m.Memtables+m.Filters+m.Indexes), int64(200<<10))
		})
	}
}
