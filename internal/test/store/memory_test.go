package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

func init() { harness.AllowTinyMemoryLimits() }

func heldBytes(m siftdb.MemoryStats) uint64 {
	return m.Memtables + m.Cache + m.Filters + m.Indexes + m.Work
}

// wideStore returns the disk of a store that has 1,000 blocks of two keys each, in one table.
func wideStore(t *testing.T, opts siftdb.Options) (disk *vfs.Mem, keys int) {
	disk, keys = vfs.NewMem(), 2000
	opts.FS = disk
	db := open(t, opts)
	for i := range keys {
		require.NoError(t, db.Put(key(i), wideValue(i)))
	}
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Close()))
	return disk, keys
}

func wideValue(i int) []byte { return append(make([]byte, 1500), key(i)...) }

func TestAnIndexThatDoesNotFitIsReadInPartitions(t *testing.T) {
	for name, writer := range map[string]siftdb.Options{"compressed": {}, "plain": {MemoryLimit: 1 << 30}} {
		t.Run(name, func(t *testing.T) {
			writer.Durability = siftdb.Buffered
			disk, keys := wideStore(t, writer)
			const limit = 32 << 10
			db := open(t, siftdb.Options{FS: disk, ReadOnly: true, MemoryLimit: limit})
			var list [][]byte
			for _, i := range shuffled(keys) {
				requireValue(t, db, string(key(i)), string(wideValue(i)))
				list = append(list, key(i))
			}
			values, err := db.MultiGet(list)
			require.NoError(t, err)
			for n, i := range shuffled(keys) {
				require.Equal(t, wideValue(i), values[n])
			}
			it, at := db.NewIterator(siftdb.Range{}), 0
			for ok := it.First(); ok; ok, at = it.Next(), at+1 {
				require.Equal(t, key(at), it.Key())
			}
			require.Equal(t, keys, at)
			for ok := it.Last(); ok; ok = it.Prev() {
				at--
				require.Equal(t, key(at), it.Key())
			}
			require.Zero(t, at)
			require.NoError(t, it.Close())
			m := db.Stats().Memory
			assert.NotZero(t, m.Indexes)
			assert.Less(t, m.Indexes, uint64(limit/2), "the heap counts twice")
			assert.LessOrEqual(t, heldBytes(m), m.Limit)
		})
	}
}

func TestFiltersGiveWayFromTheLargestRunAndAreThenRewrittenToFit(t *testing.T) {
	const keys, limit = 60_000, 128 << 10
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered, MemtableSize: 256 << 10, Filter: &siftdb.FilterOptions{BitsPerKey: 30}})
	load(t, db, ascending(keys), 1)
	for i := 0; i <= keys; i += 100 {
		require.NoError(t, db.Put(key(i), nil))
	}
	require.NoError(t, db.Flush())
	require.Greater(t, db.Stats().FilterBytes, uint64(limit))
	require.Zero(t, db.Stats().FilterBitsLost)
	require.NoError(t, db.Close())
	lookUpAbsent := func(db *siftdb.DB) siftdb.Stats {
		for i := 0; i < keys; i += 30 {
			requireAbsent(t, db, string(absent(i)))
		}
		return db.Stats()
	}

	db = open(t, siftdb.Options{FS: disk, ReadOnly: true, MemoryLimit: limit})
	s := lookUpAbsent(db)
	assert.NotZero(t, s.Memory.Filters)
	assert.LessOrEqual(t, heldBytes(s.Memory), uint64(limit))
	assert.Greater(t, s.FilterBitsLost, 15.0)
	assert.GreaterOrEqual(t, s.Levels[0].FilterSkips, uint64(keys/30), "level 0 keeps its filters")
	assert.Greater(t, s.BlockReads+s.CacheHits, uint64(keys/30/3), "much of the large one has none")
	require.NoError(t, db.Close())

	db = open(t, siftdb.Options{FS: disk, MemoryLimit: limit})
	require.NoError(t, db.Settle(t.Context()))
	s = lookUpAbsent(db)
	assert.InEpsilon(t, s.FilterBytes, s.Memory.Filters, 0.1, "the new filters fit")
	assert.Less(t, s.BlockReads+s.CacheHits, uint64(keys/30/3))
}

func TestTheFiltersOfTablesThatOnlyIteratorsHoldGiveWay(t *testing.T) {
	const keys, limit = 20_000, 128 << 10
	db := open(t, siftdb.Options{Durability: siftdb.Buffered, MemoryLimit: limit})
	load(t, db, ascending(keys), 1)
	for range 8 {
		load(t, db, everyOther(0, keys)[:keys/20], 1) // so that every table is replaced
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		for i := 0; i < keys; i += 30 {
			requireAbsent(t, db, string(absent(i)))
		}
		it := db.NewIterator(siftdb.Range{})
		t.Cleanup(func() { assert.NoError(t, it.Close()) })
	}
	s := db.Stats()
	require.Greater(t, 8*s.FilterBytes, uint64(limit))
	require.Greater(t, s.Memory.Filters, s.FilterBytes/2, "the present tables keep theirs")
	require.Less(t, s.Memory.Filters, uint64(limit))
}

func TestTheCacheTakesWhatIsLeftAndGivesItBack(t *testing.T) {
	disk, keys := wideStore(t, siftdb.Options{Durability: siftdb.Buffered})
	const limit = 2 << 20
	db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered, MemoryLimit: limit, MemtableSize: 300 << 10})
	for i := range keys {
		requireValue(t, db, string(key(i)), string(wideValue(i)))
	}
	before := db.Stats().Memory
	require.Greater(t, before.Cache, uint64(limit*3/4))
	require.NoError(t, db.Put([]byte("large"), make([]byte, limit/8)))
	after := db.Stats().Memory
	assert.Less(t, after.Cache, before.Cache)
	assert.LessOrEqual(t, heldBytes(after), uint64(limit))
}

