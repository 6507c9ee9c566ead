package store

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

const eventCount, eventRuns = 4500, 3

// eventAt returns the key of event i if offset is 0. The next event of its series comes two million later.
func eventAt(i, offset int) []byte {
	return fmt.Appendf(nil, "series-%02d/%09d", i%20, i*100_003+offset)
}

func emptyWindow(i int) siftdb.Range {
	offset := 10_000 + i*7919%1_000_000
	return siftdb.Range{Start: eventAt(i, offset), End: eventAt(i, offset+10_000)}
}

// loadEvents writes the events, in runs that each span all of them.
func loadEvents(t *testing.T, db *siftdb.DB, bucket string) {
	for events := range slices.Chunk(shuffled(eventCount), eventCount/eventRuns) {
		var b siftdb.Batch
		w := inBucket[siftdb.Writer](bucket, &b, b.Bucket)
		for _, i := range events {
			require.NoError(t, w.Put(eventAt(i, 0), nil))
		}
		require.NoError(t, db.Write(&b))
		require.NoError(t, db.Flush())
	}
}

func withRangeFilters(fs vfs.FS, bits float64) siftdb.Options {
	return siftdb.Options{FS: fs, CacheSize: -1, Filter: &siftdb.FilterOptions{RangeBitsPerKey: bits}}
}

func TestRangeFiltersSpareEveryReaderTheRunsThatLackItsRange(t *testing.T) {
	// The clock stands still, so that the runs are not merged.
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, withRangeFilters(fs, 16))
		loadEvents(t, db, "b")
		follower, snapshot, tx := open(t, siftdb.Options{FS: fs, Follow: true, CacheSize: -1}), db.Snapshot(), db.Begin()
		defer snapshot.Close()
		defer tx.Discard()
		for name, c := range map[string]struct {
			db *siftdb.DB
			siftdb.Reader
		}{
			"store": {db, db.Bucket("b")}, "snapshot": {db, snapshot.Bucket("b")},
			"transaction": {db, tx.Bucket("b")}, "follower": {follower, follower.Bucket("b")},
		} {
			const windows, seeks = 300, 2 * 300
			each := func(check func(i int)) (reads, skips uint64) {
				before := c.db.Stats()
				for i := range windows {
					check(1000 + 7*i)
				}
				return c.db.Stats().BlockReads - before.BlockReads, c.db.Stats().RangeSkips - before.RangeSkips
			}
			reads, skips := each(func(i int) {
				it := c.NewIterator(emptyWindow(i))
				require.False(t, it.First() || it.Last(), name)
				require.NoError(t, it.Close())
			})
			require.Less(t, reads, uint64(seeks*eventRuns/50), name)
			require.Greater(t, skips, uint64(seeks*eventRuns*95/100), name)

			reads, _ = each(func(i int) {
				it := c.NewIterator(siftdb.Range{Start: eventAt(i, -50_000), End: eventAt(i, 50_000)})
				require.True(t, it.First() && it.Last(), name)
				require.NoError(t, it.Close())
			})
			require.Less(t, reads, uint64(windows*115/100), "%s reads only the run that has the event", name)

			reads, _ = each(func(i int) { // these ranges hold many events, but none ahead of the seek
				window := emptyWindow(i)
				up, down := c.NewIterator(siftdb.Range{End: window.End}), c.NewIterator(siftdb.Range{Start: window.Start})
				require.False(t, up.SeekGE(window.Start) || down.SeekLT(window.End), name)
				require.NoError(t, up.Close())
				require.NoError(t, down.Close())
			})
			require.Less(t, reads, uint64(seeks*eventRuns/50), name)
		}
	})
}

func TestARangeFilterHidesNoDeletionAndNoConflict(t *testing.T) {
	db := open(t, withRangeFilters(nil, 16))
	loadEvents(t, db, "")
	around := func(i int) siftdb.Range { return siftdb.Range{Start: eventAt(i, -10), End: eventAt(i, 10)} }
	for i := range 1000 {
		require.NoError(t, db.Delete(eventAt(2*i, 0)))
	}
	require.NoError(t, db.DeleteRange(around(501)))
	require.NoError(t, db.Flush())
	for i := range 2000 {
		require.Equal(t, i%2 == 1 && i != 501, len(scanKeys(t, db, around(i))) == 1, i)
	}

	tx, skips := db.Begin(), db.Stats().RangeSkips
	require.Empty(t, scanKeys(t, tx, emptyWindow(3000)))
	require.Greater(t, db.Stats().RangeSkips, skips)
	put(t, db, string(emptyWindow(3000).Start), "")
	require.NoError(t, db.Flush())
	require.NoError(t, tx.Put([]byte("k"), nil))
	require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
}

func TestRangeFiltersFollowTheSettingAndKeepToIt(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem()}
	db := open(t, opts)
	loadEvents(t, db, "")
	for _, next := range []struct {
		filter *siftdb.FilterOptions
		bits   float64
		asked  bool
	}{
		{&siftdb.FilterOptions{RangeBitsPerKey: 16}, 16, true},
		{&siftdb.FilterOptions{Disabled: true}, 16, false},
		{nil, 16, true},
		{&siftdb.FilterOptions{RangeBitsPerKey: 25}, 25, true},
		{&siftdb.FilterOptions{RangeBitsPerKey: 1}, 0, false}, // no filter fits, and compaction does not try again
		{&siftdb.FilterOptions{RangeBitsPerKey: 12}, 12, true},
		{&siftdb.FilterOptions{RangeBitsPerKey: math.Copysign(0, -1)}, 0, false},
		{nil, 0, false},
	} {
		require.NoError(t, db.Close())
		opts.Filter = next.filter
		db = open(t, opts)
		settle(t, db)
		for i := range 100 {
			require.Empty(t, scanKeys(t, db, emptyWindow(40*i)))
		}
		stats, bits := db.Stats(), 0.0
		for _, level := range stats.Levels {
			bits += (8*float64(level.FilterBytes) - level.BitsPerKey*float64(level.Keys)) / eventCount
		}
		require.InDelta(t, next.bits-0.5, bits, 0.501, "%+v", next.filter)
		require.Equal(t, next.asked, stats.RangeSkips > 0, "%+v", next.filter)
		require.Equal(t, next.asked, stats.Memory.Filters > 0, "%+v", next.filter)
	}
}

func TestRangeBitsPerKeyHasLimits(t *testing.T) {
	for _, bits := range []float64{-1, 65, math.NaN()} {
		opts := withRangeFilters(vfs.NewMem(), bits)
		_, err := siftdb.Open(dir, &opts)
		require.ErrorContains(t, err, "RangeBitsPerKey must be between 0 and 64")
	}
}

func TestRepairKeepsRangeFiltersEvenWithoutAManifest(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, withRangeFilters(fs, 16))
	loadEvents(t, db, "")
	require.NoError(t, db.Close())
	require.NoError(t, fs.Remove(dir+"/MANIFEST"))
	_, err := siftdb.Repair(t.Context(), dir, "repaired", &siftdb.Options{FS: fs})
	require.NoError(t, err)
	db = openAt(t, "repaired", siftdb.Options{FS: fs})
	require.NoError(t, db.Flush())
	require.Empty(t, scanKeys(t, db, emptyWindow(2000)))
	require.Positive(t, db.Stats().RangeSkips)
}
