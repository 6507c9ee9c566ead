package memtable

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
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

// counted returns a table like a store's, and a function that gives its memory.
func counted(t *testing.T, size int) (*Versioned, func() uint64) {
	account := memory.NewAccount(0, 0)
	table := NewAfter(engine.Only, account, 0, size)
	t.Cleanup(func() { table.Release() })
	return table, func() uint64 { return account.Bytes(memory.Memtables) }
}

// fill puts values of one size until the table is full, and calls each after every write.
func fill(table *Versioned, valueSize int, each func(key []byte)) {
	for i := 0; ; i++ {
		key, value := numbered(i), bytes.Repeat(numbered(i), valueSize/4)
		if asTable(table).Put(key, value) != nil {
			return
		}
		each(key)
	}
}

func TestATableGrowsWithItsContentAndNeverMovesIt(t *testing.T) {
	const size = 4 << 20
	for valueSize, mostWhenFull := range map[int]float64{4: 0.4, 100: 1.2, 5000: 1.05, 40_000: 1.15, 300_000: 1.5} {
		table, held := counted(t, size)
		var early []Entry
		fill(table, valueSize, func(key []byte) {
			e, _ := asTable(table).Get(key)
			early = append(early, e)
			if held() > uint64(2000+3*table.Size()+400*table.Writes()) {
				t.Fatalf("%d writes of %d bytes take %d", table.Writes(), valueSize, held())
			}
		})
		require.Greater(t, table.Fullness(entry.Size{Bytes: valueSize + 20, Writes: 1}), 1.0)
		require.Less(t, float64(held())/size, mostWhenFull, valueSize)
		for i, e := range early {
			late, _ := asTable(table).Get(e.Key)
			if !bytes.Equal(late.Value, bytes.Repeat(numbered(i), valueSize/4)) || &late.Value[0] != &e.Value[0] {
				t.Fatalf("value %d of %d bytes is wrong, or has moved", i, valueSize)
			}
		}
	}
}

func TestEachWriteOfMixedBatchesComesBackAsItWasEncoded(t *testing.T) {
	random, table := rand.New(rand.NewPCG(1, 2)), NewAfter(engine.Only, nil, 7, 1<<20)
	var want []byte
	for _, size := range []int{10, 3 * chunkBytes, entry.SharedBatchBytes, 10, chunkBytes} {
		var b entry.Batch
		for len(b.Data) < size {
			value := bytes.Repeat([]byte{byte(b.Count)}, random.IntN(min(size, 1<<random.IntN(21))))
			require.NoError(t, b.Add(&entry.Write{Key: numbered(random.IntN(50)), Value: value}))
		}
		table.Apply(b)
		want = append(want, b.Data...)
	}
	var got []byte
	for seq := uint64(8); seq <= table.LastSeq(); seq++ {
		got = append(got, table.EncodedWrite(seq)...)
	}
	require.True(t, bytes.Equal(want, got))
}

func TestReadersSeeEveryWriteWhileATableGrows(t *testing.T) {
	const count = 20_000
	table := NewAfter(engine.Only, nil, 0, 2<<20)
	var readers sync.WaitGroup
	readers.Go(func() {
		for written := 0; written < count; {
			if written = table.Writes(); written == 0 {
				continue
			}
			key := numbered(written - 1)
			_, found := asTable(table).Get(key)
			inRange := slices.Collect(asTable(table).Range(key, numbered(written)))
			if !assert.True(t, found && len(inRange) == 1 && table.MayContain(keys.Hash(key))) {
				return
			}
		}
	})
	for i := range count {
		assert.NoError(t, asTable(table).Put(numbered(i), nil))
	}
	readers.Wait()
}

func TestAnyVersionIsALogarithmOfStepsAway(t *testing.T) {
	const count = 200_000
	table := NewAfter(engine.Only, nil, 0, 16<<20)
	table.Apply(batchOf(t, count, func(i int) entry.Write { return entry.Write{Key: numbered(i % 2), Value: numbered(i)} }))
	x := table.index.Load()
	for want := writeIndex(2); want <= count; want += 194 {
		steps := 0
		for r := writeIndex(count); r > want; steps++ {
			r = x.towards(r, want)
		}
		require.LessOrEqual(t, steps, 3*bits.Len(count))
		var v entry.Version
		require.True(t, table.GetAt(numbered(1), uint64(want)+1, &v))
		require.Equal(t, numbered(int(want)-1), v.Value)
	}
}

