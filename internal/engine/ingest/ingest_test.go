package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

// smallRuns makes an ingestion of some thousand keys take many runs.
const smallRuns = 32 << 10

// putAll returns a fill that replaces the bucket "m" with the keys in this order.
func putAll(order []int, valueSize int) func(*siftdb.Ingestion) error {
	return func(in *siftdb.Ingestion) error {
		bucket := in.Bucket("m")
		_ = bucket.DeleteAll()
		for _, i := range order {
			if err := bucket.Put(harness.Key(i), harness.Value(i, valueSize)); err != nil {
				return err
			}
		}
		return nil
	}
}

func requireAll(t *testing.T, db *siftdb.DB, count, valueSize int) {
	t.Helper()
	next := 0
	require.NoError(t, db.Bucket("m").Scan(siftdb.Range{}, func(key, value []byte) error {
		if string(key) != string(harness.Key(next)) || string(value) != string(harness.Value(next, valueSize)) {
			return fmt.Errorf("%q or its value is wrong, in place %d", key, next)
		}
		next++
		return nil
	}))
	require.Equal(t, count, next)
}

func dataFiles(t *testing.T, disk vfs.FS) []string {
	return append(harness.Named(t, disk, harness.Dir, ".table"), harness.Named(t, disk, harness.Dir, ".values")...)
}

func dataBytes(s siftdb.Stats) (bytes uint64) {
	for _, level := range s.Levels {
		bytes += level.Bytes
	}
	return bytes + s.ValueFiles.Bytes
}

// A meteredDisk counts what is written to tables and value files.
type meteredDisk struct {
	vfs.FS
	bytes atomic.Uint64
}

type meteredFile struct {
	vfs.File
	disk *meteredDisk
}

func (d *meteredDisk) Create(name string) (vfs.File, error) {
	file, err := d.FS.Create(name)
	if err == nil && (strings.HasSuffix(name, ".table") || strings.HasSuffix(name, ".values")) {
		file = meteredFile{file, d}
	}
	return file, err
}

func (f meteredFile) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.bytes.Add(uint64(len(data)))
	return f.File.WriteAt(data, offset)
}

func TestReplacingABucketBetweenOthersWritesItOnceOrTwiceAndCompactsLittle(t *testing.T) {
	const count = 8000
	for name, c := range map[string]struct {
		order     []int
		valueSize int
		most      float64
	}{
		"sorted":       {harness.Ascending(count), 100, 1.1},
		"unsorted":     {harness.Shuffled(count), 100, 2.2},
		"large values": {harness.Shuffled(count), 600, 1.2},
	} {
		t.Run(name, func(t *testing.T) {
			disk := &meteredDisk{FS: vfs.NewMem()}
			db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns, LargeValueSize: 500})
			for round := range 2 {
				before := disk.bytes.Load()
				require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
					// These make a table that reaches over the bucket, and has a key in it.
					for _, name := range []string{"a", "m", "z"} {
						require.NoError(t, db.Bucket(name).Put(harness.Absent(count/2), nil))
					}
					return putAll(c.order[:count-round], c.valueSize+round)(in)
				}))
				require.NoError(t, db.Settle(t.Context()))
				stats := db.Stats()
				require.Less(t, float64(disk.bytes.Load()-before), c.most*float64(dataBytes(stats)))
				require.Less(t, dataBytes(stats), uint64(count*c.valueSize*3/2), "the old bucket is gone")
				require.Len(t, dataFiles(t, disk), harness.TableCount(stats)+stats.ValueFiles.Files)
				if round == 0 {
					requireAll(t, db, count, c.valueSize)
				}
			}
			require.NoError(t, db.Verify(t.Context()))
		})
	}
}

