package store

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// The last keys are only in the log.
func BenchmarkFollowerGet(b *testing.B) {
	path, opts := b.TempDir(), siftdb.Options{Durability: siftdb.Written, MemtableSize: 4 << 20, CacheSize: 256 << 20}
	db := openAt(b, path, opts)
	load(b, db, shuffled(benchKeys), 50)
	for _, i := range shuffled(benchKeys)[:30_000] {
		require.NoError(b, db.Put(key(i), value(i, 50)))
	}
	opts.Follow = true
	follower, present, missing := openAt(b, path, opts), sample(key), sample(absent)
	b.Run("present/writer", func(b *testing.B) { benchLookups(b, db, present, nil) })
	b.Run("present/follower", func(b *testing.B) { benchLookups(b, follower, present, nil) })
	b.Run("absent/writer", func(b *testing.B) { benchLookups(b, db, missing, siftdb.ErrNotFound) })
	b.Run("absent/follower", func(b *testing.B) { benchLookups(b, follower, missing, siftdb.ErrNotFound) })
}

// watching calls fn with the number of each commit, from now until the benchmark ends.
func watching(b *testing.B, db *siftdb.DB, fn func(n int)) (ended chan error) {
	ended = make(chan error, 1)
	n, from := 0, db.Position()
	go func() {
		ended <- db.Watch(b.Context(), from, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
			n++
			fn(n)
			return nil
		})
	}()
	return ended
}

// One operation is a Buffered Put. The watcher's lag is the time from the last one until it hears of it.
func BenchmarkPutBesideAWatcher(b *testing.B) {
	for _, watcher := range []string{"none", "writer", "follower"} {
		b.Run(watcher, func(b *testing.B) {
			path, opts := b.TempDir(), siftdb.Options{Durability: siftdb.Buffered}
			db, data := openAt(b, path, opts), value(0, 100)
			watched, heardLast := db, make(chan error, 1)
			if watcher == "follower" {
				watched = openAt(b, path, siftdb.Options{Follow: true})
			}
			ended := heardLast
			if watcher != "none" {
				ended = watching(b, watched, func(n int) {
					if n == b.N {
						heardLast <- nil
					}
				})
			}
			b.ResetTimer()
			for i := range b.N {
				if err := db.Put(key(i*7919%benchKeys), data); err != nil {
					b.Fatal(err)
				}
			}
			b.StopTimer()
			if start := time.Now(); watcher != "none" {
				select {
				case err := <-heardLast:
					require.NoError(b, err)
					b.ReportMetric(time.Since(start).Seconds()*1000, "ms-lag")
				case err := <-ended:
					b.Fatal(err)
				}
			}
		})
	}
}

// It reports the median time from the start of a Synced Put until a watcher hears of it.
func BenchmarkWatchLatency(b *testing.B) {
	db, heard := openAt(b, b.TempDir(), siftdb.Options{}), make(chan time.Time)
	watching(b, db, func(int) { heard <- time.Now() })
	var waits []time.Duration
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		require.NoError(b, db.Put(key(i), nil))
		waits = append(waits, (<-heard).Sub(start))
	}
	slices.Sort(waits)
	b.ReportMetric(float64(waits[len(waits)/2].Microseconds()), "µs-median")
}

// One operation is a Synced Put beside 10,000 watchers, each of one key, until its watcher hears of it.
func BenchmarkPutBesideManyWatchers(b *testing.B) {
	const watchers = 10_000
	db, heard := openAt(b, b.TempDir(), siftdb.Options{}), make(chan struct{})
	for i := range watchers {
		go func() {
			_ = db.Watch(b.Context(), siftdb.Position{}, siftdb.Prefix(key(i)), func(_ siftdb.Position, commit *siftdb.Batch) error {
				if commit.Len() > 0 {
					heard <- struct{}{}
				}
				return nil
			})
		}()
	}
	for i := 0; b.Loop(); i++ {
		require.NoError(b, db.Put(key(i%watchers), nil))
		<-heard
	}
}

// One operation appends 1% to a store of 2 GB, and updates its backup.
func BenchmarkBackupUpdate(b *testing.B) {
	const keys, valueSize = 2_000_000, 1000
	path := b.TempDir()
	db, next := openAt(b, filepath.Join(path, dir), siftdb.Options{}), 0
	appendAndBackUp := func(ctx context.Context, count int) siftdb.BackupReport {
		loader := db.NewLoader()
		for end := next + count; next < end; next++ {
			_ = loader.Put(key(next), value(next, valueSize)) // Close returns the error
		}
		require.NoError(b, errors.Join(loader.Close(), db.Settle(ctx)))
		return backUp(b, db, filepath.Join(path, backupDir))
	}
	appendAndBackUp(b.Context(), keys)
	var most float64
	for b.Loop() {
		r := appendAndBackUp(b.Context(), keys/100)
		most = max(most, 100*float64(r.BytesCopied)/float64(r.BytesCopied+r.BytesKept))
	}
	b.ReportMetric(most, "%-copied")
}
