package store

import (
	"bytes"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// fileSizes returns the sizes of the store's files that have the extension, oldest first, and their sum.
func fileSizes(t *testing.T, fs vfs.FS, extension string) (sizes []uint64, sum uint64) {
	names, err := fs.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, extension) {
			info, err := fs.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			sizes, sum = append(sizes, uint64(info.Size())), sum+uint64(info.Size())
		}
	}
	return sizes, sum
}

// fill writes 2,000 small values and 20 large ones, and leaves them in one run of tables.
func fill(t *testing.T, db *siftdb.DB) {
	for i := range 2020 {
		require.NoError(t, db.Put(key(i), marked(i, 100+i/2000*5000)))
	}
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	synctest.Wait()
}

func TestStatsOfFilesMatchTheFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 64 << 10, KeepChanges: 100 << 10})
		fill(t, db)
		for i := range 500 {
			require.NoError(t, db.Put(key(i), marked(i, 100)))
		}
		settle(t, db)
		put(t, db, "in", "the log")
		idle(2 * time.Second)
		tables, tableBytes := fileSizes(t, fs, ".table")
		valueFiles, valueBytes := fileSizes(t, fs, ".values")
		logs, logBytes := fileSizes(t, fs, ".wal")
		require.Greater(t, len(logs), 1)
		check := func(name string, s siftdb.Stats) {
			var sum siftdb.LevelStats
			for _, l := range s.Levels {
				sum.Tables, sum.Bytes, sum.FilterBytes = sum.Tables+l.Tables, sum.Bytes+l.Bytes, sum.FilterBytes+l.FilterBytes
			}
			assert.Equal(t, siftdb.LevelStats{Tables: len(tables), Bytes: tableBytes, FilterBytes: s.FilterBytes}, sum, name)
			assert.Equal(t, siftdb.ValueFileStats{Files: len(valueFiles), Bytes: valueBytes}, s.ValueFiles, name)
			assert.Equal(t, logBytes-logs[len(logs)-1], s.KeptChangeBytes, name)
			assert.Equal(t, folderBytes(t, fs), s.DiskBytes, name)
			assert.InDelta(t, 2021, s.Keys, 20, name)
			assert.Zero(t, s.CompactionDebt, name)
		}
		check("writer", db.Stats())
		follower := open(t, siftdb.Options{FS: fs, Follow: true})
		check("follower", follower.Stats())
		require.NoError(t, errors.Join(follower.Close(), db.Close()))
		check("closed", db.Stats())
		check("read-only", open(t, siftdb.Options{FS: fs, ReadOnly: true}).Stats())
	})
}

func TestStatsIncludeWhatOnlyAnIteratorHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs})
		fill(t, db)
		for i := range 2000 {
			require.NoError(t, db.Put(key(i), marked(i, 100)))
		}
		requireValue(t, db, string(key(2000)), string(marked(2000, 5100)))
		it, snapshot, tx := db.NewIterator(siftdb.Range{}), db.Snapshot(), db.Begin()
		before := db.Stats()
		require.Equal(t, [2]int{1, 2}, [2]int{before.OpenIterators, before.OpenSnapshots})
		require.Equal(t, before.FilterBytes, before.Memory.Filters)
		require.Greater(t, before.Memory.Memtables, uint64(2000*100))
		tx.Discard()
		require.NoError(t, errors.Join(snapshot.Close(), db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
		synctest.Wait()

		held := db.Stats()
		require.Empty(t, held.Levels)
		assert.Equal(t, folderBytes(t, fs), held.DiskBytes)
		assert.GreaterOrEqual(t, held.Memory.Memtables, before.Memory.Memtables)
		assert.Equal(t, before.Memory, siftdb.MemoryStats{
			Memtables: before.Memory.Memtables, Cache: held.Memory.Cache, Filters: held.Memory.Filters, Indexes: held.Memory.Indexes,
		})

		require.NoError(t, it.Close())
		synctest.Wait()
		after := db.Stats()
		assert.Equal(t, folderBytes(t, fs), after.DiskBytes)
		assert.Greater(t, held.DiskBytes-after.DiskBytes, uint64(2000*100))
		assert.Less(t, after.Memory.Memtables, before.Memory.Memtables/10)
		assert.Zero(t, after.Memory.Filters+after.Memory.Indexes+after.Keys+uint64(after.OpenIterators+after.OpenSnapshots))
	})
}