func TestMoreRunsThanOneMergeTakesKeepTheOrderOfTheirWrites(t *testing.T) {
	mem := vfs.NewMem()
	disk := &harness.CountingFS{FS: mem}
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns, MemoryLimit: 16 << 20, LargeValueSize: 50})
	var mostOpen atomic.Int64
	mem.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRename { // the first is that of the commit, after which compactions open files too
			mostOpen.CompareAndSwap(0, int64(disk.Most()))
		}
		return nil
	})
	var batch siftdb.Batch
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		for n, i := range harness.Shuffled(4000) {
			for _, w := range []siftdb.Writer{in, &batch} {
				if key := i % 700; n%300 == 0 {
					_ = w.DeleteRange(siftdb.Range{Start: harness.Key(key), End: harness.Key(key + 100)})
				} else {
					_ = w.Put(harness.Key(key), harness.Value(n, n%80))
				}
			}
		}
		require.Positive(t, db.Stats().Memory.Work)
		return nil
	}))
	require.Less(t, mostOpen.Load(), int64(5), "few of the runs are read at once")
	want := harness.Open(t, siftdb.Options{})
	require.NoError(t, want.Write(&batch))
	require.Equal(t, harness.Contents(t, want), harness.Contents(t, db))
	require.Equal(t, want.Stats().Puts, db.Stats().Puts)
	require.Equal(t, want.Stats().Deletes, db.Stats().Deletes)
	require.NoError(t, db.Verify(t.Context()))
}

func TestRunsAreMergedIfOneOverlapsAnyEarlierOne(t *testing.T) {
	const valueSize = smallRuns * 3 / 4 // so that each write is a run
	for _, order := range [][]int{{0, 1, 2, 0}, {2, 1, 0, 2}, {1, 0, 2, 1}} {
		db := harness.Open(t, siftdb.Options{MemtableSize: smallRuns})
		want := map[string]string{}
		require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			for n, i := range order {
				value := harness.Value(n, valueSize)
				want[string(harness.Key(i))] = string(value)
				_ = in.Put(harness.Key(i), value)
			}
			return nil
		}))
		require.True(t, maps.Equal(want, harness.Contents(t, db)), "the last write of each key wins in %v", order)
		require.EqualValues(t, len(want), db.Stats().Keys, order)
		require.NoError(t, db.Verify(t.Context()))
	}
}

func TestValueFilesThatTheIngestionOverwritesAreRemoved(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns, LargeValueSize: 100})
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		return errors.Join(putAll(harness.Shuffled(500), 200)(in), putAll(harness.Shuffled(10), 1)(in))
	}))
	require.Empty(t, harness.Named(t, disk, harness.Dir, ".values"))
	requireAll(t, db, 10, 1)
}

func TestAnIngestionThatDoesNotFinishLeavesNothing(t *testing.T) {
	failure := errors.New("failure")
	for want, end := range map[error]func(*siftdb.DB, *siftdb.Ingestion, context.CancelFunc) error{
		failure:            func(*siftdb.DB, *siftdb.Ingestion, context.CancelFunc) error { return failure },
		fs.ErrInvalid:      func(*siftdb.DB, *siftdb.Ingestion, context.CancelFunc) error { panic(fs.ErrInvalid) },
		siftdb.ErrEmptyKey: func(_ *siftdb.DB, in *siftdb.Ingestion, _ context.CancelFunc) error { _ = in.Delete(nil); return nil },
		context.Canceled:   func(_ *siftdb.DB, _ *siftdb.Ingestion, cancel context.CancelFunc) error { cancel(); return nil },
		siftdb.ErrClosed: func(db *siftdb.DB, in *siftdb.Ingestion, _ context.CancelFunc) error {
			harness.Start(db.Close)
			return in.Put([]byte("k"), nil)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: smallRuns, LargeValueSize: 100}
			db := harness.Open(t, opts)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var kept *siftdb.Ingestion
			defer func() {
				if want == fs.ErrInvalid { //nolint:errorlint // it is the key of the case
					require.Equal(t, want, recover())
				}
				synctest.Wait()
				require.ErrorIs(t, kept.Put([]byte("k"), nil), siftdb.ErrClosed)
				require.Empty(t, dataFiles(t, opts.FS))
				require.Zero(t, db.Stats().Memory.Work)
				_ = db.Close()
				requireAll(t, harness.Open(t, opts), 0, 0)
			}()
			require.ErrorIs(t, db.Ingest(ctx, func(in *siftdb.Ingestion) error {
				kept = in
				require.NoError(t, putAll(harness.Shuffled(1000), 100)(in))
				return end(db, in, cancel)
			}), want)
		})
	}
}

