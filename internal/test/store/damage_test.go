package store

import (
	"bytes"
	"errors"
	"fmt"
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

// A damagedStore has a table of new values for every tenth key, above a table of old values for
// all keys. One block of the upper table is damaged.
type damagedStore struct {
	*siftdb.DB
	opts siftdb.Options
	want map[string]string
	lost siftdb.Range
}

const damagedStoreKeys = 3000

func newDamagedStore(t *testing.T) *damagedStore {
	s := &damagedStore{opts: siftdb.Options{FS: vfs.NewMem(), Compression: siftdb.NoCompression}, want: map[string]string{}}
	s.DB = open(t, s.opts)
	for i := range damagedStoreKeys {
		s.put(t, key(i), value(i, 100))
	}
	require.NoError(t, s.Compact(t.Context(), siftdb.Range{}))
	for i := 0; i < damagedStoreKeys; i += 10 {
		s.put(t, key(i), value(i+damagedStoreKeys, 100))
	}
	require.NoError(t, errors.Join(s.Flush(), s.Close()))
	flipBitOf(t, s.opts.FS, value(1500+damagedStoreKeys, 100))
	s.DB = open(t, s.opts)
	_, err := s.Get(key(1500))
	s.lost = namedRange(t, err)
	return s
}

func (s *damagedStore) put(t *testing.T, key, value []byte) {
	require.NoError(t, s.Put(key, value))
	s.want[string(key)] = string(value)
}

func (s *damagedStore) deleteRange(t *testing.T, r siftdb.Range) {
	require.NoError(t, s.DeleteRange(r))
	for key := range s.want {
		if within(key, r) {
			delete(s.want, key)
		}
	}
}

func (s *damagedStore) compactAndReopen(t *testing.T) {
	require.NoError(t, errors.Join(s.Compact(t.Context(), siftdb.Range{}), s.Close()))
	s.DB = open(t, s.opts)
}

// failingGets requires each lookup to be right or to report damage, and returns the keys of the latter.
func (s *damagedStore) failingGets(t *testing.T) (failing []string) {
	var readable, values [][]byte
	for i := range damagedStoreKeys {
		got, err := s.Get(key(i))
		want, present := s.want[string(key(i))]
		switch {
		case errors.Is(err, siftdb.ErrCorrupt):
			_, err = s.MultiGet([][]byte{key(0), key(i)})
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
			failing = append(failing, string(key(i)))
			continue
		case present:
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		default:
			require.ErrorIs(t, err, siftdb.ErrNotFound)
		}
		readable, values = append(readable, key(i)), append(values, got)
	}
	got, err := s.MultiGet(readable)
	require.NoError(t, err)
	require.Equal(t, values, got)
	return failing
}

// requireScans requires scans of r in both directions to give its keys, and to fail just where they reach lost, unless that is nil.
func (s *damagedStore) requireScans(t *testing.T, r siftdb.Range, lost *siftdb.Range) {
	t.Helper()
	for _, backward := range []bool{false, true} {
		scan, readable := s.Scan, r
		if backward {
			scan = s.ScanBackward
		}
		if lost != nil && backward {
			readable.Start = lost.End
		} else if lost != nil {
			readable.End = lost.Start
		}
		var want, got []string
		for key, value := range s.want {
			if within(key, readable) {
				want = append(want, key+value)
			}
		}
		err := scan(r, func(key, value []byte) error { got = append(got, string(key)+string(value)); return nil })
		slices.Sort(want)
		slices.Sort(got)
		require.True(t, slices.Equal(want, got), "%d keys, where there should be %d", len(got), len(want))
		if lost == nil {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
		}
	}
}

func TestADamagedBlockFailsTheSameFewReadsBeforeAndAfterCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDamagedStore(t)
		failing, reported := s.failingGets(t), s.Err()
		require.Less(t, len(failing), 50, "a block has under 40 keys, and its range 400")
		require.Equal(t, s.lost, namedRange(t, reported))
		for range 3 {
			require.Equal(t, failing, s.failingGets(t))
			require.EqualError(t, s.Err(), reported.Error())
			s.requireScans(t, siftdb.Range{}, &s.lost)
			s.requireScans(t, siftdb.Range{End: s.lost.Start}, nil)
			s.requireScans(t, siftdb.Range{Start: s.lost.End}, nil)
			require.ErrorIs(t, s.Verify(t.Context()), siftdb.ErrCorrupt)
			_, err := s.Backup(t.Context(), backupDir)
			require.ErrorIs(t, err, siftdb.ErrCorrupt)

			s.compactAndReopen(t)
			s.put(t, []byte(failing[0]), []byte("new"))
			s.deleteRange(t, siftdb.Prefix([]byte(failing[1])))
			require.NoError(t, s.Delete([]byte(failing[2])))
			delete(s.want, failing[2])
			failing = failing[3:]
		}
		follower := &damagedStore{DB: follow(t, s.opts.FS), want: s.want}
		require.Equal(t, failing, follower.failingGets(t))
		require.EqualError(t, follower.Err(), reported.Error())
	})
}

