package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestLookupsDoNotAllocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{MemtableSize: 64 << 10})
		load(t, db, shuffled(10_000), 50)
		missing, present, buffer := absent(77), key(77), make([]byte, 0, 64)
		synctest.Wait() // what background work allocates would count too
		require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = db.Has(missing) }))
		require.Zero(t, testing.AllocsPerRun(100, func() { buffer, _ = db.AppendValue(buffer[:0], present) }))
		require.Equal(t, value(77, 50), buffer)
	})
}

func TestAnEmptyValueIsAValue(t *testing.T) {
	db := open(t, siftdb.Options{})
	require.NoError(t, db.Put([]byte("k"), nil))
	for range 2 {
		got, err := db.Get([]byte("k"))
		require.NoError(t, err)
		require.Equal(t, []byte{}, got)
		many, err := db.MultiGet([][]byte{[]byte("k"), []byte("other"), []byte("k")})
		require.NoError(t, err)
		require.Equal(t, [][]byte{{}, nil, {}}, many)
		require.NoError(t, db.Flush())
	}
}

func TestArgumentsAndResultsAreCopies(t *testing.T) {
	db := open(t, siftdb.Options{MemtableSize: 4 << 10, CacheSize: 32 << 10})
	k, v := []byte("key"), []byte("value")
	require.NoError(t, db.Put(k, v))
	k[0], v[0] = 'x', 'x'
	var kept [][]byte
	for range 3 { // from the memtable, the file and the cache
		got, err := db.Get([]byte("key"))
		require.NoError(t, err)
		kept = append(kept, got)
		require.NoError(t, db.Flush())
	}
	dst, err := db.AppendValue([]byte("dst"), k)
	require.ErrorIs(t, err, siftdb.ErrNotFound)
	require.Equal(t, "dst", string(dst))

	load(t, db, shuffled(2000), 100)
	require.Len(t, scanKeys(t, db, siftdb.Range{}), 2001)
	require.NoError(t, db.Close())
	require.Equal(t, "value value value", string(bytes.Join(kept, []byte(" "))))
}

func TestAPrefixEndsWhereItsKeysDo(t *testing.T) {
	db := open(t, siftdb.Options{})
	for _, key := range []string{"\xaa", "\xaa\xff", "\xaa\xff\xff", "\xab\x00", "\xff", "\xff\xff\x01"} {
		put(t, db, key, "")
	}
	require.Equal(t, []string{"\xaa\xff", "\xaa\xff\xff"}, scanKeys(t, db, siftdb.Prefix([]byte("\xaa\xff"))))
	require.Equal(t, []string{"\xff", "\xff\xff\x01"}, scanKeys(t, db, siftdb.Prefix([]byte("\xff"))))
	require.Len(t, scanKeys(t, db, siftdb.Prefix(nil)), 6)
	require.Empty(t, scanKeys(t, db, span("\xff", "\xaa")))
}

func TestAnIteratorCanSeekItsOwnKey(t *testing.T) {
	db := open(t, siftdb.Options{})
	load(t, db, ascending(500), 100)
	it := db.NewIterator(siftdb.Range{})
	require.True(t, it.Prev())
	for i := 499; i > 0; i-- {
		require.Equal(t, key(i), it.Key())
		require.True(t, it.SeekGE(it.Key()) && it.SeekLT(it.Key()))
	}
	require.False(t, it.SeekLT(nil))
	require.True(t, it.Next())
	require.Equal(t, key(0), it.Key())
	require.NoError(t, it.Close())
	require.False(t, it.Next())
	require.ErrorIs(t, it.Err(), siftdb.ErrClosed)
}

func TestScanStopsAtTheCallersError(t *testing.T) {
	db := open(t, siftdb.Options{})
	load(t, db, ascending(10), 1)
	stop, calls := errors.New("stop"), 0
	require.Equal(t, stop, db.Scan(siftdb.Range{}, func(_, _ []byte) error { calls++; return stop }))
	require.Equal(t, 1, calls)
	require.Zero(t, db.Stats().OpenIterators)
}

func TestMultiGetReadsASharedBlockOnce(t *testing.T) {
	db := open(t, siftdb.Options{CacheSize: -1})
	load(t, db, ascending(1000), 100)
	values, err := db.MultiGet([][]byte{key(3), key(900), key(1), key(2)})
	require.NoError(t, err)
	require.Equal(t, [][]byte{value(3, 100), value(900, 100), value(1, 100), value(2, 100)}, values)
	require.EqualValues(t, 2, db.Stats().BlockReads)
}

func TestAScanLeavesHotBlocksInTheCache(t *testing.T) {
	db := open(t, siftdb.Options{CacheSize: 256 << 10})
	load(t, db, ascending(20_000), 100)
	readHot := func() (reads uint64) {
		before := db.Stats().BlockReads
		for i := range 20 {
			requireValue(t, db, string(key(i*1000)), string(value(i*1000, 100)))
		}
		return db.Stats().BlockReads - before
	}
	require.EqualValues(t, 20, readHot())
	require.Len(t, scanKeys(t, db, siftdb.Range{}), 20_000)
	require.NoError(t, db.Flush())
	require.Zero(t, readHot())
	require.LessOrEqual(t, db.Stats().Memory.Cache, uint64(256<<10))
}

func TestAStoreMayHaveMoreTablesThanDescriptors(t *testing.T) {
	fs := &countingFS{FS: vfs.NewMem()}
	db := open(t, siftdb.Options{FS: fs, MemtableSize: 4 << 10, MaxOpenFiles: 3, CacheSize: -1})
	load(t, db, shuffled(3000), 100)
	levels := db.Stats().Levels
	require.Greater(t, levels[len(levels)-1].Tables, 30)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for _, i := range shuffled(3000) {
				if got, err := db.Get(key(i)); err != nil || !bytes.Equal(got, value(i, 100)) {
					t.Errorf("key %d: %x, %v", i, got, err)
				}
			}
		})
	}
	readers.Wait()
	require.NoError(t, db.Close())
	require.Equal(t, 3, fs.Most())
	require.Zero(t, fs.Now())
}

func TestStatsAndTheLogTellWhatHappened(t *testing.T) {
	var log bytes.Buffer
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, MemtableSize: 16 << 10, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	_, err := json.Marshal(db.Stats())
	require.NoError(t, err, "an empty store's ratios are numbers")
	load(t, db, shuffled(3000), 100)
	put(t, db, "in", "memory")
	requireValue(t, db, string(key(5)), string(value(5, 100)))
	snapshot, it := db.Snapshot(), db.NewIterator(siftdb.Range{})

	stats := db.Stats()
	require.EqualValues(t, 3001, stats.Keys)
	require.Equal(t, [2]int{1, 1}, [2]int{stats.OpenIterators, stats.OpenSnapshots})
	require.Greater(t, stats.WriteAmplification, 2.0)
	require.NotZero(t, min(stats.Memory.Memtables, stats.Memory.Cache, stats.Memory.Filters, stats.Memory.Indexes))
	require.Equal(t, folderBytes(t, fs), stats.DiskBytes)

	require.NoError(t, errors.Join(it.Close(), snapshot.Close(), db.Close()))
	require.Equal(t, stats.Gets, db.Stats().Gets, "Stats returns the final figures after Close")
	require.Contains(t, log.String(), "msg=flush")
	require.Contains(t, log.String(), "msg=compaction")
}
