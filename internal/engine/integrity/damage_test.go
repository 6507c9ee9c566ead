package integrity_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func flipBitOf(t testing.TB, fs vfs.FS, wanted []byte) {
	t.Helper()
	path, data, offset := harness.FileWith(t, fs, wanted)
	data[offset+len(wanted)/2] ^= 4
	harness.ReplaceFile(t, fs, path, data)
}

// namedRange returns the range of keys that an error names.
func namedRange(t testing.TB, err error) siftdb.Range {
	t.Helper()
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
	_, bounds, _ := strings.Cut(err.Error(), "keys from ")
	from, to, _ := strings.Cut(bounds, " up to ")
	start, startErr := strconv.Unquote(from)
	end, endErr := strconv.Unquote(to)
	require.NoError(t, errors.Join(startErr, endErr), err)
	return harness.Span(start, end)
}

func TestADamagedLargeValueFailsOnlyTheReadsOfThatValue(t *testing.T) {
	const count, size, bad = 300, 5000, 123
	for name, fix := range map[string]func(*siftdb.DB) error{
		"Put":         func(db *siftdb.DB) error { return db.Put(harness.Key(bad), harness.Value(bad, size)) },
		"Delete":      func(db *siftdb.DB) error { return db.Delete(harness.Key(bad)) },
		"DeleteRange": func(db *siftdb.DB) error { return db.DeleteRange(siftdb.Prefix(harness.Key(bad))) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: 128 << 10}
				db := harness.Open(t, opts)
				harness.Load(t, db, harness.Shuffled(count), size)
				require.NoError(t, db.Close())
				flipBitOf(t, opts.FS, harness.Value(bad, size))

				db = harness.Open(t, opts)
				random, met := rand.New(rand.NewPCG(1, 2)), false
				for range 10 * count {
					if i := random.IntN(count); i != bad {
						require.NoError(t, db.Put(harness.Key(i), harness.Value(i, size)))
					}
					time.Sleep(time.Millisecond)
					if err := db.Err(); err != nil || met {
						require.ErrorContains(t, err, string(harness.Key(bad)))
						met = true
					}
				}
				require.True(t, met, "no compaction has moved the value")
				harness.Settle(t, db)
				require.Less(t, int(db.Stats().ValueFiles.Bytes), count*size*13/10, "the damage has not stopped the emptying of value files")

				require.NoError(t, db.Close())
				opts.Compression = siftdb.Zstd // under which intact values are encoded again
				db = harness.Open(t, opts)
				require.ErrorContains(t, db.Err(), string(harness.Key(bad)))
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
				require.ErrorContains(t, db.Verify(t.Context()), string(harness.Key(bad)))
				for i := range count {
					if got, err := db.Get(harness.Key(i)); i == bad {
						require.ErrorIs(t, err, siftdb.ErrCorrupt)
					} else {
						require.NoError(t, err)
						require.Equal(t, harness.Value(i, size), got)
					}
				}
				length, err := db.ValueSize(harness.Key(bad))
				require.NoError(t, err)
				require.Equal(t, size, length)

				require.NoError(t, fix(db))
				require.NoError(t, db.Err())
				require.NoError(t, db.Compact(t.Context(), siftdb.Prefix(harness.Key(bad))))
				require.NoError(t, errors.Join(db.Err(), db.Verify(t.Context())))
			})
		})
	}
}

func TestAValueFileThatIsCutShortLosesOnlyItsLastValues(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem()}
	db := harness.Open(t, opts)
	harness.Load(t, db, harness.Ascending(20), 5000)
	require.NoError(t, errors.Join(db.Delete(harness.Key(0)), db.Close()))
	path, data, offset := harness.FileWith(t, opts.FS, harness.Value(18, 5000))
	harness.ReplaceFile(t, opts.FS, path, data[:offset+100])

	db = harness.Open(t, opts)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	harness.RequireValue(t, db, string(harness.Key(17)), string(harness.Value(17, 5000)))
	for _, lost := range []int{18, 19} {
		require.ErrorContains(t, db.Err(), string(harness.Key(lost)))
		require.NoError(t, db.Delete(harness.Key(lost)))
	}
	require.NoError(t, db.Err())
}

// All that follows the data blocks of this table only repeats what they hold.
func TestDamageToAFilterAnIndexOrAFooterFailsNoRead(t *testing.T) {
	original := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: original, Compression: siftdb.NoCompression, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 32, Prefix: siftdb.FixedPrefix(3)}})
	const count = 30
	valueOf := func(i int) []byte { return harness.Value(i, []int{5000, 500}[min(i%10, 1)]) }
	for i := range count {
		require.NoError(t, db.Put(harness.Key(i), valueOf(i)))
	}
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	path, data, offset := harness.FileWith(t, original, valueOf(count-1))
	const trailerBytes = 5
	for at := offset + len(valueOf(count-1)) + trailerBytes; at < len(data); at += 3 {
		for _, damaged := range [][]byte{slices.Concat(data[:at], []byte{^data[at]}, data[at+1:]), data[:at]} {
			fs := original.AfterKill()
			harness.ReplaceFile(t, fs, path, damaged)
			db := harness.Open(t, siftdb.Options{FS: fs, MemtableSize: 64 << 10, CacheSize: -1})
			require.ErrorIs(t, db.Verify(t.Context()), siftdb.ErrCorrupt)
			for range 2 {
				for i := range count {
					harness.RequireValue(t, db, string(harness.Key(i)), string(valueOf(i)))
				}
				harness.RequireAbsent(t, db, string(harness.Absent(3)))
				require.Len(t, harness.ScanKeys(t, db, siftdb.Prefix([]byte("key"))), count)
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
			}
			require.NoError(t, errors.Join(db.Err(), db.Verify(t.Context()), db.Close()), "byte %d", at)
		}
	}
}

// The file may be put back, so a compaction must not go on without it.
func TestAMissingTableLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
		harness.Load(t, db, harness.Ascending(200), 100)
		require.NoError(t, db.Close())
		db = harness.Open(t, siftdb.Options{FS: fs})
		path, _, _ := harness.FileWith(t, fs, harness.Value(100, 100))
		require.NoError(t, fs.Rename(path, "away"))
		require.ErrorIs(t, db.Compact(t.Context(), siftdb.Range{}), siftdb.ErrCorrupt)
		require.NoError(t, fs.Rename("away", path))
		require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Err()))
		require.Len(t, harness.ScanKeys(t, db, siftdb.Range{}), 200)
	})
}
