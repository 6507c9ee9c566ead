package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// dataMark starts each value of these tests, so that a read of data can be told from any other.
const dataMark = "\xf0data\xf1mark\xf2"

func marked(i, size int) []byte { return append([]byte(dataMark), value(i, size)...)[:size] }

// An observedFS notes what a store does with its files.
type observedFS struct {
	vfs.FS
	dataReads, tableReads, bytesWritten, logSyncs atomic.Uint64
}

type observedFile struct {
	vfs.File
	fs   *observedFS
	path string
}

func (o *observedFS) observe(path string, open func(string) (vfs.File, error)) (vfs.File, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	return observedFile{f, o, path}, nil
}

func (o *observedFS) Open(path string) (vfs.File, error)      { return o.observe(path, o.FS.Open) }
func (o *observedFS) OpenWrite(path string) (vfs.File, error) { return o.observe(path, o.FS.OpenWrite) }
func (o *observedFS) Create(path string) (vfs.File, error)    { return o.observe(path, o.FS.Create) }

func (f observedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if bytes.Contains(p[:n], []byte(dataMark)) {
		f.fs.dataReads.Add(1)
	}
	if strings.HasSuffix(f.path, ".table") {
		f.fs.tableReads.Add(1)
	}
	return n, err
}

func (f observedFile) WriteAt(p []byte, offset int64) (int, error) {
	f.fs.bytesWritten.Add(uint64(len(p)))
	return f.File.WriteAt(p, offset)
}

func (f observedFile) Sync() error {
	if strings.HasSuffix(f.path, ".wal") {
		f.fs.logSyncs.Add(1)
	}
	return f.File.Sync()
}

func (f observedFile) SyncData() error { return f.Sync() }

// requireEstimate checks that r is estimated to hold about these keys.
func requireEstimate(t *testing.T, db *siftdb.DB, r siftdb.Range, keys int) siftdb.Estimate {
	t.Helper()
	e, err := db.Estimate(r)
	require.NoError(t, err)
	require.InEpsilon(t, keys, e.Keys, 0.15, "%q", r)
	return e
}

// requireTotal checks that Stats and Estimate agree on about these keys.
func requireTotal(t *testing.T, db *siftdb.DB, keys int) {
	t.Helper()
	require.Equal(t, requireEstimate(t, db, siftdb.Range{}, keys).Keys, db.Stats().Keys)
}

func TestEstimatesReadNoDataAndCloseOpensNoTableForThem(t *testing.T) {
	disk := &observedFS{FS: vfs.NewMem()}
	opts := siftdb.Options{FS: disk, Durability: siftdb.Buffered}
	db := open(t, opts)
	for i := range 3000 {
		require.NoError(t, db.PutTTL(key(i), marked(i, 100+i/2990*5000), time.Hour))
	}
	settle(t, db)
	require.NoError(t, errors.Join(db.Delete(key(5)), db.DeleteRange(siftdb.Range{Start: key(100), End: key(1100)}), db.Close()))

	opts.ReadOnly = true
	disk.tableReads.Store(0)
	require.NoError(t, open(t, opts).Close())
	require.Zero(t, disk.tableReads.Load())

	db = open(t, opts)
	disk.dataReads.Store(0)
	requireTotal(t, db, 2000)
	requireEstimate(t, db, siftdb.Range{Start: key(600), End: key(2995)}, 1895)
	require.Zero(t, disk.dataReads.Load())
	requireValue(t, db, string(key(0)), string(marked(0, 100)))
	require.NotZero(t, disk.dataReads.Load(), "the test notices a read of data")
}

func TestDeletingAbsentKeysLeavesTheEstimateAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		load(t, db, ascending(1000), 100)
		for i := range 2000 {
			require.NoError(t, db.Delete(absent(i)))
		}
		requireTotal(t, db, 1000)
		tx := db.Begin() // keeps the flush from dropping the tombstones
		defer tx.Discard()
		for i := range 2000 {
			require.NoError(t, db.Delete(absent(i)))
		}
		require.NoError(t, db.Flush())
		requireTotal(t, db, 1000)
		requireEstimate(t, db, siftdb.Range{End: key(500)}, 500)
	})
}

