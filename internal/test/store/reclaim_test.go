package store

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/vfs"
)

// removals are the ways in which the values of some keys become garbage. The keys are
// those from first to last that have the parity of first.
var removals = map[string]func(db *siftdb.DB, first, last int) error{
	"deleted":     eachKey(func(b *siftdb.Batch, i int) error { return b.Delete(key(i)) }),
	"overwritten": eachKey(func(b *siftdb.Batch, i int) error { return b.Put(key(i), nil) }),
	"expired":     eachKey(func(b *siftdb.Batch, i int) error { return b.PutTTL(key(i), value(i, 300), time.Second) }),
	"in deleted ranges": eachKey(func(b *siftdb.Batch, i int) error {
		return b.DeleteRange(siftdb.Range{Start: key(i), End: absent(i)})
	}),
}

func eachKey(write func(b *siftdb.Batch, i int) error) func(db *siftdb.DB, first, last int) error {
	return func(db *siftdb.DB, first, last int) error {
		var b siftdb.Batch
		for i := first; i <= last; i += 2 {
			if err := write(&b, i); err != nil {
				return err
			}
		}
		return db.Write(&b)
	}
}

func everyOther(first, last int) (order []int) {
	for _, i := range shuffled(last + 1) {
		if i >= first && i%2 == first%2 {
			order = append(order, i)
		}
	}
	return order
}

// inEachRemoval runs test for each of the removals, with a store on a fake clock.
func inEachRemoval(t *testing.T, test func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int))) {
	for _, name := range slices.Sorted(maps.Keys(removals)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := vfs.NewMem()
				db := open(t, siftdb.Options{FS: fs, MemtableSize: smallMemtable})
				test(t, db, fs, func(first, last int) { require.NoError(t, removals[name](db, first, last)) })
			})
		})
	}
}

func TestASnapshotDoesNotPinWhatWasWrittenAfterIt(t *testing.T) {
	inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
		load(t, db, everyOther(0, 4000), 300)
		before, snapshot := folderBytes(t, fs), db.Snapshot()
		load(t, db, everyOther(1, 4000), 1000)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{})) // every table now mixes both
		remove(1, 4000)
		idle(10 * time.Second)
		require.Less(t, folderBytes(t, fs), before*12/10)
		require.Len(t, scanKeys(t, snapshot, siftdb.Range{}), 2001)
	})
}

func TestPinnedGarbageIsLeftAloneUntilItsLastSnapshotCloses(t *testing.T) {
	inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
		unrelated := db.Snapshot()
		load(t, db, everyOther(0, 8000), 1000)
		full := folderBytes(t, fs)
		var snapshots []*siftdb.Snapshot
		for range 20 {
			require.NoError(t, db.Delete([]byte("other"))) // so that the snapshots differ
			snapshots = append(snapshots, db.Snapshot())
		}
		remove(0, 8000)
		idle(10 * time.Second)
		for _, s := range snapshots[1:] {
			require.Zero(t, bytesWrittenBy(db, func() { require.NoError(t, s.Close()) }))
		}
		require.Len(t, scanKeys(t, snapshots[0], siftdb.Range{}), len(everyOther(0, 8000)))
		require.NoError(t, snapshots[0].Close())
		idle(10 * time.Second)
		require.Less(t, folderBytes(t, fs), full/10)
		require.Empty(t, scanKeys(t, unrelated, siftdb.Range{}))
	})
}

func TestDeletionsUnderASnapshotRewriteNothing(t *testing.T) {
	inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
		load(t, db, everyOther(0, 8000), 4000)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		put(t, db, "unflushed", "")
		db.Snapshot()
		require.Less(t, bytesWrittenBy(db, func() { remove(0, 4000) }), folderBytes(t, fs)/8)
	})
}

func TestSpaceReturnsWhileWritesContinue(t *testing.T) {
	inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
		load(t, db, everyOther(0, 8000), 1000)
		full := folderBytes(t, fs)
		remove(0, 6000)
		for i := range 400 {
			require.NoError(t, db.Put(absent(8000+i), nil))
			idle(50 * time.Millisecond)
		}
		require.Less(t, folderBytes(t, fs), full*4/10)
	})
}

func TestAnIdleStoreReturnsTheSpaceOfOverwrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs})
		load(t, db, shuffled(2000), 500)
		once := folderBytes(t, fs)
		for round := range 5 {
			for i := range 2000 {
				require.NoError(t, db.Put(key(i), value(i, 500)))
			}
			if round < 2 {
				require.NoError(t, db.Flush())
			}
		}
		idle(10 * time.Second)
		require.Less(t, folderBytes(t, fs), once*11/10)
	})
}