func TestAnOversizedBatchSortsInLittleSpace(t *testing.T) {
	const count = 2*maxSortItems + 1000
	order := rand.New(rand.NewPCG(1, 2)).Perm(count)
	b := batchOf(t, count, func(i int) entry.Write { return entry.Write{Key: numbered(order[i])} })
	account, mostWork := memory.NewAccount(1<<30, 1<<20), uint64(0)
	account.TrimCache = func() { mostWork = max(mostWork, account.Bytes(memory.Work)) }
	table := NewAfter(engine.Only, account, 0, 1<<20)
	defer table.Release()
	table.Apply(b)
	next := 0
	for e := range asTable(table).Range(nil, nil) {
		if next++; int(binary.BigEndian.Uint32(e.Key)) != next-1 {
			t.Fatal("out of order at", next)
		}
	}
	require.Equal(t, count, next)
	require.Less(t, account.Bytes(memory.Memtables), uint64(len(b.Data)+16*count))
	require.NotZero(t, mostWork)
	require.Less(t, mostWork, uint64(32*maxSortItems))
	require.Zero(t, account.Bytes(memory.Work))
}

func TestSkipStopsAtTheFirstNewerKeyOrAtTheBound(t *testing.T) {
	const count = 3000
	random, table := rand.New(rand.NewPCG(1, 2)), NewAfter(engine.Only, nil, 0, 1<<20)
	order, seqOf := random.Perm(count), make([]uint64, count)
	table.Apply(batchOf(t, count, func(i int) entry.Write {
		seqOf[order[i]] = uint64(i + 1)
		return entry.Write{Key: numbered(order[i])}
	}))
	c := table.AppendSources(entry.MaxSeq, nil)[0].Cursor.(iterator.Skipper)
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
func sampledKeys(table *Versioned, now int64) (live, deleted float64) {
	table.Sample(func(_ []byte, newest *entry.Version, weight float64) {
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
		table := NewAfter(engine.Only, nil, 0, 16<<20)
		table.Apply(batchOf(t, 2*count, func(i int) entry.Write {
			return entry.Write{Kind: entry.Expiring, Expiry: int64(i - count + 1), Key: numbered(i % count)}
		}))
		table.Apply(batchOf(t, count/10, func(i int) entry.Write {
			return entry.Write{Kind: entry.Tombstone, Key: numbered(i)}
		}))
		live, deleted := sampledKeys(table, 0)
		require.InDeltaSlice(t, []int{count * 9 / 10, count / 10}, []float64{live, deleted}, 0.01)
		live, _ = sampledKeys(table, int64(count/4))
		require.InDelta(t, count*3/4, live, tolerance)
	}
}

func TestLaterTablesReuseTheMemoryOfAReleasedOneAndKeepNothingOfIt(t *testing.T) {
	const size, rounds = 1 << 20, 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	key, value := make([]byte, 4), make([]byte, 100)
	for round := range rounds {
		table, held := counted(t, size)
		versions := 1 + round%2
		for i, public := 0, asTable(table); public.Put(binary.BigEndian.AppendUint32(key[:0], uint32(round<<20+i/versions)), value) == nil; {
			i++
		}
		require.Equal(t, (table.Writes()+versions-1)/versions, table.KeyCount())
		var passed, linked int
		for i := range 1000 {
			if table.MayContain(keys.Hash(binary.BigEndian.AppendUint32(key[:0], uint32((round-1)<<20+i)))) {
				passed++
			}
			if table.index.Load().older(writeIndex(i+1)) != 0 {
				linked++
			}
		}
		require.Less(t, passed, 50, "keys of the last table that pass the filter")
		require.Equal(t, 1000-1000/versions, linked)
		table.Release()
		require.Zero(t, held())
	}
	runtime.ReadMemStats(&after)
	if memory.OffHeap {
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(rounds*size/8))
	}
}

func TestABatchThatATableKeptIsNeverOverwritten(t *testing.T) {
	b := batchOf(t, 1, func(int) entry.Write {
		return entry.Write{Key: []byte("k"), Value: make([]byte, entry.SharedBatchBytes-7)}
	})
	require.Len(t, b.Data, entry.SharedBatchBytes, "the size of a chunk")
	want := bytes.Clone(b.Data)

	kept, _ := counted(t, 1<<20)
	kept.Apply(b)
	require.Same(t, &b.Data[0], &kept.EncodedWrite(1)[0])
	kept.Release()

	other, _ := counted(t, 32<<20)
	require.NoError(t, asTable(other).Put([]byte("other"), make([]byte, 9<<20)))
	require.True(t, bytes.Equal(want, b.Data))
}
