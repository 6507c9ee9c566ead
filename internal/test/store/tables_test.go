package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestSnapshotsOfOneKeyAreServedFromASmallCache(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, CacheSize: 2 << 20})
	snapshots := versionsInSnapshots(t, db, 3000, 100)
	settle(t, db)
	readAll := func() {
		for i, s := range snapshots {
			requireValue(t, s, "hot", string(value(i, 100)))
			require.NoError(t, s.Scan(siftdb.Range{}, func(_, got []byte) error {
				require.Equal(t, value(i, 100), got)
				return nil
			}))
		}
	}
	readAll()
	var reads atomic.Int64
	fs.Intercept(func(c vfs.Call) error {
		if c.Op == vfs.OpRead {
			reads.Add(1)
		}
		return nil
	})
	readAll()
	assert.Zero(t, reads.Load())
}

// versionsInSnapshots overwrites the key "hot" count times, and takes a snapshot of each value.
func versionsInSnapshots(t testing.TB, db *siftdb.DB, count, valueSize int) (snapshots []*siftdb.Snapshot) {
	for i := range count {
		require.NoError(t, db.Put([]byte("hot"), value(i, valueSize)))
		snapshots = append(snapshots, db.Snapshot())
	}
	return snapshots
}

func TestAScanSkipsAdjoiningRangeDeletionsAtOnce(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk})
	load(t, db, ascending(4001), 500)
	defer db.Snapshot().Close() // keeps compaction from dropping the keys
	// After the flush, a compaction must not merge the deletions into the keys' table before the scan.
	var tables atomic.Int32
	scanned := make(chan struct{})
	defer close(scanned)
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") && tables.Add(1) > 1 {
			<-scanned
		}
		return nil
	})
	for _, i := range shuffled(500) {
		require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(8 * i), End: key(8*i + 8)}))
	}
	require.NoError(t, db.Flush())
	assert.Equal(t, []string{string(key(4000))}, scanKeys(t, db, siftdb.Range{}))
	stats := db.Stats()
	assert.Less(t, stats.BlockReads+stats.CacheHits, uint64(5))
}

func TestKeysUnderLongPathsTakeLittleIndexAndDisk(t *testing.T) {
	for _, c := range []struct{ count, pathBytes, valueBytes int }{{4000, 2000, 1000}, {20_000, 200, 0}, {400, 65_000, 1000}} {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		paths := [][]byte{value(0, c.pathBytes), value(1, c.pathBytes)}
		keyOf := func(i int) []byte { return slices.Concat(paths[i%2], key(i)) }
		for _, i := range shuffled(c.count) {
			require.NoError(t, db.Put(keyOf(i), value(i, c.valueBytes)))
		}
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		for i := 0; i < c.count; i += 7 {
			requireValue(t, db, string(keyOf(i)), string(value(i, c.valueBytes)))
		}
		stats, data := db.Stats(), uint64(c.count*(c.pathBytes+c.valueBytes))
		bounds := uint64(4 * c.pathBytes) // the table has both of them twice
		assert.Less(t, stats.Memory.Indexes, bounds+data/100, c)
		assert.Less(t, stats.Levels[0].Bytes, uint64(c.count*c.valueBytes)+data/8, c)
	}
}

func BenchmarkReadOneOfManyVersions(b *testing.B) {
	for _, c := range []struct{ count, valueBytes int }{{3000, 100}, {30_000, 100}, {3000, 4000}, {30_000, 4000}} {
		db := openAt(b, b.TempDir(), siftdb.Options{Durability: siftdb.Buffered})
		snapshots := versionsInSnapshots(b, db, c.count, c.valueBytes)
		require.NoError(b, db.Compact(b.Context(), siftdb.Range{}))
		name := fmt.Sprintf("%d of %d bytes/", c.count, c.valueBytes)
		b.Run(name+"newest", func(b *testing.B) { benchLookups(b, db, [][]byte{[]byte("hot")}, nil) })
		b.Run(name+"seek in a snapshot", func(b *testing.B) {
			for i := 0; b.Loop(); i += 7919 {
				if err := snapshots[i%c.count].Scan(siftdb.Range{}, func(_, _ []byte) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
		require.NoError(b, db.Close())
	}
}

// The old range deletions are wide and hide nothing, and the new ones are narrow.
func BenchmarkGetUnderOverlappingRangeDeletions(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		db := open(b, siftdb.Options{Durability: siftdb.Buffered})
		var live [][]byte
		for i := range n {
			require.NoError(b, db.DeleteRange(siftdb.Range{Start: key(2 * i), End: key(2 * n)}))
		}
		for _, i := range shuffled(n) {
			live = append(live, key(2*i+1))
			require.NoError(b, db.Put(key(2*i+1), nil))
		}
		for i := range n {
			require.NoError(b, db.DeleteRange(siftdb.Range{Start: key(2 * i), End: absent(2 * i)}))
		}
		b.Run(strconv.Itoa(n), func(b *testing.B) { benchLookups(b, db, live, nil) })
	}
}

func TestTablesWhoseIndexesCompressWellAreNotJoinedAgainAndAgain(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, MemtableSize: 256 << 10, Durability: siftdb.Buffered})
	var tables atomic.Int64
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") && tables.Add(1) > 1500 {
			return errors.New("the same tables are written for ever")
		}
		return nil
	})
	for i := range 5000 {
		require.NoError(t, db.Put(append(bytes.Repeat([]byte("k"), 4096), key(i)...), make([]byte, 3000)))
	}
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Settle(t.Context())))
}
