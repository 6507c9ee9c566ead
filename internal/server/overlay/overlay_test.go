package overlay

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/vfs"
)

func openStore(t *testing.T) *siftdb.DB {
	db, err := siftdb.Open("store", &siftdb.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

type item struct {
	value  string
	expiry time.Time
}

var names = strings.Fields("a b ba bb bc c")

func requireSame(t *testing.T, o *Overlay, model map[string]item) {
	t.Helper()
	for _, name := range names {
		want, exists := model[name]
		value, found, err := o.Get([]byte(name))
		require.NoError(t, err)
		require.True(t, found == exists && string(value) == want.value, name)
		size, _, _ := o.Size([]byte(name))
		expiry, _, _ := o.Expiry([]byte(name))
		require.True(t, size == len(want.value) && expiry.Equal(want.expiry), name)
	}
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(name string) bool { return name < "ba" || name[0] != 'b' })
	it := o.NewIterator([]byte("b"))
	for ok := it.SeekGE([]byte("ba")); ok; ok, want = it.Next(), want[1:] {
		require.Equal(t, want[0], string(it.Key()))
		require.True(t, model[want[0]].value == string(it.Value()) && model[want[0]].expiry.Equal(it.Expiry()))
	}
	require.NoError(t, it.Close())
	require.Empty(t, want)
}

// changeBoth makes one random write. It returns the value if that was a Put.
func changeBoth(t *testing.T, r *rand.Rand, o *Overlay, model map[string]item) (put []byte) {
	name, other := names[r.IntN(len(names))], names[r.IntN(len(names))]
	size, expiry := []int{0, 3, 20, 300, LargeBytes}[r.IntN(5)], []time.Time{{}, time.UnixMilli(5e12 + r.Int64N(9))}[r.IntN(2)]
	old, exists := model[name]
	var err error
	switch op := r.IntN(20); {
	case op < 6:
		put = bytes.Repeat([]byte{'a' + byte(r.IntN(26))}, size)
		model[name], err = item{string(put), expiry}, o.Put([]byte(name), put, expiry)
	case op < 11:
		value, err := o.Edit([]byte(name), size+1)
		require.NoError(t, err)
		want := append([]byte(old.value), make([]byte, max(size+1-len(old.value), 0))...)
		value[size], want[size] = '!', '!'
		model[name] = item{string(want), old.expiry}
	case op < 14 && exists && other != name:
		model[other], err = old, o.Copy([]byte(name), []byte(other))
	case op < 16 && exists:
		model[name], err = item{old.value, expiry}, o.SetExpiry([]byte(name), expiry)
	case op < 19:
		delete(model, name)
		err = o.Delete([]byte(name))
	default:
		clear(model)
		err = o.DeleteAll()
	}
	require.NoError(t, err)
	return put
}

func TestAnOverlayBehavesLikeAMap(t *testing.T) {
	db, r, model := openStore(t), rand.New(rand.NewPCG(1, 2)), map[string]item{}
	var uncommitted []*Overlay
	free := []*Overlay{{}, {}, {}}
	for range 500 {
		o := free[0]
		o.Open(db.Snapshot())
		for _, earlier := range uncommitted {
			o.Stack(earlier)
		}
		requireSame(t, o, model)
		for range r.IntN(6) {
			o.SetSavepoint(siftdb.MaxBatchSize, siftdb.MaxBatchSize)
			saved := maps.Clone(model)
			var puts [][]byte
			for range r.IntN(6) {
				puts = append(puts, changeBoth(t, r, o, model))
				requireSame(t, o, model)
			}
			require.NotContains(t, string(bytes.Join(puts, nil)), "!", "the caller's value was changed")
			if r.IntN(3) == 0 {
				o.Rollback()
				model = saved
			}
		}
		for free, uncommitted = free[1:], append(uncommitted, o); len(free) == 0 || len(uncommitted) > 0 && r.IntN(2) == 0; {
			var batch siftdb.Batch
			uncommitted[0].AddTo(&batch)
			uncommitted[0].Close()
			require.LessOrEqual(t, batch.Len(), len(names)+1)
			require.NoError(t, db.Write(&batch))
			free, uncommitted = append(free, uncommitted[0]), uncommitted[1:]
		}
	}
}

func TestAStackedWriteExpires(t *testing.T) {
	db, now := openStore(t), time.Now()
	require.NoError(t, db.Put([]byte("ba"), []byte("stored")))
	var earlier, later Overlay
	earlier.Open(db.Snapshot())
	defer earlier.Close()
	earlier.SetSavepoint(1000, 1000)
	require.NoError(t, earlier.Put([]byte("ba"), []byte("brief"), now.Add(time.Minute)))
	later.Open(private.API.SnapshotAt(db, now.Add(time.Hour)))
	defer later.Close()
	later.Stack(&earlier)
	requireSame(t, &later, nil)
}

func TestTheLimitCountsFromTheSavepointAndAdmitsOneLargeValue(t *testing.T) {
	var o Overlay
	o.Open(openStore(t).Snapshot())
	defer o.Close()
	for request := range 3 {
		o.SetSavepoint(1000, siftdb.MaxBatchSize)
		_, err := o.Edit(fmt.Append(nil, request), 5000)
		require.NoError(t, err)
		require.ErrorIs(t, o.Put([]byte("more"), nil, time.Time{}), ErrTooLarge)
	}
}

func TestWritesNeverOutgrowABatch(t *testing.T) {
	var o Overlay
	o.Open(openStore(t).Snapshot())
	defer o.Close()
	o.SetSavepoint(siftdb.MaxBatchSize, siftdb.MaxBatchSize)
	value := make([]byte, 1<<20)
	for i := range siftdb.MaxBatchSize/len(value) - 1 {
		require.NoError(t, o.Put(fmt.Append(nil, i), value, time.Time{}))
	}
	require.ErrorIs(t, o.Put([]byte("last"), value, time.Time{}), ErrTooLarge)
}

func TestMemoryFollowsTheWritesThatAreCounted(t *testing.T) {
	db, err := siftdb.Open("store", &siftdb.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	defer db.Close()
	var o Overlay
	o.Open(db.Snapshot())
	o.SetSavepoint(1<<30, 1<<30)
	for i := range 2 * maxRetainedWrites {
		key := fmt.Append(nil, i)
		require.NoError(t, errors.Join(o.Put(key, make([]byte, 1000), time.Time{}), o.Delete(key)))
		require.Zero(t, cap(o.writes[i].value))
	}
	o.Rollback()
	o.Close()
	require.Zero(t, cap(o.writes))
}
