package bench

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func words(list ...string) (keys [][]byte) {
	for _, word := range list {
		keys = append(keys, []byte(word))
	}
	return keys
}

func generated(t testing.TB, n, lookups int) keySet {
	keys, err := newKeySet(Config{Generate: n, Lookups: lookups})
	require.NoError(t, err)
	return keys
}

func TestFiltersSaveReadsAndTheDefaultSavesMost(t *testing.T) {
	e := newExperiment(t.Context(), vfs.NewMem(), "", 1)
	setups, err := e.compareLookups(generated(t, 50_000, 20_000), 10)
	require.NoError(t, err)
	none, uniform, byDefault := setups[0], setups[1], setups[2]

	assert.GreaterOrEqual(t, byDefault.Runs, 4)
	assert.Equal(t, byDefault.Runs, uniform.Runs)
	assert.Equal(t, byDefault.Tables, uniform.Tables)
	assert.GreaterOrEqual(t, uniform.FilterBytes, byDefault.FilterBytes)
	assert.InEpsilon(t, byDefault.FilterBytes, uniform.FilterBytes, 0.01)
	assert.Greater(t, none.Costs[0].Reads, 0.98*float64(none.Runs-1), "only the smallest level has gaps that reject keys")
	assert.Greater(t, byDefault.Costs[0].Saved, 0.97)
	assert.Less(t, byDefault.Costs[0].Reads, uniform.Costs[0].Reads)
	for _, setup := range setups[1:] {
		assert.InEpsilon(t, none.Costs[0].TablesProbed, setup.Costs[0].TablesProbed, 1e-9, setup.Filter)
		assert.InEpsilon(t, setup.Costs[0].PredictedRate, setup.Costs[0].ObservedRate, 0.25, setup.Filter)
	}
}

func TestTheUniformCopyHasTheFiltersThatTheUniformOptionWrites(t *testing.T) {
	e, keys := newExperiment(t.Context(), vfs.NewMem(), ""), generated(t, 50_000, 1).loaded
	model, err := e.load("uniform", keys, siftdb.FilterOptions{Uniform: true})
	require.NoError(t, err)
	uniform, err := e.refilteredCopy(model, uniformSetup)
	require.NoError(t, err)
	assert.Equal(t, model.stats.FilterBytes, uniform.stats.FilterBytes)
	for i, level := range model.stats.Levels {
		assert.InEpsilon(t, level.PredictedRate, uniform.stats.Levels[i].PredictedRate, 1e-9, "level %d", level.Level)
	}
}

func TestRibbonSavesFarMoreReadsInNoMoreMemory(t *testing.T) {
	testsize.SkipUnlessFull(t)
	e := newExperiment(t.Context(), vfs.NewMem(), "", 1)
	e.ribbon = true
	setups, err := e.compareLookups(generated(t, 50_000, 50_000), 8)
	require.NoError(t, err)
	byDefault, ribbon := setups[2], setups[3]
	assert.Equal(t, byDefault.Tables, ribbon.Tables)
	assert.LessOrEqual(t, ribbon.FilterBytes, byDefault.FilterBytes)
	assert.InEpsilon(t, byDefault.FilterBytes, ribbon.FilterBytes, 0.01)
	assert.Less(t, ribbon.Costs[0].Reads, byDefault.Costs[0].Reads/3)
	assert.InEpsilon(t, ribbon.Costs[0].PredictedRate, ribbon.Costs[0].ObservedRate, 0.25)
}

func TestPrefixFiltersSaveTheReadsOfScans(t *testing.T) {
	e := newExperiment(t.Context(), vfs.NewMem(), "")
	setups, err := e.compareScans(orderKeys(8000, 1000), 10)
	require.NoError(t, err)
	assert.Greater(t, setups[1].Costs[0].Saved, 0.9)
	assert.Positive(t, setups[1].Costs[1].Saved)
}

func TestRangeFiltersSaveTheReadsOfScans(t *testing.T) {
	e := newExperiment(t.Context(), vfs.NewMem(), "")
	setups, err := e.compareRanges(eventKeys(8000, 1000), 10, 16)
	require.NoError(t, err)
	assert.Greater(t, setups[1].Costs[0].Saved, 0.95)
	assert.Less(t, setups[1].Costs[1].Reads, 1.1, "a window that has an event reads only the table of that")
}

func TestTheSameKeysGiveTheSameTreeOfSeveralRuns(t *testing.T) {
	for _, n := range []int{3, 4, 40, 3000} {
		e := newExperiment(t.Context(), vfs.NewMem(), "")
		first, err := e.load("first", generated(t, n, 1).loaded, siftdb.FilterOptions{})
		require.NoError(t, err)
		second, err := e.load("second", generated(t, n, 1).loaded, siftdb.FilterOptions{})
		require.NoError(t, err)
		assert.Equal(t, first.stats.Levels, second.stats.Levels, n)
		tree := trial{store: first}.describe()
		assert.GreaterOrEqual(t, tree.Tables, 3, n)
		if n >= 40 { // the tables of a few keys may share no range, and then they are one run
			assert.GreaterOrEqual(t, tree.Runs, 3, n)
		}
	}
}

func TestKeysInBothListsCountAsPresent(t *testing.T) {
	keys, err := newKeySet(Config{Keys: words("b", "a", "b"), Absent: words("c", "a", "c", "a")})
	require.NoError(t, err)
	assert.ElementsMatch(t, words("a", "b"), keys.loaded)
	assert.Equal(t, words("c"), keys.absent)
	assert.Equal(t, 1, keys.inBoth)
}

func TestMadeUpKeysAreAbsentAndLieBetweenLoadedOnes(t *testing.T) {
	keys, err := newKeySet(Config{Keys: words("a", "a\x000", "b"), Lookups: 10})
	require.NoError(t, err)
	assert.Len(t, sortedSet(keys.absent), 9)
	for _, key := range keys.absent {
		assert.NotContains(t, keys.loaded, key)
		assert.True(t, "a" < string(key) && string(key) < "b", "%q", key)
	}
}

func TestACancelledRunLeavesNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Run(ctx, Config{Generate: 100, Progress: func(string) {
		assert.NotEmpty(t, list(t, dir))
		cancel()
	}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, list(t, dir))
}

func list(t *testing.T, dir string) []os.DirEntry {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	return entries
}