func TestDeletingTheRangeOfADamagedBlockEndsTheDamage(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		t.Run(fmt.Sprint("compacted=", compacted), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newDamagedStore(t)
				if compacted {
					s.compactAndReopen(t)
				}
				before := s.Snapshot()
				s.deleteRange(t, siftdb.Range{Start: s.lost.Start, End: key(1500)})
				require.ErrorIs(t, s.Err(), siftdb.ErrCorrupt)
				s.deleteRange(t, siftdb.Range{Start: key(1500), End: s.lost.End})
				s.put(t, key(1501), []byte("new"))
				for range 3 {
					require.NoError(t, s.Err())
					require.Empty(t, s.failingGets(t))
					s.requireScans(t, siftdb.Range{}, nil)
					_, err := before.Get(key(1500))
					require.ErrorIs(t, err, siftdb.ErrCorrupt)
					require.NoError(t, s.Compact(t.Context(), siftdb.Range{}))
				}
				require.NoError(t, errors.Join(before.Close(), s.Verify(t.Context())))
				s.compactAndReopen(t)
				require.NotContains(t, string(filesOf(t, s.opts.FS, dir)[filepath.Join(dir, layout.Manifest)]), "checksum")
				s.compactAndReopen(t)
				require.Empty(t, s.failingGets(t))
			})
		})
	}
}

func TestWritersAndCompactionGoOnOverADamagedBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDamagedStore(t)
		failing := s.failingGets(t)
		require.NoError(t, s.Close())
		s.opts.MemtableSize = 16 << 10
		s.DB = open(t, s.opts)
		for round := range 3 {
			for _, i := range shuffled(damagedStoreKeys) {
				if i%10 != 0 {
					s.put(t, key(i), value(i+round, 100))
				}
			}
		}
		settle(t, s.DB)
		require.Less(t, int(folderBytes(t, s.opts.FS)), 2*damagedStoreKeys*100)
		require.Subset(t, failing, s.failingGets(t))
		require.Equal(t, s.lost, namedRange(t, s.Err()))
	})
}

func TestRepairReportsABlockThatCompactionHasGoneOnWithout(t *testing.T) {
	s := newDamagedStore(t)
	require.NoError(t, errors.Join(s.Compact(t.Context(), siftdb.Range{}), s.Close()))
	report, err := siftdb.Repair(t.Context(), dir, "repaired", &s.opts)
	require.NoError(t, err)
	require.Equal(t, []siftdb.Range{s.lost}, report.Lost)
	require.Len(t, report.Stale, 1)
	require.True(t, within(string(key(1500)), report.Stale[0]))
	require.EqualValues(t, damagedStoreKeys, report.Keys)
	requireValue(t, openAt(t, "repaired", s.opts), string(key(1500)), string(value(1500, 100)))
}

// A scan remembers a long stretch of dead keys, and later scans skip it unread.
func TestAScanDoesNotTakeADamagedBlockAmongDeletedKeysForEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDamagedStore(t)
		for i := 1; i < damagedStoreKeys-1; i++ {
			if i != 1500 {
				require.NoError(t, s.Delete(key(i)))
			}
		}
		for range 2 {
			require.ErrorIs(t, s.Scan(siftdb.Range{}, func(_, _ []byte) error { return nil }), siftdb.ErrCorrupt)
		}
	})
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
