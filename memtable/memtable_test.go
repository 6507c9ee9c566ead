package memtable_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/memtable"
)

func newTable(t *testing.T, size int) *memtable.Table {
	table, err := memtable.New(memtable.Config{Size: size})
	require.NoError(t, err)
	return table
}

func TestATableAgreesWithAMap(t *testing.T) {
	table, model := newTable(t, 0), map[string]memtable.Entry{}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() []byte { return fmt.Append(nil, random.IntN(300)) }
	for i := range 1000 {
		e := memtable.Entry{Key: pick(), Deleted: random.IntN(4) == 0}
		if e.Deleted {
			require.NoError(t, table.Delete(e.Key))
		} else {
			e.Value = pick()[1:]
			require.NoError(t, table.Put(e.Key, e.Value))
		}
		model[string(e.Key)] = e

		start, end := pick(), pick()
		got, ok := table.Get(start)
		require.Equal(t, model[string(start)], got)
		require.Equal(t, got.Key != nil, ok)
		var want []memtable.Entry
		for _, key := range slices.Sorted(maps.Keys(model)) {
			if string(start) <= key && key < string(end) {
				want = append(want, model[key])
			}
		}
		require.Equal(t, want, slices.Collect(table.Range(start, end)))
		require.Equal(t, i+1, table.Writes())
	}
}

func TestARefusedWriteChangesNothing(t *testing.T) {
	table := newTable(t, 1000)
	require.NoError(t, table.Put([]byte("a"), make([]byte, 600)))
	size := table.Size()
	assert.ErrorIs(t, table.Put([]byte("a"), make([]byte, 500)), memtable.ErrFull)
	assert.ErrorIs(t, table.Delete(nil), siftdb.ErrEmptyKey)
	assert.ErrorIs(t, table.Delete(make([]byte, siftdb.MaxKeySize+1)), siftdb.ErrTooLarge)
	e, _ := table.Get([]byte("a"))
	assert.Len(t, e.Value, 600)
	assert.Equal(t, size, table.Size())
	assert.NoError(t, table.Put([]byte("b"), make([]byte, 300)))

	_, err := memtable.New(memtable.Config{Size: -1})
	assert.ErrorContains(t, err, "Size")
}

func TestALoopIgnoresWritesMadeDuringIt(t *testing.T) {
	table := newTable(t, 1000)
	require.NoError(t, table.Put([]byte("a"), nil))
	require.NoError(t, table.Put([]byte("c"), []byte("old")))
	var seen []string
	for e := range table.Range(nil, nil) {
		require.NoError(t, table.Put([]byte("b"), nil))
		require.NoError(t, table.Put([]byte("c"), []byte("new")))
		seen = append(seen, string(e.Key)+string(e.Value))
	}
	assert.Equal(t, []string{"a", "cold"}, seen)
}

func TestConcurrentWritersEachSeeTheirOwnKeys(t *testing.T) {
	table := newTable(t, 1<<20)
	var writers sync.WaitGroup
	for w := range byte(4) {
		writers.Go(func() {
			for i := range 200 {
				assert.NoError(t, table.Put([]byte{w, byte(i)}, nil))
				assert.Len(t, slices.Collect(table.Range([]byte{w}, []byte{w + 1})), i+1)
			}
		})
	}
	writers.Wait()
}
