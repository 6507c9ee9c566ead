package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// filesOf returns the content of each file in a folder, by its path.
func filesOf(t testing.TB, fs vfs.FS, folder string) map[string][]byte {
	t.Helper()
	names, err := fs.List(folder)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		path := filepath.Join(folder, name)
		data, err := layout.ReadFile(fs, path)
		if !layout.IsMissing(err) { // the store may remove a file meanwhile
			require.NoError(t, err)
			files[path] = data
		}
	}
	return files
}

// fileWith returns the one table or value file of the store that holds the bytes, and their offset.
func fileWith(t testing.TB, fs vfs.FS, wanted []byte) (path string, content []byte, offset int) {
	t.Helper()
	for name, data := range filesOf(t, fs, dir) {
		if i := bytes.Index(data, wanted); i >= 0 && !strings.HasSuffix(name, ".wal") {
			require.Empty(t, path)
			path, content, offset = name, data, i
		}
	}
	require.NotEmpty(t, path)
	return path, content, offset
}

func replaceFile(t testing.TB, fs vfs.FS, path string, data []byte) {
	t.Helper()
	require.NoError(t, fs.Remove(path))
	file, err := fs.Create(path)
	require.NoError(t, err)
	_, err = file.WriteAt(data, 0)
	require.NoError(t, errors.Join(err, file.Sync(), file.Close()))
}

func flipBitOf(t testing.TB, fs vfs.FS, wanted []byte) {
	t.Helper()
	path, data, offset := fileWith(t, fs, wanted)
	data[offset+len(wanted)/2] ^= 4
	replaceFile(t, fs, path, data)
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
	return span(start, end)
}

func TestADamagedLargeValueFailsOnlyTheReadsOfThatValue(t *testing.T) {
	const count, size, bad = 300, 5000, 123
	for name, fix := range map[string]func(*siftdb.DB) error{
		"Put":         func(db *siftdb.DB) error { return db.Put(key(bad), value(bad, size)) },
		"Delete":      func(db *siftdb.DB) error { return db.Delete(key(bad)) },
		"DeleteRange": func(db *siftdb.DB) error { return db.DeleteRange(siftdb.Prefix(key(bad))) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: 128 << 10}
				db := open(t, opts)
				load(t, db, shuffled(count), size)
				require.NoError(t, db.Close())
				flipBitOf(t, opts.FS, value(bad, size))

				db = open(t, opts)
				random, met := rand.New(rand.NewPCG(1, 2)), false
				for range 10 * count {
					if i := random.IntN(count); i != bad {
						require.NoError(t, db.Put(key(i), value(i, size)))
					}
					time.Sleep(time.Millisecond)
					if err := db.Err(); err != nil || met {
						require.ErrorContains(t, err, string(key(bad)))
						met = true
					}
				}
				require.True(t, met, "no compaction has moved the value")
				settle(t, db)
				require.Less(t, int(folderBytes(t, opts.FS)), 3*count*size/2)

				require.NoError(t, db.Close())
				opts.Compression = siftdb.Zstd // under which intact values are encoded again
				db = open(t, opts)
				require.ErrorContains(t, db.Err(), string(key(bad)))
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
				require.ErrorContains(t, db.Verify(t.Context()), string(key(bad)))
				for i := range count {
					if got, err := db.Get(key(i)); i == bad {
						require.ErrorIs(t, err, siftdb.ErrCorrupt)
					} else {
						require.NoError(t, err)
						require.Equal(t, value(i, size), got)
					}
				}
				length, err := db.ValueSize(key(bad))
				require.NoError(t, err)
				require.Equal(t, size, length)

				require.NoError(t, fix(db))
				require.NoError(t, db.Err())
				require.NoError(t, db.Compact(t.Context(), siftdb.Prefix(key(bad))))
				require.NoError(t, errors.Join(db.Err(), db.Verify(t.Context())))
			})
		})
	}
}

func TestAValueFileThatIsCutShortLosesOnlyItsLastValues(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem()}
	db := open(t, opts)
	load(t, db, ascending(20), 5000)
	require.NoError(t, errors.Join(db.Delete(key(0)), db.Close()))
	path, data, offset := fileWith(t, opts.FS, value(18, 5000))
	replaceFile(t, opts.FS, path, data[:offset+100])

	db = open(t, opts)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	requireValue(t, db, string(key(17)), string(value(17, 5000)))
	for _, lost := range []int{18, 19} {
		require.ErrorContains(t, db.Err(), string(key(lost)))
		require.NoError(t, db.Delete(key(lost)))
	}
	require.NoError(t, db.Err())
}

// All that follows the data blocks of this table only repeats what they hold.
func TestDamageToAFilterAnIndexOrAFooterFailsNoRead(t *testing.T) {
	original := vfs.NewMem()
	db := open(t, siftdb.Options{FS: original, Compression: siftdb.NoCompression, Filter: &siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(3)}})
	const count = 30
	valueOf := func(i int) []byte { return value(i, []int{5000, 500}[min(i%10, 1)]) }
	for i := range count {
		require.NoError(t, db.Put(key(i), valueOf(i)))
	}
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	path, data, offset := fileWith(t, original, valueOf(count-1))
	const trailerBytes = 5
	for at := offset + len(valueOf(count-1)) + trailerBytes; at < len(data); at += 3 {
		for _, damaged := range [][]byte{slices.Concat(data[:at], []byte{^data[at]}, data[at+1:]), data[:at]} {
			fs := original.AfterKill()
			replaceFile(t, fs, path, damaged)
			db := open(t, siftdb.Options{FS: fs, MemtableSize: 64 << 10, CacheSize: -1})
			require.ErrorIs(t, db.Verify(t.Context()), siftdb.ErrCorrupt)
			for range 2 {
				for i := range count {
					requireValue(t, db, string(key(i)), string(valueOf(i)))
				}
				requireAbsent(t, db, string(absent(3)))
				require.Len(t, scanKeys(t, db, siftdb.Prefix([]byte("key"))), count)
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
		db := open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
		load(t, db, ascending(200), 100)
		require.NoError(t, db.Close())
		db = open(t, siftdb.Options{FS: fs})
		path, _, _ := fileWith(t, fs, value(100, 100))
		require.NoError(t, fs.Rename(path, "away"))
		require.ErrorIs(t, db.Compact(t.Context(), siftdb.Range{}), siftdb.ErrCorrupt)
		require.NoError(t, fs.Rename("away", path))
		require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Err()))
		require.Len(t, scanKeys(t, db, siftdb.Range{}), 200)
	})
}