func TestStatsOfWritesMatchACount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &observedFS{FS: vfs.NewMem()}
		db := open(t, siftdb.Options{FS: disk})
		fill(t, db)
		var b siftdb.Batch
		require.NoError(t, errors.Join(b.Delete(key(2019)), b.DeleteRange(span("a", "b")), b.Put(key(1), nil)))
		tx := db.Begin()
		_, err := tx.Add([]byte("a"), 1)
		require.NoError(t, errors.Join(err, db.Write(&b)))
		require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
		require.Error(t, db.Put(nil, nil))
		require.NoError(t, db.Flush())
		synctest.Wait()

		s := db.Stats()
		assert.Equal(t, []uint64{2021, 2, 2021, 1, 2}, []uint64{s.Puts, s.Deletes, s.Commits, s.Conflicts, s.Flushes})
		assert.InEpsilon(t, 2020*len(key(0))+2000*100+20*5100, s.BytesAccepted, 0.03, "each write has a few bytes of header")
		assert.Equal(t, disk.logSyncs.Load()-3, s.Syncs, "three logs were started")
		assert.Equal(t, disk.bytesWritten.Load(), s.BytesWritten)
		assert.InDelta(t, float64(s.BytesWritten)/float64(s.BytesAccepted), s.WriteAmplification, 1e-9)
		assert.Zero(t, s.Stalled)
	})
}

func TestStatsOfReadsMatchACount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &observedFS{FS: vfs.NewMem()}
		filter := siftdb.FilterOptions{Kind: siftdb.Ribbon, BitsPerKey: 4, Prefix: siftdb.FixedPrefix(len(key(0)) + 1)}
		db := open(t, siftdb.Options{FS: disk, CacheSize: -1, Filter: &filter})
		fill(t, db)
		disk.dataReads.Store(0)
		for i := range 1000 {
			requireAbsent(t, db, string(absent(i)))
		}
		s := db.Stats()
		require.Len(t, s.Levels, 1)
		l := s.Levels[0]
		assert.Equal(t, disk.dataReads.Load(), s.FalsePositives)
		assert.Equal(t, []uint64{1000, 1000, s.FalsePositives}, []uint64{s.Gets, s.FilterSkips + s.FalsePositives, s.BlockReads})
		assert.Equal(t, []uint64{2020, s.FilterSkips, s.FalsePositives}, []uint64{l.Keys, l.FilterSkips, l.FalsePositives})
		assert.Equal(t, []int{1, 1, 1}, []int{l.Tables, l.RibbonTables, l.Runs})
		assert.Equal(t, siftdb.Ribbon, s.FilterKind)
		assert.InDelta(t, float64(8*l.FilterBytes)/2020, l.BitsPerKey, 1e-9)
		assert.InDelta(t, float64(s.FalsePositives)/1000, l.ObservedRate, 1e-9)
		assert.InEpsilon(t, l.ObservedRate, l.PredictedRate, 0.4)

		_, err := db.MultiGet([][]byte{key(2000), key(2001), key(2002)})
		require.NoError(t, err)
		require.Empty(t, scanKeys(t, db, siftdb.Prefix(absent(5))))
		s = db.Stats()
		assert.Equal(t, []uint64{1003, 3, 1, 0, 0}, []uint64{s.Gets, s.ValueReads, s.PrefixSkips, s.CacheHits, s.Memory.Cache})

		require.NoError(t, db.Close())
		db = open(t, siftdb.Options{FS: disk})
		disk.dataReads.Store(0)
		for range 5 {
			requireValue(t, db, string(key(0)), string(marked(0, 100)))
		}
		s = db.Stats()
		assert.Equal(t, []uint64{1, 1, 4}, []uint64{disk.dataReads.Load(), s.BlockReads, s.CacheHits})
		assert.NotZero(t, s.Memory.Cache)
	})
}

func TestStatsOfBackgroundWorkMatchTheLogAndTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 8 << 10, Durability: siftdb.Buffered, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		fs.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		began := time.Now()
		for _, i := range shuffled(2000) {
			require.NoError(t, db.Put(key(i), value(i, 100)))
		}
		require.Positive(t, time.Since(began))
		assert.Equal(t, time.Since(began), db.Stats().Stalled)
		settle(t, db)
		synctest.Wait()
		s := db.Stats()
		assert.EqualValues(t, strings.Count(log.String(), "msg=flush"), s.Flushes)
		assert.EqualValues(t, strings.Count(log.String(), "msg=compaction"), s.Compactions)
	})
}

func TestStatsCountTheGarbageInValueFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		for i := range 100 {
			require.NoError(t, db.Put(key(i), value(i, 10_000)))
		}
		settle(t, db)
		for i := range 8 { // enough tables for a compaction
			require.NoError(t, errors.Join(db.Put(key(i%3), nil), db.Put(absent(99), nil)))
			settle(t, db)
		}
		assert.InEpsilon(t, 3*10_000, db.Stats().ValueFiles.GarbageBytes, 0.01)
	})
}
