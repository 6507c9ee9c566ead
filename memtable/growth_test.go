package memtable

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
)

func numbered(i int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(i)) }

// batchOf returns a batch of the writes that write gives for 0 to count-1.
func batchOf(t *testing.T, count int, write func(i int) entry.Write) (b entry.Batch) {
	for i := range count {
		if err := b.Add(new(write(i))); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func TestATableGrowsWithItsContentAndKeepsItsEntries(t *testing.T) {
	table, err := New(Config{Size: 4 << 20})
	require.NoError(t, err)
	var entries []Entry
	var copied writeIndex
	for i := 0; table.Put(numbered(i), bytes.Repeat(numbered(i), 25)) == nil; i++ {
		e, _ := table.Get(numbered(i))
		entries = append(entries, e)
		if memory := table.Memory(engine.Only); memory > uint64(2000+8*table.Size()) || table.copied > copied+2*growthSpread {
			t.Fatalf("write %d took the memory to %d, and the copied writes from %d to %d", i, memory, copied, table.copied)
		}
		copied = table.copied
	}
	require.Greater(t, table.Size(), 4<<20-200)
	for i, early := range entries {
		late, _ := table.Get(numbered(i))
		if want := bytes.Repeat(numbered(i), 25); !bytes.Equal(early.Value, want) || !bytes.Equal(late.Value, want) {
			t.Fatal("wrong value for key", i)
		}
	}
}

func TestReadersSeeEveryWriteWhileATableGrowsAndShrinks(t *testing.T) {
	const count = 20_000
	table := NewAfter(engine.Only, 0, 2<<20, entry.Size{}, new(ArenaPool))
	var readers sync.WaitGroup
	readers.Go(func() {
		for written := 0; written < count; {
			if written = table.Writes(); written == 0 {
				continue
			}
			key := numbered(written - 1)
			_, found := table.Get(key)
			inRange := slices.Collect(table.Range(key, numbered(written)))
			if !assert.True(t, found && len(inRange) == 1 && table.MayContain(engine.Only, keys.Hash(key))) {
				return
			}
		}
	})
	for i := range count {
		assert.NoError(t, table.Put(numbered(i), nil))
		if i == 100 {
			table.Shrink(engine.Only)
			assert.Less(t, table.Memory(engine.Only), uint64(10_000))
		}
	}
	readers.Wait()
}

func TestAnyVersionIsALogarithmOfStepsAway(t *testing.T) {
	const count = 200_000
	table := NewAfter(engine.Only, 0, 16<<20, entry.Size{}, nil)
	table.Apply(engine.Only, batchOf(t, count, func(i int) entry.Write { return entry.Write{Key: numbered(i % 2), Value: numbered(i)} }))
	a := table.arena.Load()
	for want := writeIndex(2); want <= count; want += 194 {
		steps := 0
		for r := writeIndex(count); r > want; steps++ {
			r = a.towards(r, want)
		}
		require.LessOrEqual(t, steps, 3*bits.Len(count))
		var v entry.Version
		require.True(t, table.GetAt(engine.Only, numbered(1), uint64(want)+1, &v))
		require.Equal(t, numbered(int(want)-1), v.Value)
	}
}

func TestAnOversizedBatchSortsInLittleSpace(t *testing.T) {
	const count = 2*maxSortItems + 1000
	order := rand.New(rand.NewPCG(1, 2)).Perm(count)
	b := batchOf(t, count, func(i int) entry.Write { return entry.Write{Key: numbered(order[i])} })
	table := NewAfter(engine.Only, 0, 1<<20, entry.Size{Bytes: len(b.Data), Writes: count}, new(ArenaPool))
	table.Apply(engine.Only, b)
	next := 0
	for e := range table.Range(nil, nil) {
		if next++; int(binary.BigEndian.Uint32(e.Key)) != next-1 {
			t.Fatal("out of order at", next)
		}
	}
	require.Equal(t, count, next)
	require.Less(t, table.Memory(engine.Only), uint64(len(b.Data)+16*count))
	require.Less(t, cap(*itemPool.Get().(*[]sortItem)), 3*maxSortItems)
}

func TestSkipStopsAtTheFirstNewerKeyOrAtTheBound(t *testing.T) {
	const count = 3000
	random, table := rand.New(rand.NewPCG(1, 2)), NewAfter(engine.Only, 0, 1<<20, entry.Size{}, nil)
	order, seqOf := random.Perm(count), make([]uint64, count)
	table.Apply(engine.Only, batchOf(t, count, func(i int) entry.Write {
		seqOf[order[i]] = uint64(i + 1)
		return entry.Write{Key: numbered(order[i])}
	}))
	c := table.AppendSources(engine.Only, entry.MaxSeq, nil)[0].Cursor.(iterator.Skipper)
	for range 2000 {
		from, bound := random.IntN(count), random.IntN(count+1)
		d := iterator.Deletion{Seq: uint64(count - random.IntN(1<<random.IntN(11))), Bound: numbered(bound), Direction: 1}
		at := from
		if bound < from {
			d.Direction, at = -1, from-1
		}
		for d.Reaches(numbered(at)) && at >= 0 && seqOf[at] <= d.Seq {
			at += d.Direction
		}
		var want []byte
		if at >= 0 && at < count {
			want = numbered(at)
		}
		require.Equal(t, want, c.SeekPast(numbered(from), d))
	}
}

// sampledKeys returns how many keys Sample says are live at the time now, and how many are deleted.
func sampledKeys(table *Table, now int64) (live, deleted float64) {
	table.Sample(engine.Only, func(_ []byte, newest *entry.Version, weight float64) {
		if newest.Live(now) {
			live += weight
		} else if newest.Kind == entry.Tombstone {
			deleted += weight
		}
	})
	return live, deleted
}

func TestASampleStandsForTheNewestWritesOfAllKeys(t *testing.T) {
	for count, tolerance := range map[int]float64{200: 0, 100_000: 4000} {
		table := NewAfter(engine.Only, 0, 16<<20, entry.Size{}, nil)
		table.Apply(engine.Only, batchOf(t, 2*count, func(i int) entry.Write {
			return entry.Write{Kind: entry.Expiring, Expiry: int64(i - count + 1), Key: numbered(i % count)}
		}))
		table.Apply(engine.Only, batchOf(t, count/10, func(i int) entry.Write {
			return entry.Write{Kind: entry.Tombstone, Key: numbered(i)}
		}))
		live, deleted := sampledKeys(table, 0)
		require.InDeltaSlice(t, []int{count * 9 / 10, count / 10}, []float64{live, deleted}, 0.01)
		live, _ = sampledKeys(table, int64(count/4))
		require.InDelta(t, count*3/4, live, tolerance)
	}
}

func TestAReusedArenaKeepsNothingOfItsLastTable(t *testing.T) {
	var pool ArenaPool
	first := NewAfter(engine.Only, 0, 1<<10, entry.Size{}, &pool)
	apply(t, first, entry.Write{Key: numbered(1)}, entry.Write{Key: numbered(1)})
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would empty the pool
	first.Release(engine.Only, &pool)
	second := NewAfter(engine.Only, 2, 1<<10, entry.Size{}, &pool)
	require.Same(t, &first.arena.Load().data[0], &second.arena.Load().data[0])
	apply(t, second, entry.Write{Key: []byte("a")}, entry.Write{Key: []byte("b")})
	require.Equal(t, []string{"a", "b"}, sorted(second))
	require.False(t, second.GetAt(engine.Only, []byte("b"), 3, new(entry.Version)))
}