func TestEstimateKnowsWhereInATableTheExpiredKeysAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		for i := range 50_000 {
			ttl := time.Hour
			if i < 4000 {
				ttl = time.Minute
			}
			require.NoError(t, db.PutTTL(key(i), value(i, 100), ttl))
		}
		settle(t, db)
		idle(time.Minute + time.Second)
		requireEstimate(t, db, siftdb.Range{End: key(5000)}, 1000)
		require.InEpsilon(t, 46_000, db.Stats().Keys, 0.02)
	})
}

func TestEstimateLeavesOutWhatOnlyASnapshotSees(t *testing.T) {
	db := open(t, siftdb.Options{Durability: siftdb.Buffered})
	load(t, db, ascending(10_000), 100)
	snapshot := db.Snapshot()
	defer snapshot.Close()
	for i := range 400 {
		require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(20 * i), End: key(20*i + 10)}))
	}
	for _, then := range []func() error{db.Sync, db.Flush, func() error { return db.Compact(t.Context(), siftdb.Range{}) }} {
		require.NoError(t, then())
		requireTotal(t, db, 6000)
		requireEstimate(t, db, siftdb.Range{End: key(2000)}, 1000)
	}
}

func TestTheEstimateOfOneKeyDoesNotGoThroughAllRangeDeletions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		load(t, db, ascending(1000), 100)
		snapshot := db.Snapshot()
		defer snapshot.Close()
		for i := range 20_000 {
			require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(500 + 2*i), End: key(501 + 2*i)}))
		}
		estimate := func() {
			_, err := db.Estimate(siftdb.Prefix(key(7)))
			require.NoError(t, err)
		}
		synctest.Wait() // what background work allocates would count too
		estimate()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		estimate()
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<10), "a list of them takes a megabyte")
	})
}

// Each round changes a part of one stretch of keys. The store is checked whether or not it has settled.
func TestEstimateIsCloseUnderRandomChanges(t *testing.T) {
	const count, stretch = 20_000, 4000
	for seed := range uint64(3) {
		synctest.Test(t, func(t *testing.T) {
			db, random := open(t, siftdb.Options{MemtableSize: 256 << 10, Durability: siftdb.Buffered}), rand.New(rand.NewPCG(seed, 0))
			load(t, db, shuffled(count), 100)
			changes := []func(i int) error{
				func(i int) error { return db.Put(key(i), value(i, 100)) },
				func(i int) error { return db.Put(absent(i), value(i, 20)) },
				func(i int) error { return db.Delete(key(i)) },
				func(i int) error { return db.Delete(absent(i)) },
				func(i int) error {
					return db.PutTTL(key(i), value(i, 100), time.Duration(1+random.IntN(4))*time.Second)
				},
			}
			for range 15 {
				first, change := random.IntN(count-stretch), changes[random.IntN(len(changes))]
				for range stretch / 3 {
					require.NoError(t, change(first+random.IntN(stretch)))
					synctest.Wait() // so that a seed gives the same tables each time
				}
				if random.IntN(4) == 0 {
					require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(first), End: key(first + 200)}))
				}
				idle(time.Second)
				requireTotal(t, db, len(scanKeys(t, db, siftdb.Range{})))
				for range 10 {
					from := first + random.IntN(stretch-1000)
					r := siftdb.Range{Start: key(from), End: key(from + 1000)}
					e, err := db.Estimate(r)
					require.NoError(t, err)
					require.InDelta(t, len(scanKeys(t, db, r)), e.Keys, 150, "15%% of the keys that were loaded into %q", r)
				}
			}
		})
	}
}

func TestEstimateIsCloseForRangesOfAFewBlocks(t *testing.T) {
	const count, valueSize = 60_000, 100
	for name, keyOf := range map[string]func(int) []byte{"decimal": key, "binary": func(i int) []byte { return value(i, 12) }} {
		t.Run(name, func(t *testing.T) {
			db := open(t, siftdb.Options{MemtableSize: 256 << 10, Durability: siftdb.Buffered})
			var sorted []string
			for _, i := range shuffled(count) {
				require.NoError(t, db.Put(keyOf(i), value(i, valueSize)))
				sorted = append(sorted, string(keyOf(i)))
			}
			require.NoError(t, db.Settle(t.Context()))
			slices.Sort(sorted)
			random := rand.New(rand.NewPCG(1, 1))
			for range 200 {
				keys := 300 << random.IntN(8) // a block holds about 35
				first := random.IntN(count - keys)
				e := requireEstimate(t, db, span(sorted[first], sorted[first+keys]), keys)
				require.InEpsilon(t, keys*(valueSize+18), e.Bytes, 0.15)
			}
			all := requireEstimate(t, db, siftdb.Range{}, count)
			require.InEpsilon(t, db.Stats().DiskBytes, all.Bytes, 0.15)
		})
	}
}