func TestALargeValueAmongManySmallOnesIsNotMissed(t *testing.T) {
	const large = 2000
	for name, remove := range map[string]func(b *siftdb.Batch, i int) error{
		"deleted":     func(b *siftdb.Batch, i int) error { return b.Delete(key(i)) },
		"overwritten": func(b *siftdb.Batch, i int) error { return b.Put(key(i), nil) },
		"at the end of a range": func(b *siftdb.Batch, i int) error {
			return b.DeleteRange(siftdb.Range{Start: key(i - 1), End: absent(i)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			db := open(t, siftdb.Options{FS: fs})
			load(t, db, ascending(4000), 20)
			require.NoError(t, db.Put(key(large), value(0, 3<<20)))
			require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
			requireValue(t, db, string(key(large)), string(value(0, 3<<20)))
			var b siftdb.Batch
			for i := 5; i < 4000; i += 5 {
				require.NoError(t, remove(&b, i))
			}
			require.NoError(t, errors.Join(db.Write(&b), db.Settle(t.Context())))
			require.Less(t, folderBytes(t, fs), uint64(300_000))
		})
	}
}

// These values share their blocks with the small ones, so no index shows them. They are a fiftieth of the keys, and most of the bytes.
func TestSpaceReturnsFromTheLongerValuesOfAStore(t *testing.T) {
	const count = 20_000
	for layout, isLong := range map[string]func(i int) bool{
		"scattered": func(i int) bool { return i%50 == 0 },
		"clustered": func(i int) bool { return i%2000 < 40 },
	} {
		for name, remove := range removals {
			t.Run(layout+" and "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					fs := vfs.NewMem()
					db := open(t, siftdb.Options{FS: fs})
					long := slices.DeleteFunc(ascending(count), func(i int) bool { return !isLong(i) })
					load(t, db, ascending(count), 8)
					load(t, db, long, 1500)
					require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
					idle(10 * time.Second)
					full := folderBytes(t, fs)
					for _, i := range long {
						require.NoError(t, remove(db, i, i))
					}
					idle(10 * time.Second)
					require.Less(t, folderBytes(t, fs), full*55/100)
				})
			})
		}
	}
}

func TestSpaceReturnsWithoutFilters(t *testing.T) {
	for name, remove := range removals {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := vfs.NewMem()
				db := open(t, siftdb.Options{FS: fs, Filter: &siftdb.FilterOptions{Disabled: true}})
				load(t, db, everyOther(0, 400), 10_000)
				full := folderBytes(t, fs)
				require.NoError(t, remove(db, 0, 400))
				idle(10 * time.Second)
				require.Less(t, folderBytes(t, fs), full/20)
			})
		})
	}
}

func TestASnapshotDoesNotPinWhatHadExpiredBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs})
		require.NoError(t, removals["expired"](db, 0, 2000))
		early := db.Snapshot()
		put(t, db, "other", "")
		idle(2 * time.Second)
		db.Snapshot()
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		require.Len(t, scanKeys(t, early, siftdb.Range{}), 1001)
		require.NoError(t, early.Close())
		idle(5 * time.Second)
		require.Less(t, folderBytes(t, fs)-mark.FileBytes, uint64(1000))
	})
}

func TestSpaceReturnsInAStoreThatIsOpenOnlyForAMoment(t *testing.T) {
	for name, remove := range removals {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := vfs.NewMem()
				var mostWritten uint64
				session := func(work func(*siftdb.DB)) {
					db := open(t, siftdb.Options{FS: fs, MemtableSize: smallMemtable})
					work(db)
					synctest.Wait() // or a job that ends in the background would count as the work of Close
					before := db.Stats().BytesWritten
					require.NoError(t, db.Close())
					mostWritten = max(mostWritten, db.Stats().BytesWritten-before)
					time.Sleep(time.Minute)
				}
				session(func(db *siftdb.DB) { load(t, db, everyOther(0, 8000), 1000) })
				full := folderBytes(t, fs)
				for i := 0; i < 6400; i += 200 {
					session(func(db *siftdb.DB) { require.NoError(t, remove(db, i, i+198)) })
				}
				for range 10 {
					session(func(db *siftdb.DB) { put(t, db, "other", "") })
				}
				require.Less(t, folderBytes(t, fs), full*28/100, "a fifth of the values is live")
				require.Less(t, mostWritten, uint64(10*smallMemtable))
			})
		})
	}
}

func TestShortOpensWorkThroughDeletionsAllOverTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		options := siftdb.Options{FS: fs, MemtableSize: smallMemtable}
		db := open(t, options)
		load(t, db, shuffled(6000), 1000)
		full := folderBytes(t, fs)
		require.NoError(t, removals["deleted"](db, 0, 6000))
		for range 30 {
			synctest.Wait() // or a job that ends in the background would count as the work of Close
			before := db.Stats().BytesWritten
			require.NoError(t, db.Close())
			require.Less(t, db.Stats().BytesWritten-before, full/8)
			db = open(t, options)
		}
		require.Less(t, folderBytes(t, fs), full*55/100)
		require.Len(t, scanKeys(t, db, siftdb.Range{}), 3000)
	})
}