func TestReadersFindEveryKeyWhileAllTheirMemoryIsEvicted(t *testing.T) {
	const keys = 3000
	filter := &siftdb.FilterOptions{BitsPerKey: 64, RangeBitsPerKey: 32}
	db := open(t, siftdb.Options{Durability: siftdb.Buffered, MemoryLimit: 64 << 10, MemtableSize: 8 << 10, Filter: filter})
	load(t, db, shuffled(keys), 20)
	var readers sync.WaitGroup
	written := make(chan struct{})
	for range 3 {
		readers.Go(func() {
			for last := false; !last; {
				select {
				case <-written:
					last = true
				default:
				}
				i := rand.IntN(keys)
				got, err := db.Get(key(i))
				it := db.NewIterator(siftdb.Range{Start: key(i), End: key(i + 1)})
				found := it.First()
				last = !assert.NoError(t, errors.Join(err, it.Close())) || !assert.True(t, found) || !assert.Equal(t, value(i, 20), got) || last
			}
		})
	}
	for _, i := range shuffled(keys) {
		assert.NoError(t, db.Put(key(i), value(i, 20)))
	}
	close(written)
	readers.Wait()
}

func TestRangeTombstonesFillAMemtableSoonerUnderALimit(t *testing.T) {
	flushes := func(limit int64) int {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered, MemoryLimit: limit})
		load(t, db, ascending(1000), 1)
		for i := range 100 {
			require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(10 * i), End: key(10*i + 1)}))
		}
		require.NoError(t, db.Flush())
		requireAbsent(t, db, string(key(500)))
		requireValue(t, db, string(key(501)), string(value(501, 1)))
		return int(db.Stats().Flushes)
	}
	assert.Greater(t, flushes(256<<10), flushes(0)+1)
}

// closedWithLargeLog returns the disk of a store whose log has 300 KB. It leaves the odd keys.
func closedWithLargeLog(t *testing.T) *vfs.Mem {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered, LargeValueSize: 200})
	for i := range 2000 {
		require.NoError(t, db.Put(key(i), value(i, 100+i%4*40)))
	}
	for i := 0; i < 2000; i += 2 {
		require.NoError(t, db.Delete(key(i)))
	}
	require.NoError(t, db.Close())
	return disk
}

func requireOddKeys(t *testing.T, db *siftdb.DB) {
	for i := 0; i < 2000; i += 2 {
		requireAbsent(t, db, string(key(i)))
		requireValue(t, db, string(key(i+1)), string(value(i+1, 100+(i+1)%4*40)))
	}
}

func TestALogThatIsLargerThanTheLimitIsFlushedInPieces(t *testing.T) {
	db := open(t, siftdb.Options{FS: closedWithLargeLog(t), MemoryLimit: 256 << 10})
	assert.Less(t, db.Stats().Memory.Memtables, uint64(16<<10))
	requireOddKeys(t, db)
	require.NoError(t, db.Verify(t.Context()))
}

func TestALogThatFitsNeitherTheLimitNorTheDiskIsStillOpened(t *testing.T) {
	disk := smalldisk.New(closedWithLargeLog(t), 1<<30)
	disk.TakeTheRest()
	db := open(t, siftdb.Options{FS: disk, MemoryLimit: 256 << 10})
	requireOddKeys(t, db)
	disk.Grow(1 << 30)
}

func TestNoKeyGoesMissingWhenAnIndexIsDamagedAfterABlock(t *testing.T) {
	dir, opts := t.TempDir(), siftdb.Options{MemoryLimit: 64 << 20, Compression: siftdb.NoCompression, Durability: siftdb.Buffered}
	const keys = 600
	db := openAt(t, dir, opts)
	for i := range keys {
		require.NoError(t, db.Put(key(i), value(i, 1500)))
	}
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	tables, err := filepath.Glob(filepath.Join(dir, "*.table"))
	require.NoError(t, err)
	data, err := os.ReadFile(tables[0])
	require.NoError(t, err)
	damage := func(at int) {
		data[at] ^= 0xff
		require.NoError(t, os.WriteFile(tables[0], data, 0o600))
	}

	damage(bytes.Index(data, value(20, 1500)))
	db = openAt(t, dir, siftdb.Options{ReadOnly: true, MemoryLimit: 90 << 10}) // so the index has partitions
	_, err = db.Get(key(20))
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
	damage(bytes.LastIndex(data, key(keys-4))) // a separator in the last partition
	for i := keys - 1; i >= 0; i-- {
		_, err := db.Get(key(i))
		require.NotErrorIs(t, err, siftdb.ErrNotFound, i)
	}
}

func TestRangeTombstonesThatHideNothingAreCompactedAwayUnderALimit(t *testing.T) {
	indexBytes := func(limit int64) uint64 {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered, MemoryLimit: limit, Compression: siftdb.NoCompression})
		load(t, db, ascending(3000), 100)
		settle(t, db)
		for i := range 200 {
			require.NoError(t, db.DeleteRange(siftdb.Prefix(absent(15*i))))
		}
		settle(t, db)
		requireValue(t, db, string(key(1500)), string(value(1500, 100)))
		return db.Stats().Memory.Indexes
	}
	assert.Less(t, indexBytes(64<<20), indexBytes(0)/2)
}