func TestEstimateTellsApartBucketsThatShareATable(t *testing.T) {
	db := open(t, siftdb.Options{Durability: siftdb.Buffered})
	buckets := map[string]struct{ keys, size int }{"a": {20_000, 1}, "b": {200, 10_000}, "c": {3000, 1000}, "d": {5000, 30}}
	for name, b := range buckets {
		for i := range b.keys {
			require.NoError(t, db.Bucket(name).Put(key(i), value(i, b.size)))
		}
	}
	settle(t, db)
	for name, b := range buckets {
		if e := requireEstimate(t, db, siftdb.BucketRange(name), b.keys); b.size >= 1000 {
			assert.InEpsilon(t, b.keys*b.size, e.Bytes, 0.15, name)
		}
	}
	e, err := db.Estimate(siftdb.BucketRange(""))
	require.NoError(t, err)
	require.Zero(t, e)
}

// Each change is too small to be worth a compaction, so even a settled store still holds what it hides.
func TestEstimateLeavesOutWhatIsDeletedReplacedOrExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		load(t, db, ascending(100_000), 100)
		for n, c := range []struct {
			change func(i int) error
			left   int
		}{
			{func(i int) error { return db.Put(key(i), value(i+1, 100)) }, 2000},
			{func(i int) error { return db.Delete(key(i)) }, 1000},
			{func(i int) error { return db.PutTTL(key(i), value(i, 100), time.Millisecond) }, 1000},
			{func(i int) error { return db.DeleteRange(siftdb.Range{Start: key(i), End: key(i + 1)}) }, 1000},
		} {
			first := 20_000 * n
			for i := range 1000 {
				require.NoError(t, c.change(first+i))
			}
			time.Sleep(2 * time.Millisecond)
			r := siftdb.Range{Start: key(first), End: key(first + 2000)}
			requireEstimate(t, db, r, c.left)
			require.NoError(t, errors.Join(db.Flush(), db.Settle(t.Context())))
			requireEstimate(t, db, r, c.left)
		}
	})
}

func TestEstimateKnowsWhatAnIngestionOrACopyReplacesOfUnflushedWrites(t *testing.T) {
	const count = 2000
	putAll := func(to interface{ Put(key, value []byte) error }) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = to.Put(key(i), value(i, 20))
		}
		return err
	}
	requireCount := func(db *siftdb.DB, name string) {
		e, err := db.Estimate(siftdb.Range{})
		require.NoError(t, err)
		assert.InEpsilon(t, count, e.Keys, 0.15, name)
	}
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered})
	require.NoError(t, errors.Join(putAll(db), db.Flush(), putAll(db), db.Checkpoint(t.Context(), "copy")))
	requireCount(openAt(t, "copy", siftdb.Options{FS: disk, ReadOnly: true}), "the copy")
	require.NoError(t, db.DeleteAll())
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), putAll(db)))
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error { return putAll(in) }))
	requireCount(db, "the ingestion")
	require.Zero(t, db.Stats().Gets)
}

func TestEstimateOfAnIngestionLeavesOutWhatAnUnflushedRangeDeletionHides(t *testing.T) {
	const count = 2000
	db := open(t, siftdb.Options{Durability: siftdb.Buffered})
	load(t, db, ascending(2*count), 20)
	for i := range count / 2 {
		require.NoError(t, db.Put(key(i), nil))
	}
	require.NoError(t, db.DeleteRange(siftdb.Range{End: key(count)}))
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		for i := range count {
			require.NoError(t, in.Put(key(i), nil))
		}
		return nil
	}))
	e, err := db.Estimate(siftdb.Range{})
	require.NoError(t, err)
	require.InEpsilon(t, 2*count, e.Keys, 0.15)
}
