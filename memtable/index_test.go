package memtable

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/keys/keytest"
	"github.com/siftdb/siftdb/internal/engine"
)

func asTable(v *Versioned) *Table { return &Table{writes: v} }

func apply(t *testing.T, table *Versioned, writes ...entry.Write) {
	var b entry.Batch
	for _, w := range writes {
		require.NoError(t, b.Add(&w))
	}
	table.Apply(b)
}

func sorted(table *Versioned) (found []string) {
	var m iterator.Merging
	m.Init(table.AppendSources(entry.MaxSeq, nil))
	for key := m.SeekGE(nil); key != nil; key = m.Step() {
		found = append(found, string(key))
	}
	return found
}

func TestAwkwardKeysSortHoweverOftenTheyAreAskedFor(t *testing.T) {
	random, table, model := rand.New(rand.NewPCG(1, 1)), NewAfter(engine.Only, nil, 0, 2<<20), map[string]bool{}
	for _, count := range []int{1, 1, 70, 9000, 600, 60, 1, 0, 5, 9000} {
		for range count {
			key := keytest.Awkward(random)
			apply(t, table, entry.Write{Key: key})
			model[string(key)] = true
			require.True(t, table.MayContain(keys.Hash(key)))
		}
		require.Equal(t, slices.Sorted(maps.Keys(model)), sorted(table))
		require.Equal(t, len(model), table.KeyCount())
	}
}

func TestKeysThatDifferOnlyInTrailingZerosSort(t *testing.T) {
	table, want := NewAfter(engine.Only, nil, 0, 1<<20), make([]string, 300)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(want)) {
		want[i] = string(make([]byte, i+1))
		apply(t, table, entry.Write{Key: []byte(want[i])})
	}
	assert.Equal(t, want, sorted(table))
}

func TestAScanAfterEachWriteLeavesFewRuns(t *testing.T) {
	random, table := rand.New(rand.NewPCG(1, 1)), NewAfter(engine.Only, nil, 0, 1<<20)
	for range 4096 {
		apply(t, table, entry.Write{Key: keytest.Awkward(random)})
		require.LessOrEqual(t, len(table.AppendSources(entry.MaxSeq, nil)), 5)
	}
}

func TestOldVersionsStayReadableAndTheNewestDecidesIfAKeyIsDead(t *testing.T) {
	table, a, b, c, d := NewAfter(engine.Only, nil, 100, 1<<10), []byte("a"), []byte("b"), []byte("c"), []byte("d")
	apply(t, table, entry.Write{Key: a, Value: b}, entry.Write{Key: b, Value: b}, entry.Write{Key: c, Value: c})
	apply(t, table, entry.Write{Kind: entry.Expiring, Expiry: 50, Key: a, Value: d},
		entry.Write{Kind: entry.Tombstone, Key: b}, entry.Write{Kind: entry.RangeTombstone, Key: c, Value: d})

	var v entry.Version
	assert.False(t, table.GetAt(a, 100, &v))
	require.True(t, table.GetAt(a, 103, &v))
	assert.Equal(t, entry.Version{Seq: 101, Value: b}, v)
	require.True(t, table.GetAt(a, 104, &v))
	assert.Equal(t, entry.Version{Seq: 104, Kind: entry.Expiring, Expiry: 50, Value: d}, v)

	live, deleted := sampledKeys(table, 50)
	assert.Equal(t, [2]float64{1, 1}, [2]float64{live, deleted}, "a has expired, and b is deleted")
}

func TestKeysWithTheSameSlotAndTagAreToldApart(t *testing.T) {
	table := NewAfter(engine.Only, nil, 0, 64)
	// Slot and tag have about 32 bits here, so a collision takes about 70,000 keys.
	seen := map[uint64]uint32{}
	var first, second []byte
	for i := uint32(0); first == nil; i++ {
		second = binary.BigEndian.AppendUint32(second[:0], i)
		slot, tag := table.index.Load().firstSlot(second)
		hash := uint64(slot)<<32 | uint64(tag)
		if earlier, ok := seen[hash]; ok {
			first = binary.BigEndian.AppendUint32(nil, earlier)
		}
		seen[hash] = i
	}
	require.NoError(t, asTable(table).Put(first, []byte("first")))
	_, found := asTable(table).Get(second)
	require.False(t, found)
	require.NoError(t, asTable(table).Put(second, []byte("second")))
	for want, key := range map[string][]byte{"first": first, "second": second} {
		got, _ := asTable(table).Get(key)
		assert.Equal(t, want, string(got.Value))
	}
}
