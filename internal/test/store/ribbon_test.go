package store

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

var ribbon = &siftdb.FilterOptions{Kind: siftdb.Ribbon}

func ribbonTables(stats siftdb.Stats) (count int) {
	for _, level := range stats.Levels {
		count += level.RibbonTables
	}
	return count
}

// loadInRuns loads 60,000 keys, in steps that give every store the same shape, and looks up absent keys.
func loadInRuns(t *testing.T, filter siftdb.FilterOptions) siftdb.Stats {
	const keys = 60_000
	db, order := open(t, siftdb.Options{MemtableSize: 128 << 10, CacheSize: -1, Filter: &filter}), shuffled(keys)
	for batch := range 30 {
		load(t, db, order[batch*2000:][:2000], 20)
	}
	for i := range 4 * keys {
		if has, err := db.Has(fmt.Append(absent(i/4), i%4)); has || err != nil {
			t.Fatal(i, has, err)
		}
	}
	requireWithinBudget(t, db, keys, 10)
	require.NoError(t, db.Verify(t.Context()))
	return db.Stats()
}

func TestRibbonWastesFarFewerReadsInTheSameMemory(t *testing.T) {
	asBloom, asRibbon := loadInRuns(t, siftdb.FilterOptions{}), loadInRuns(t, *ribbon)
	require.Zero(t, ribbonTables(asBloom))
	require.Less(t, asRibbon.BlockReads, asBloom.BlockReads/5)
	last := asRibbon.Levels[len(asRibbon.Levels)-1]
	require.InEpsilon(t, last.PredictedRate, last.ObservedRate, 0.2)
}

func TestEachKindDividesTheBudgetByItsOwnCurve(t *testing.T) {
	for kind, slope := range map[siftdb.FilterKind]float64{siftdb.Bloom: math.Ln2 * math.Ln2, siftdb.Ribbon: math.Ln2 / 1.04} {
		db := open(t, siftdb.Options{Filter: &siftdb.FilterOptions{Kind: kind}})
		load(t, db, shuffled(100_000), 0)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		load(t, db, shuffled(100_000)[:1000], 0)
		levels := db.Stats().Levels
		require.Len(t, levels, 2)
		require.InDelta(t, math.Log(100)/slope, levels[0].BitsPerKey-levels[1].BitsPerKey, 0.5, kind)
	}
}

func TestAStoreRemembersItsKindAndMayHoldBoth(t *testing.T) {
	dir := t.TempDir()
	step := func(filter *siftdb.FilterOptions, work func(*siftdb.DB), kind siftdb.FilterKind, ribbons int) {
		t.Helper()
		db := openAt(t, dir, siftdb.Options{FS: vfs.OS(), Filter: filter})
		work(db)
		require.Equal(t, kind, db.Stats().FilterKind)
		require.Equal(t, ribbons, ribbonTables(db.Stats()))
		getEach(t, db, 1000)
		require.NoError(t, db.Verify(t.Context()))
		require.NoError(t, db.Close())
	}
	add := func(n int) func(*siftdb.DB) { return func(db *siftdb.DB) { load(t, db, shuffled(5000)[:n], 1000) } }
	compact := func(db *siftdb.DB) { require.NoError(t, db.Compact(t.Context(), siftdb.Range{})) }
	step(nil, func(db *siftdb.DB) { add(5000)(db); compact(db) }, siftdb.Bloom, 0)
	step(ribbon, func(*siftdb.DB) {}, siftdb.Ribbon, 0)
	step(&siftdb.FilterOptions{Disabled: true}, func(*siftdb.DB) {}, siftdb.Ribbon, 0)
	step(nil, add(200), siftdb.Ribbon, 1)
	step(&siftdb.FilterOptions{}, func(db *siftdb.DB) {
		trace, err := db.Explain(absent(2500))
		require.NoError(t, err)
		require.Equal(t, []siftdb.FilterKind{siftdb.Ribbon, siftdb.Bloom}, []siftdb.FilterKind{trace.Steps[1].FilterKind, trace.Steps[2].FilterKind})
	}, siftdb.Bloom, 1)
	step(nil, compact, siftdb.Bloom, 0)
}

func TestPrefixFiltersAreRibbonsToo(t *testing.T) {
	wasted := func(kind siftdb.FilterKind) uint64 {
		db := open(t, siftdb.Options{CacheSize: -1, Filter: &siftdb.FilterOptions{Kind: kind, BitsPerKey: 8, Prefix: siftdb.FixedPrefix(len(key(0)))}})
		load(t, db, everyOther(0, 40_000), 0)
		for i := range 40_000 {
			require.Len(t, scanKeys(t, db, siftdb.Prefix(key(i))), 1-i%2)
		}
		return 20_000 - db.Stats().PrefixSkips
	}
	require.Less(t, wasted(siftdb.Ribbon), wasted(siftdb.Bloom)/3)
}

func TestRepairAndCheckpointKeepTheKind(t *testing.T) {
	dir := t.TempDir()
	store, copied := filepath.Join(dir, "store"), filepath.Join(dir, "checkpoint")
	db := openAt(t, store, siftdb.Options{FS: vfs.OS(), Filter: ribbon})
	load(t, db, shuffled(1000), 1000)
	require.NoError(t, db.Checkpoint(t.Context(), copied))
	require.NoError(t, db.Close())
	require.NoError(t, os.Remove(filepath.Join(store, "MANIFEST")))
	for _, from := range []string{store, copied} {
		_, err := siftdb.Repair(t.Context(), from, from+"-repaired", nil)
		require.NoError(t, err)
		db := openAt(t, from+"-repaired", siftdb.Options{FS: vfs.OS()})
		require.NoError(t, db.Flush())
		getEach(t, db, 1000)
		require.Equal(t, 1, ribbonTables(db.Stats()), from)
	}
}