func TestACancellationAtAnyCallLeavesAllOrNone(t *testing.T) {
	for at, done := int64(1), false; !done; at += 3 {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		ctx, cancel := context.WithCancel(t.Context())
		var calls atomic.Int64
		disk.Intercept(func(vfs.Call) error {
			if calls.Add(1) == at {
				cancel()
			}
			return nil
		})
		err := db.Ingest(ctx, putAll(harness.Shuffled(150), 10))
		cancel()
		if done = err == nil; done {
			requireAll(t, db, 150, 10)
		} else {
			require.ErrorIs(t, err, context.Canceled)
			require.Empty(t, dataFiles(t, disk))
			require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
			requireAll(t, db, 0, 0)
		}
		require.NoError(t, db.Close())
	}
}

func TestAnIngestionThatFitsTheDiskOnlyWithoutTheReserveIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, valueSize = 2000, 500
		disk := smalldisk.New(vfs.NewMem(), count*valueSize*11/10)
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 128 << 10})
		fill := putAll(harness.Ascending(count), valueSize)
		require.ErrorIs(t, db.Ingest(t.Context(), fill), syscall.ENOSPC)
		require.Empty(t, dataFiles(t, disk))
		require.NoError(t, db.Put([]byte("k"), nil))

		disk.Grow(count * valueSize / 5)
		require.NoError(t, db.Ingest(t.Context(), fill))
		disk.TakeTheRest()
		require.NoError(t, db.Bucket("m").DeleteAll())
		require.NoError(t, db.Settle(t.Context()))
		require.Less(t, disk.Used(), int64(count*valueSize/4))
	})
}

func TestManySmallIngestionsLeaveFewTables(t *testing.T) {
	db := harness.Open(t, siftdb.Options{MemtableSize: 256 << 10})
	for _, i := range harness.Shuffled(300) {
		require.NoError(t, db.Put(harness.Key(i), nil))
		require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			return in.Bucket("m").Put(harness.Key(i), harness.Value(i, 100))
		}))
	}
	require.NoError(t, db.Settle(t.Context()))
	require.Less(t, harness.TableCount(db.Stats()), 30)
	requireAll(t, db, 300, 100)
}

func TestIngestedTablesHaveEveryFilter(t *testing.T) {
	filter := &siftdb.FilterOptions{Kind: siftdb.Ribbon, Prefix: siftdb.FixedPrefix(len(harness.Key(0))), RangeBitsPerKey: 16}
	db := harness.Open(t, siftdb.Options{MemtableSize: smallRuns, Filter: filter})
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		for _, i := range harness.Shuffled(2000) {
			_ = in.Put(harness.Key(10*i), nil)
		}
		return nil
	}))
	for i := 3; i < 20000; i += 100 {
		harness.RequireAbsent(t, db, string(harness.Key(i)))
		require.Empty(t, harness.ScanKeys(t, db, siftdb.Prefix(harness.Key(i))))
		require.Empty(t, harness.ScanKeys(t, db, siftdb.Range{Start: harness.Key(i), End: harness.Key(i + 2)}))
	}
	stats := db.Stats()
	require.Greater(t, min(stats.FilterSkips, stats.PrefixSkips, stats.RangeSkips), uint64(150))
	require.Positive(t, stats.Levels[0].RibbonTables)
}

func TestAMergeDoesNotKeepTheTablesThatCompactionsReplace(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns})
	harness.Load(t, db, harness.Ascending(10), 10)
	old := dataFiles(t, disk)[0]
	var merging atomic.Bool
	var created atomic.Int64
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRead && call.Path != old && strings.HasSuffix(call.Path, ".table") {
			merging.Store(true)
		}
		if call.Op != vfs.OpCreate || !merging.Load() || !strings.HasSuffix(call.Path, ".table") {
			return nil
		}
		switch created.Add(1) {
		case 1:
			assert.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		case 4:
			assert.NotContains(t, dataFiles(t, disk), old)
		}
		return nil
	})
	require.NoError(t, db.Ingest(t.Context(), putAll(harness.Shuffled(2000), 100)))
	require.Greater(t, created.Load(), int64(4))
}

func TestAFailedStoreRefusesAnIngestionBeforeItWritesATable(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns})
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync {
			return syscall.EIO
		}
		return nil
	})
	require.ErrorIs(t, db.Put([]byte("k"), nil), siftdb.ErrFailed)
	disk.Intercept(nil)
	require.ErrorIs(t, db.Ingest(t.Context(), putAll(harness.Shuffled(1000), 100)), siftdb.ErrFailed)
	require.Empty(t, dataFiles(t, disk))
	require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
}
