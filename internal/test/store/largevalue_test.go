package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

const largeSize = 8 << 10

// countValueReads counts the reads of value files from now on.
func countValueReads(fs *vfs.Mem) *atomic.Int64 {
	var reads atomic.Int64
	fs.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".values") {
			reads.Add(1)
		}
		return nil
	})
	return &reads
}

func requireLargeValues(t *testing.T, r siftdb.Reader, order []int) {
	t.Helper()
	for _, i := range order {
		got, err := r.Get(key(i))
		require.NoError(t, err)
		require.True(t, bytes.Equal(value(i, largeSize), got), i)
	}
}

func TestOnlyAReadOfTheValueReadsAValueFile(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs})
	until := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	require.NoError(t, errors.Join(db.Put([]byte("a"), []byte("small")), db.Put([]byte("c"), value(1, 4095))))
	tx := db.Begin()
	require.NoError(t, errors.Join(db.PutUntil([]byte("b"), value(0, 4096), until), db.Flush()))
	require.Equal(t, siftdb.ValueFileStats{Files: 1, Bytes: 4096 + 16}, db.Stats().ValueFiles)

	reads := countValueReads(fs)
	has, hasErr := db.Has([]byte("b"))
	expiry, expiryErr := db.Expiry([]byte("b"))
	size, sizeErr := db.ValueSize([]byte("b"))
	trace, traceErr := db.Explain([]byte("b"))
	require.NoError(t, errors.Join(hasErr, expiryErr, sizeErr, traceErr))
	require.True(t, has && expiry.Equal(until) && size == 4096 && trace.ValueSize == 4096 && strings.HasSuffix(trace.ValueFile, ".values"))
	requireValue(t, db, "a", "small")
	requireAbsent(t, tx, "b")
	require.NoError(t, tx.Put([]byte("d"), nil))
	require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)

	it := db.NewIterator(siftdb.Range{})
	defer it.Close()
	var sizes []int
	for it.LazyValues(); it.Next(); {
		sizes = append(sizes, it.ValueSize())
	}
	require.Equal(t, []int{5, 4096, 4095}, sizes)
	require.Zero(t, reads.Load())

	require.True(t, it.SeekGE([]byte("b")))
	require.Equal(t, value(0, 4096), it.Value())
	require.Equal(t, value(0, 4096), it.Value())
	requireValue(t, db, "b", string(value(0, 4096)))
	requireValue(t, db, "b", string(value(0, 4096))) // from the cache
	require.EqualValues(t, 2, reads.Load())
	require.EqualValues(t, 2, db.Stats().ValueReads)
}

func TestAppendValueOfALargeValueChangesNothingElse(t *testing.T) {
	db := open(t, siftdb.Options{CacheSize: -1})
	for _, want := range [][]byte{value(0, largeSize), bytes.Repeat([]byte("text"), largeSize/4), bytes.Repeat(value(0, 1000), 3000)} {
		require.NoError(t, errors.Join(db.Put(key(0), want), db.Flush()))
		buffer := bytes.Repeat([]byte{'x'}, len(want)+100)
		got, err := db.AppendValue(buffer[:3], key(0))
		require.NoError(t, err)
		require.True(t, &got[0] == &buffer[0] && string(buffer) == "xxx"+string(want)+strings.Repeat("x", 97))

		got, err = db.AppendValue(buffer[:0], append(buffer[:0], key(0)...)) // as when a value is the next key
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	}
}

func TestAValueThatCannotBeReadIsAnError(t *testing.T) {
	damages := map[string]func(path string) error{
		"flipped": func(path string) error {
			data, err := os.ReadFile(path)
			data[largeSize+5] ^= 1
			return errors.Join(err, os.WriteFile(path, data, 0o600))
		},
		"swapped": func(path string) error { // each value is intact, but in the other's place
			data, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, append(append(value(1, largeSize), value(0, largeSize)...), data[2*largeSize:]...), 0o600))
		},
		"cut":     func(path string) error { return os.Truncate(path, largeSize) },
		"removed": os.Remove,
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s := site{FS: vfs.OS(), T: t, Dir: t.TempDir()}
			db := s.OpenStore(s.Dir)
			load(t, db, ascending(2), largeSize)
			table, err := sstable.Open(s.Paths(".table")[0], sstable.Config{})
			require.NoError(t, err)
			defer table.Close()
			e, _, err := table.Get(key(1))
			require.NoError(t, err)
			require.Equal(t, value(1, largeSize), e.Value)
			require.NoError(t, damage(s.Paths(".values")[0]))

			_, getErr := db.Get(key(1))
			_, multiErr := db.MultiGet([][]byte{key(1)})
			_, _, tableErr := table.Get(key(1))
			eager, lazy, all := db.NewIterator(siftdb.Range{}), db.NewIterator(siftdb.Range{}), db.NewIterator(siftdb.Range{})
			lazy.LazyValues()
			all.LazyValues()
			require.False(t, eager.Last())
			require.True(t, lazy.Last())
			require.Nil(t, lazy.Value())
			require.False(t, lazy.Prev())
			for range all.Backward() {
				t.Error("a value was yielded")
			}
			scanErr := table.Scan(nil, nil, func(sstable.Entry) error { return nil })
			for _, err := range []error{getErr, multiErr, tableErr, scanErr, eager.Close(), lazy.Close(), all.Close(), db.Verify(t.Context())} {
				require.ErrorIs(t, err, siftdb.ErrCorrupt)
				require.ErrorContains(t, err, ".values")
			}
		})
	}
}

