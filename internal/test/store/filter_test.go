package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func requireWithinBudget(t *testing.T, db *siftdb.DB, keys int, bitsPerKey float64) {
	t.Helper()
	stats, budget, tables := db.Stats(), float64(keys)*bitsPerKey/8, 0
	for _, level := range stats.Levels {
		tables += level.Tables
	}
	require.InDelta(t, budget, float64(stats.FilterBytes), budget/10+float64(64*tables), "%+v", stats.Levels)
}

func TestFiltersKeepToTheBudget(t *testing.T) {
	for _, keys := range []int{5_000, 13_000, 30_000, 70_000} {
		for name, order := range map[string][]int{"random": shuffled(keys), "in key order": ascending(keys)} {
			t.Run(fmt.Sprint(keys, " ", name), func(t *testing.T) {
				db := open(t, siftdb.Options{MemtableSize: 128 << 10})
				load(t, db, order, 40)
				requireWithinBudget(t, db, keys, 10)
			})
		}
	}
}

func TestALoadInKeyOrderIsNotRewritten(t *testing.T) {
	db := open(t, siftdb.Options{MemtableSize: 64 << 10, Durability: siftdb.Written}) // small syncs would also pad the log
	load(t, db, ascending(20_000), 100)
	require.Less(t, db.Stats().WriteAmplification, 2.2) // each write goes to the log and to one table
}

func TestFiltersFollowAChangedBudget(t *testing.T) {
	const keys = 20_000
	opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: 128 << 10, Filter: &siftdb.FilterOptions{Disabled: true}}
	db := open(t, opts)
	load(t, db, shuffled(keys), 20)
	require.Zero(t, db.Stats().FilterBytes)
	for _, next := range []struct {
		filter *siftdb.FilterOptions
		bits   float64
	}{{nil, 10}, {&siftdb.FilterOptions{BitsPerKey: 20}, 20}, {nil, 20}, {&siftdb.FilterOptions{BitsPerKey: 5}, 5}} {
		require.NoError(t, db.Close())
		opts.Filter = next.filter
		db = open(t, opts)
		settle(t, db)
		requireWithinBudget(t, db, keys, next.bits)
	}
}

func TestFiltersSaveReadsAndTheDefaultSavesMost(t *testing.T) {
	const keys = 60_000
	reads := func(filter siftdb.FilterOptions) (count uint64, bitsPerKey float64) {
		db := open(t, siftdb.Options{MemtableSize: 64 << 10, CacheSize: -1, Filter: &filter})
		for batch := range 60 { // frequent calls of Settle give the three stores the same shape
			load(t, db, shuffled(keys)[batch*1000:][:1000], 20)
		}
		for i := range keys {
			has, err := db.Has(absent(i))
			require.True(t, !has && err == nil)
		}
		stats := db.Stats()
		require.Greater(t, len(stats.Levels), 1)
		if !filter.Disabled {
			require.Equal(t, stats.FalsePositives, stats.BlockReads)
		}
		return stats.BlockReads, float64(8*stats.FilterBytes) / keys
	}
	none, _ := reads(siftdb.FilterOptions{Disabled: true})
	shaped, bits := reads(siftdb.FilterOptions{})
	uniform, _ := reads(siftdb.FilterOptions{Uniform: true, BitsPerKey: bits})
	require.Less(t, float64(shaped), 0.03*float64(none))
	require.Less(t, shaped, uniform)
}

func TestPrefixFiltersSpareOnlyScansWithinOnePrefix(t *testing.T) {
	db := open(t, siftdb.Options{CacheSize: -1, Filter: &siftdb.FilterOptions{BitsPerKey: 20, Prefix: siftdb.PrefixThrough('/', 1)}})
	for _, user := range []string{"b", "c", "d"} { // three tables that span a to z
		for _, key := range []string{"a/0", user + "/1", user + "/2", "z/0"} {
			put(t, db, key, "")
		}
		require.NoError(t, db.Flush())
	}
	for _, c := range []struct {
		span         siftdb.Range
		keys         []string
		reads, skips uint64
	}{
		{siftdb.Prefix([]byte("c/")), []string{"c/1", "c/2"}, 1, 2},
		{span("c/2", "c/9"), []string{"c/2"}, 1, 2},
		{siftdb.Prefix([]byte("m/")), nil, 0, 3},
		{siftdb.Prefix([]byte("c")), []string{"c/1", "c/2"}, 3, 0},
		{span("c/", "d/2"), []string{"c/1", "c/2", "d/1"}, 3, 0},
	} {
		before := db.Stats()
		require.Equal(t, c.keys, scanKeys(t, db, c.span))
		require.Equal(t, c.reads, db.Stats().BlockReads-before.BlockReads, "%s", c.span)
		require.Equal(t, c.skips, db.Stats().PrefixSkips-before.PrefixSkips, "%s", c.span)
	}
}

func TestExplainTellsEachStep(t *testing.T) {
	db := open(t, siftdb.Options{})
	for _, table := range [][]string{{"a", "m", "z"}, {"v", "y"}, {"b", "w"}} {
		for _, key := range table {
			put(t, db, key, "value")
		}
		require.NoError(t, db.Flush())
	}
	explain := func(key string) (path []string) {
		trace, err := db.Explain([]byte(key))
		require.NoError(t, err)
		for _, s := range trace.Steps {
			path = append(path, fmt.Sprint(s.Level, " ", s.Verdict, " ", s.Source))
		}
		return append(path, trace.Reason)
	}
	require.Equal(t, []string{"-1 filter said no ", "0 filter said no ", "0 out of range ", "0 found disk", "found"}, explain("m"))
	require.Equal(t, "0 found cache", explain("m")[3])
	require.Equal(t, "absent", explain("n")[4])
	require.NoError(t, db.DeleteRange(span("l", "n")))
	require.Equal(t, "range deleted", explain("m")[4])
	require.NoError(t, db.Delete([]byte("m")))
	require.Equal(t, []string{"-1 found ", "deleted"}, explain("m"))
}
