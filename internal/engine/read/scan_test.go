package read_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// The model test's runs are all of one size, so there a table seldom gives many keys in a row.
func TestScanOfALargeRunMeetsEveryNewerWrite(t *testing.T) {
	const count = 3000
	db, random := harness.Open(t, siftdb.Options{Durability: siftdb.Buffered}), rand.New(rand.NewPCG(1, 2))
	now := map[string]string{}
	write := func(i, kinds int) {
		key, value := harness.Key(i), harness.Value(random.Int(), 20)[:random.IntN(20)]
		now[string(key)] = string(value)
		switch random.IntN(kinds) {
		case 0:
			require.NoError(t, db.Delete(key))
			delete(now, string(key))
		case 1:
			require.NoError(t, db.PutUntil(key, value, time.Now().Add(time.Hour)))
		default:
			require.NoError(t, db.Put(key, value))
		}
	}
	views := map[siftdb.Reader]map[string]string{db: now}
	for i := range count {
		write(i, 30)
	}
	for round := range 4 {
		snapshot := db.Snapshot()
		defer snapshot.Close()
		views[snapshot] = maps.Clone(now)
		if round%2 == 1 {
			require.NoError(t, db.Flush())
		}
		for range 60 {
			write(random.IntN(count+count/10), 4)
		}
	}
	for reader, contents := range views {
		sorted := slices.Sorted(maps.Keys(contents))
		for range 40 {
			from := random.IntN(count)
			span := siftdb.Range{Start: harness.Key(from), End: harness.Key(from + random.IntN(600))}
			var want, got []string
			for _, key := range sorted {
				if harness.Within(key, span) {
					want = append(want, key+"="+contents[key])
				}
			}
			collect := func(key, value []byte) error {
				got = append(got, string(key)+"="+string(value))
				return nil
			}
			require.NoError(t, reader.Scan(span, collect))
			require.Equal(t, want, got)
			got = nil
			require.NoError(t, reader.ScanBackward(span, collect))
			slices.Reverse(got)
			require.Equal(t, want, got)
		}
	}
}

func TestScanOfCachedBlocksCrossesThePartitionsOfAnIndex(t *testing.T) {
	const count = 600
	db := harness.Open(t, siftdb.Options{Durability: siftdb.Buffered, MemoryLimit: 64 << 20, Compression: siftdb.NoCompression})
	harness.Load(t, db, harness.Ascending(count), 1500)
	require.NoError(t, db.Flush())
	for i := range count {
		harness.RequireValue(t, db, string(harness.Key(i)), string(harness.Value(i, 1500)))
	}
	reads, seen := db.Stats().BlockReads, 0
	see := func(_, _ []byte) error {
		seen++
		return nil
	}
	require.NoError(t, db.Scan(siftdb.Range{}, see))
	require.NoError(t, db.ScanBackward(siftdb.Range{}, see))
	require.Equal(t, 2*count, seen)
	require.Equal(t, reads, db.Stats().BlockReads, "every block is cached")
}

func TestAScanThatFailsAmongDeadKeysLeavesNothingToTheNext(t *testing.T) {
	disk := vfs.NewMem()
	damaged := harness.Open(t, siftdb.Options{FS: disk})
	for _, key := range []string{"a", "b", "m"} {
		harness.Put(t, damaged, key, "")
	}
	require.NoError(t, damaged.Flush())
	defer damaged.Snapshot().Close()
	require.NoError(t, errors.Join(damaged.DeleteRange(harness.Span("l", "n")), damaged.Flush(), damaged.Delete([]byte("b")), damaged.Sync()))
	disk = disk.AfterKill()
	harness.FlipByte(t, disk, slices.Max(harness.Named(t, disk, harness.Dir, ".table")), 1) // in the range tombstones
	damaged = harness.Open(t, siftdb.Options{FS: disk, ReadOnly: true})

	db := harness.Open(t, siftdb.Options{Durability: siftdb.Buffered})
	harness.Put(t, db, "c", "")
	for i := range byte(30) {
		require.NoError(t, db.Delete([]byte{'e', i}))
	}
	tx := db.Begin()
	defer tx.Discard()
	for i := range byte(30) {
		require.NoError(t, tx.Delete([]byte{'d', i}))
	}
	require.Empty(t, harness.ScanKeys(t, tx, harness.Span("d", "e")))
	require.ErrorIs(t, damaged.Scan(siftdb.Range{}, func(_, _ []byte) error { return nil }), siftdb.ErrCorrupt)
	it := tx.NewIterator(siftdb.Range{})
	require.False(t, it.SeekGE([]byte{'d', 5}))
	require.NoError(t, it.Close())
	require.Equal(t, []string{"c"}, harness.ScanKeys(t, db, harness.Span("c", "")))
}

func TestTheZeroIteratorIsClosed(t *testing.T) {
	var it siftdb.Iterator
	require.NoError(t, it.Close())
	require.False(t, it.Valid() || it.Next() || it.First())
	require.Equal(t, []any{[]byte(nil), []byte(nil), 0, time.Time{}}, []any{it.Key(), it.Value(), it.ValueSize(), it.Expiry()})
	require.ErrorIs(t, it.Err(), siftdb.ErrClosed)
}