func TestADamagedTableOfLargeValuesCanBeDeleted(t *testing.T) {
	s := site{FS: vfs.OS(), T: t, Dir: t.TempDir()}
	db := s.OpenStore(s.Dir)
	load(t, db, ascending(20), largeSize)
	damaged := s.Paths(".table")[0]
	load(t, db, ascending(40)[20:], largeSize)
	require.NoError(t, errors.Join(db.Close(), os.WriteFile(damaged, []byte("damage"), 0o600)))
	db = s.OpenStore(s.Dir)
	require.NoError(t, db.DeleteRange(siftdb.Range{End: key(20)}))
	settle(t, db)
	require.NoError(t, db.Verify(t.Context()))
	require.Equal(t, siftdb.ValueFileStats{Files: 1, Bytes: 20*largeSize + 16}, db.Stats().ValueFiles)
	requireLargeValues(t, db, ascending(40)[20:])
}

func TestLargeValuesAreWrittenTwiceInALoadAndLittleMoreWhenOverwritten(t *testing.T) {
	testsize.SkipUnlessFull(t)
	synctest.Test(t, func(t *testing.T) {
		const keys, live = 6000, 6000 * largeSize
		fs, random := vfs.NewMem(), rand.New(rand.NewPCG(1, 1))
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 1 << 20, Durability: siftdb.Written}) // small syncs would also pad the log
		putAll := func(order []int) {
			for _, i := range order {
				require.NoError(t, db.Put(key(i), value(i, largeSize)))
				synctest.Wait()
				require.Less(t, db.Stats().DiskBytes, uint64(live*1.7))
			}
			idle(5 * time.Second)
		}
		require.Less(t, bytesWrittenBy(db, func() { putAll(shuffled(keys)) }), uint64(2.2*live))
		overwrites := make([]int, 3*keys)
		for i := range overwrites {
			overwrites[i] = random.IntN(keys)
		}
		require.Less(t, bytesWrittenBy(db, func() { putAll(overwrites) }), uint64(3.6*3*live))
		require.Less(t, folderBytes(t, fs), uint64(1.5*live))
		require.Equal(t, folderBytes(t, fs), db.Stats().DiskBytes)

		reads := countValueReads(fs)
		require.Zero(t, bytesWrittenBy(db, func() { idle(time.Minute) }))
		require.Zero(t, reads.Load())
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		reserve, err := fs.Stat(filepath.Join(dir, "RESERVE"))
		require.NoError(t, err)
		require.Less(t, reserve.Size(), int64(3<<20), "a value file, a table and the room for deletions")
		require.Less(t, folderBytes(t, fs)-uint64(reserve.Size()), uint64(live*105/100))
		requireLargeValues(t, db, ascending(keys))
		require.NoError(t, db.Verify(t.Context()))
	})
}

func TestTheSpaceOfLargeValuesReturnsOnceNoReaderSeesThem(t *testing.T) {
	for _, holder := range []string{"nobody", "a snapshot", "an iterator"} {
		t.Run(holder, func(t *testing.T) {
			inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
				load(t, db, shuffled(600), largeSize)
				full := folderBytes(t, fs)
				var snapshot *siftdb.Snapshot
				var it *siftdb.Iterator
				switch holder {
				case "a snapshot":
					snapshot = db.Snapshot()
				case "an iterator":
					it = db.NewIterator(siftdb.Range{})
				}
				remove(1, 599)
				idle(10 * time.Second)
				if snapshot != nil {
					requireLargeValues(t, snapshot, ascending(600))
					require.NoError(t, snapshot.Close())
				}
				if it != nil {
					for i := range 600 {
						require.True(t, it.Next() && bytes.Equal(value(i, largeSize), it.Value()), i)
					}
					require.NoError(t, it.Close())
				}
				idle(10 * time.Second)
				require.Less(t, folderBytes(t, fs), full*68/100)
				requireLargeValues(t, db, everyOther(0, 599))
				require.NoError(t, db.Verify(t.Context()))
			})
		})
	}
}

func TestLargeValuesThatExpireFreeTheirSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: smallMemtable})
		for _, i := range shuffled(600) {
			require.NoError(t, db.PutTTL(key(i), value(i, largeSize), time.Duration(1+i%2*99)*time.Hour))
		}
		settle(t, db)
		full := folderBytes(t, fs)
		idle(time.Hour + 10*time.Second)
		require.Less(t, folderBytes(t, fs), full*68/100)
		requireLargeValues(t, db, everyOther(1, 599))
	})
}

