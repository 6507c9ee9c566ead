package store

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// inCrowd calls work once from each of size goroutines, which all start together.
func inCrowd(t testing.TB, size int, work func(i int) error) {
	var all sync.WaitGroup
	start := make(chan struct{})
	for i := range size {
		all.Go(func() {
			<-start
			assert.NoError(t, work(i))
		})
	}
	close(start)
	all.Wait()
}

// One operation is a whole crowd, in which each goroutine commits once.
func BenchmarkCrowd(b *testing.B) {
	addTo := func(db *siftdb.DB, i int) error { _, err := db.Add(key(i), 1); return err }
	for _, kind := range []struct {
		name string
		work func(db *siftdb.DB, i int) error
	}{
		{"put", func(db *siftdb.DB, i int) error { return db.Put(key(i), nil) }},
		{"own-key", addTo},
		{"one-key", func(db *siftdb.DB, _ int) error { return addTo(db, 0) }},
		{"eight-to-a-key", func(db *siftdb.DB, i int) error { return addTo(db, i/8) }},
		{"half-on-one-key", func(db *siftdb.DB, i int) error { return addTo(db, i*(i%2)) }},
		{"own-range", func(db *siftdb.DB, i int) error {
			return db.Update(b.Context(), func(tx *siftdb.Tx) error {
				return tx.Put(key(i), fmt.Append(nil, len(scanKeys(b, tx, siftdb.Prefix(key(i))))))
			})
		}},
	} {
		for _, size := range []int{2000, 8000, 32000} {
			b.Run(fmt.Sprint(kind.name, "/", size), func(b *testing.B) {
				db := openAt(b, b.TempDir(), siftdb.Options{})
				b.ReportAllocs()
				for b.Loop() {
					inCrowd(b, size, func(i int) error { return kind.work(db, i) })
				}
				b.ReportMetric(float64(db.Stats().Syncs)/float64(b.N), "syncs/op")
			})
		}
	}
}

// keepBusy runs goroutines that compute, until the benchmark ends.
func keepBusy(b *testing.B, goroutines int) {
	var ended atomic.Bool
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for !ended.Load() {
				rand.Uint64()
			}
		})
	}
	b.Cleanup(func() {
		ended.Store(true)
		all.Wait()
	})
}

func BenchmarkBusyProcess(b *testing.B) {
	const keys = 60_000
	var batch siftdb.Batch
	for _, i := range shuffled(keys) {
		require.NoError(b, batch.Put(key(i), value(i, 100)))
	}
	for _, kind := range []struct {
		name string
		work func(*testing.B, *siftdb.DB)
	}{
		{"flush", func(b *testing.B, db *siftdb.DB) {
			require.NoError(b, db.Write(&batch))
			require.NoError(b, db.Flush())
		}},
		{"flush-and-compact", func(b *testing.B, db *siftdb.DB) {
			require.NoError(b, db.Write(&batch))
			require.NoError(b, db.Compact(b.Context(), siftdb.Range{}))
		}},
		{"synced-puts", func(b *testing.B, db *siftdb.DB) {
			inCrowd(b, 8, func(i int) (err error) {
				for n := 0; n < 25 && err == nil; n++ {
					err = db.Put(key(i), nil)
				}
				return err
			})
		}},
	} {
		for _, goroutines := range []int{0, 2, 6, 16} {
			b.Run(fmt.Sprint(kind.name, "/", goroutines), func(b *testing.B) {
				db := openAt(b, b.TempDir(), siftdb.Options{})
				keepBusy(b, goroutines)
				for b.Loop() {
					kind.work(b, db)
				}
			})
		}
	}
}
