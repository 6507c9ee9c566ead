package store

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/vfs"
)

func TestSpaceReturnsWithoutACall(t *testing.T) {
	const keys, size = 10_000, 200
	removals := map[string]func(*siftdb.Batch) error{
		"deletes": func(b *siftdb.Batch) error {
			for _, i := range shuffled(keys)[keys/10:] {
				_ = b.Delete(key(i))
			}
			return nil
		},
		"a range": func(b *siftdb.Batch) error { return b.DeleteRange(siftdb.Range{Start: key(keys / 10)}) },
		"many ranges": func(b *siftdb.Batch) error {
			for i := 0; i < keys; i += 10 {
				_ = b.DeleteRange(siftdb.Range{Start: key(i + 1), End: key(i + 10)})
			}
			return nil
		},
		"expiry": func(b *siftdb.Batch) error {
			for _, i := range shuffled(keys)[keys/10:] {
				_ = b.PutTTL(key(i), value(i, size), time.Second+time.Duration(i)*time.Millisecond)
			}
			return nil
		},
	}
	for name, remove := range removals {
		for shape, memtable := range map[string]int64{"deep": 32 << 10, "shallow": 0} {
			t.Run(name+" in a "+shape+" tree", func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					fs := vfs.NewMem()
					db := open(t, siftdb.Options{FS: fs, MemtableSize: memtable})
					load(t, db, shuffled(keys), size)
					full := folderBytes(t, fs)
					var b siftdb.Batch
					require.NoError(t, remove(&b))
					require.NoError(t, db.Write(&b))
					idle(20 * time.Second)
					require.Less(t, folderBytes(t, fs), full*13/100)
					require.Len(t, scanKeys(t, db, siftdb.Range{}), keys/10)
					require.InEpsilon(t, keys/10, db.Stats().Keys, 0.3)
				})
			})
		}
	}
}

func TestSpaceReturnsWhenTheSnapshotCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 32 << 10})
		load(t, db, shuffled(3000), 200)
		snapshot := db.Snapshot()
		require.NoError(t, db.DeleteAll())
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		done := db.Stats().Compactions
		idle(10 * time.Second)
		require.Equal(t, done, db.Stats().Compactions, "no compaction runs while it could free nothing")
		require.Len(t, scanKeys(t, snapshot, siftdb.Range{}), 3000)
		require.Empty(t, scanKeys(t, db, siftdb.Range{}))

		require.NoError(t, snapshot.Close())
		idle(5 * time.Second)
		require.Empty(t, db.Stats().Levels)
		require.Less(t, folderBytes(t, fs)-mark.FileBytes, uint64(200))
	})
}

func TestAnIteratorKeepsItsFilesUntilItCloses(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, MemtableSize: 32 << 10, MaxOpenFiles: 1})
	load(t, db, shuffled(3000), 200)
	it, count := db.NewIterator(siftdb.Range{}), 0
	require.NoError(t, db.DeleteAll())
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	for range it.All() {
		count++
	}
	require.NoError(t, it.Close())
	require.Equal(t, 3000, count)
	require.NoError(t, db.Close())
	require.Less(t, folderBytes(t, fs), uint64(200))
}

func TestCoveredTablesAreDroppedUnread(t *testing.T) {
	mem := vfs.NewMem()
	db := open(t, siftdb.Options{FS: mem, MemtableSize: 16 << 10})
	load(t, db, shuffled(3000), 200)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	require.NoError(t, db.Close())

	fs := &countingFS{FS: mem}
	db = open(t, siftdb.Options{FS: fs, MemtableSize: 16 << 10})
	require.NoError(t, db.DeleteAll())
	settle(t, db)
	require.Empty(t, db.Stats().Levels)
	require.Equal(t, 1, fs.Most(), "only the tombstone's own table was opened")
}

func TestScansDoNotReadThroughDeletedKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{MemtableSize: 256 << 10, CacheSize: -1})
		load(t, db, shuffled(50_000), 20)
		readsToFind := func(want int) uint64 {
			before := db.Stats().BlockReads
			it := db.NewIterator(siftdb.Range{})
			require.True(t, it.First())
			require.Equal(t, key(want), it.Key())
			require.NoError(t, it.Close())
			return db.Stats().BlockReads - before
		}
		for i := range 3000 { // too few to be compacted for their space
			require.NoError(t, db.Delete(key(i)))
		}
		require.Greater(t, readsToFind(3000), uint64(20))
		require.Less(t, readsToFind(3000), uint64(6))

		require.NoError(t, db.DeleteRange(siftdb.Range{End: key(40_000)}))
		require.Less(t, readsToFind(40_000), uint64(12))
	})
}

func TestExpiryNeverUncoversAnOlderValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		put(t, db, "k", "old")
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		require.NoError(t, db.PutTTL([]byte("k"), []byte("new"), time.Minute))
		expiry, err := db.Expiry([]byte("k"))
		require.NoError(t, err)
		require.Equal(t, time.Minute, time.Until(expiry))
		early := db.Snapshot()

		idle(time.Minute - time.Millisecond)
		requireValue(t, db, "k", "new")
		idle(time.Millisecond)
		requireAbsent(t, db, "k")
		require.NoError(t, db.Flush())
		requireAbsent(t, db, "k")
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		requireAbsent(t, db, "k")
		requireValue(t, early, "k", "new")
	})
}

func TestAThousandOpensLeaveAFewFiles(t *testing.T) {
	fs := vfs.NewMem()
	for i := range 1000 {
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 64 << 10})
		require.NoError(t, db.Put(key(i), value(i, 100)))
		require.NoError(t, db.Close())
	}
	names, err := fs.List(dir)
	require.NoError(t, err)
	require.LessOrEqual(t, len(names), 5)
	require.Len(t, scanKeys(t, open(t, siftdb.Options{FS: fs}), siftdb.Range{}), 1000)
}

func TestSpaceReturnsFromAFewLargeValues(t *testing.T) {
	for name, remove := range map[string]func(*siftdb.DB, []byte) error{
		"deleted":     (*siftdb.DB).Delete,
		"overwritten": func(db *siftdb.DB, key []byte) error { return db.Put(key, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			db := open(t, siftdb.Options{FS: fs, MemtableSize: 1 << 20})
			load(t, db, shuffled(10_000), 10)
			for i := 0; i < 10_000; i += 200 {
				require.NoError(t, db.Put(key(i), value(i, 100<<10)))
			}
			require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
			full := folderBytes(t, fs)
			for i := 0; i < 10_000; i += 200 {
				require.NoError(t, remove(db, key(i)))
			}
			require.NoError(t, db.Settle(t.Context()))
			require.Less(t, folderBytes(t, fs), full/10)
		})
	}
}

func TestATrickleOfGarbageRewritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		load(t, db, shuffled(100_000), 100)
		before := db.Stats()
		for n, i := range shuffled(100_000)[:5000] {
			require.NoError(t, db.Delete(key(i)))
			require.NoError(t, db.PutTTL(absent(i), nil, time.Hour))
			if n%1000 == 0 {
				idle(2 * time.Second)
			}
		}
		require.Equal(t, before.Flushes+before.Compactions, db.Stats().Flushes+db.Stats().Compactions)
	})
}

func TestTheKeyEstimateKnowsOfRangeDeletions(t *testing.T) {
	db := open(t, siftdb.Options{})
	load(t, db, ascending(100), 1)
	put(t, db, "in", "memory")
	require.NoError(t, db.DeleteAll())
	put(t, db, "after", "")
	require.EqualValues(t, 1, db.Stats().Keys)
}

// snapshotEachVersion sets one key to the values 0 to count-1, and takes a snapshot
// of each. Between them it writes values that no snapshot sees.
func snapshotEachVersion(t testing.TB, db *siftdb.DB, count int) (snapshots []*siftdb.Snapshot) {
	for i := range count {
		put(t, db, "hot", "unseen")
		put(t, db, "hot", strconv.Itoa(i))
		snapshots = append(snapshots, db.Snapshot())
	}
	return snapshots
}

func TestCompactionKeepsJustTheVersionsThatSnapshotsSee(t *testing.T) {
	db := open(t, siftdb.Options{MemtableSize: 16 << 10, Compression: siftdb.NoCompression})
	snapshots := snapshotEachVersion(t, db, 2000)
	for _, keepEvery := range []int{1, 10} {
		for i, s := range snapshots {
			if i%keepEvery != 0 {
				require.NoError(t, s.Close())
			}
		}
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		require.NoError(t, db.Verify(t.Context()))
		for i := 0; i < len(snapshots); i += keepEvery {
			requireValue(t, snapshots[i], "hot", strconv.Itoa(i))
		}
		requireValue(t, db, "hot", "1999")
		const versionBytes, tableBytes = 8, 400
		levels := db.Stats().Levels
		require.Len(t, levels, 1)
		require.Less(t, levels[0].Bytes, uint64(versionBytes*len(snapshots)/keepEvery+tableBytes))
	}
}