func TestDeletingAFewLargeValuesAmongManySmallOnesFreesThem(t *testing.T) {
	inEachRemoval(t, func(t *testing.T, db *siftdb.DB, fs *vfs.Mem, remove func(first, last int)) {
		load(t, db, shuffled(20_000), 20)
		small := folderBytes(t, fs)
		load(t, db, []int{5001, 15_001}, 2<<20)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		remove(5001, 5001)
		remove(15_001, 15_001)
		idle(10 * time.Second)
		require.Less(t, folderBytes(t, fs), small*12/10)
	})
}

func TestDeletingEmptyRangesMovesNoLargeValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 1 << 20})
		load(t, db, ascending(300), 30_000)
		reads := countValueReads(fs)
		for i := 0; i < 300; i += 2 {
			require.NoError(t, db.DeleteRange(siftdb.Prefix(absent(i))))
		}
		settle(t, db)
		require.Zero(t, reads.Load())
	})
}

func TestShortSessionsFreeTheSpaceOfLargeValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: smallMemtable}
		db := open(t, opts)
		load(t, db, shuffled(600), largeSize)
		full := folderBytes(t, opts.FS)
		for i := 1; i < 600; i += 4 {
			require.NoError(t, db.Close())
			db = open(t, opts)
			require.NoError(t, removals["deleted"](db, i, i+2))
		}
		require.Less(t, folderBytes(t, opts.FS), full*75/100)
		requireLargeValues(t, db, everyOther(0, 599))
	})
}

func TestManySmallFlushesLeaveFewValueFiles(t *testing.T) {
	db := open(t, siftdb.Options{})
	for _, i := range shuffled(400) {
		load(t, db, []int{i}, largeSize)
	}
	require.Less(t, db.Stats().ValueFiles.Files, 40)
	require.Less(t, db.Stats().WriteAmplification, 8.0)
	requireLargeValues(t, db, ascending(400))
}

func TestLargeValuesNeedNoDescriptorOfTheirOwn(t *testing.T) {
	db := open(t, siftdb.Options{MemtableSize: 64 << 10, MaxOpenFiles: 1, CacheSize: -1})
	load(t, db, shuffled(300), largeSize)
	require.Greater(t, db.Stats().ValueFiles.Files, 20)
	requireLargeValues(t, db, shuffled(300))
	require.NoError(t, errors.Join(removals["deleted"](db, 1, 299), db.Compact(t.Context(), siftdb.Range{}), db.Verify(t.Context())))
}

func TestCompactMovesValuesToWhereTheSettingsPutThem(t *testing.T) {
	dir, text := t.TempDir(), bytes.Repeat([]byte("compressible "), 1000)
	for i, step := range []struct {
		opts     siftdb.Options
		min, max uint64 // bytes of value files
	}{
		{siftdb.Options{LargeValueSize: -1, Compression: siftdb.NoCompression}, 0, 0},
		{siftdb.Options{}, 0, 0},
		{siftdb.Options{LargeValueSize: 4096}, 100 * 13_000, 100*13_000 + 16},
		{siftdb.Options{Compression: siftdb.Zstd}, 1, 100 * 100},
		{siftdb.Options{LargeValueSize: 13_001}, 0, 0},
		{siftdb.Options{LargeValueSize: 13_000}, 1, 100 * 100},
	} {
		step.opts.FS = vfs.OS()
		db := openAt(t, dir, step.opts)
		for n := 0; i == 0 && n < 100; n++ {
			require.NoError(t, db.Put(key(n), text))
		}
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		size := db.Stats().ValueFiles.Bytes
		require.True(t, step.min <= size && size <= step.max, fmt.Sprint("step ", i, ": ", size))
		requireValue(t, db, string(key(50)), string(text))
		require.NoError(t, errors.Join(db.Verify(t.Context()), db.Close()))
	}
}

func TestACheckpointHasItsOwnLargeValues(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, MemtableSize: smallMemtable})
	load(t, db, shuffled(100), largeSize)
	require.NoError(t, errors.Join(db.Put(key(100), value(100, largeSize)), db.Checkpoint(t.Context(), "copy")))
	require.NoError(t, errors.Join(db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
	require.Zero(t, db.Stats().ValueFiles)
	copied := openAt(t, "copy", siftdb.Options{FS: fs})
	requireLargeValues(t, copied, ascending(101))
	require.NoError(t, copied.Verify(t.Context()))
}

func TestWritersSlowDownWhileValueFilesAreEmptiedTooSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, live = 3000, 3000 * largeSize
		fs, random := vfs.NewMem(), rand.New(rand.NewPCG(2, 2))
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 256 << 10})
		load(t, db, shuffled(keys), largeSize)
		fs.Intercept(func(call vfs.Call) error {
			if strings.HasSuffix(call.Path, ".values") && (call.Op == vfs.OpRead || call.Op == vfs.OpSync) {
				time.Sleep(time.Millisecond) // so moving a file's 32 values takes far longer than a flush
			}
			return nil
		})
		var peak uint64
		for range 2 * keys {
			i := random.IntN(keys)
			require.NoError(t, db.Put(key(i), value(i, largeSize)))
			peak = max(peak, db.Stats().ValueFiles.Bytes)
		}
		require.Less(t, peak, uint64(1.95*live))
	})
}
