package integrity_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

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
	s.DB = harness.Open(t, s.opts)
	for i := range damagedStoreKeys {
		s.put(t, harness.Key(i), harness.Value(i, 100))
	}
	require.NoError(t, s.Compact(t.Context(), siftdb.Range{}))
	for i := 0; i < damagedStoreKeys; i += 10 {
		s.put(t, harness.Key(i), harness.Value(i+damagedStoreKeys, 100))
	}
	require.NoError(t, errors.Join(s.Flush(), s.Close()))
	flipBitOf(t, s.opts.FS, harness.Value(1500+damagedStoreKeys, 100))
	s.DB = harness.Open(t, s.opts)
	_, err := s.Get(harness.Key(1500))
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
		if harness.Within(key, r) {
			delete(s.want, key)
		}
	}
}

func (s *damagedStore) compactAndReopen(t *testing.T) {
	require.NoError(t, errors.Join(s.Compact(t.Context(), siftdb.Range{}), s.Close()))
	s.DB = harness.Open(t, s.opts)
}

// failingGets requires each lookup to be right or to report damage, and returns the keys of the latter.
func (s *damagedStore) failingGets(t *testing.T) (failing []string) {
	var readable, values [][]byte
	for i := range damagedStoreKeys {
		got, err := s.Get(harness.Key(i))
		want, present := s.want[string(harness.Key(i))]
		switch {
		case errors.Is(err, siftdb.ErrCorrupt):
			_, err = s.MultiGet([][]byte{harness.Key(0), harness.Key(i)})
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
			failing = append(failing, string(harness.Key(i)))
			continue
		case present:
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		default:
			require.ErrorIs(t, err, siftdb.ErrNotFound)
		}
		readable, values = append(readable, harness.Key(i)), append(values, got)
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
			if harness.Within(key, readable) {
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
			_, err := s.Backup(t.Context(), harness.BackupDir)
			require.ErrorIs(t, err, siftdb.ErrCorrupt)

			s.compactAndReopen(t)
			s.put(t, []byte(failing[0]), []byte("new"))
			s.deleteRange(t, siftdb.Prefix([]byte(failing[1])))
			require.NoError(t, s.Delete([]byte(failing[2])))
			delete(s.want, failing[2])
			failing = failing[3:]
		}
		follower := &damagedStore{DB: harness.Follow(t, s.opts.FS), want: s.want}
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
				s.deleteRange(t, siftdb.Range{Start: s.lost.Start, End: harness.Key(1500)})
				require.ErrorIs(t, s.Err(), siftdb.ErrCorrupt)
				s.deleteRange(t, siftdb.Range{Start: harness.Key(1500), End: s.lost.End})
				s.put(t, harness.Key(1501), []byte("new"))
				for range 3 {
					require.NoError(t, s.Err())
					require.Empty(t, s.failingGets(t))
					s.requireScans(t, siftdb.Range{}, nil)
					_, err := before.Get(harness.Key(1500))
					require.ErrorIs(t, err, siftdb.ErrCorrupt)
					require.NoError(t, s.Compact(t.Context(), siftdb.Range{}))
				}
				require.NoError(t, errors.Join(before.Close(), s.Verify(t.Context())))
				s.compactAndReopen(t)
				require.NotContains(t, string(harness.FilesOf(t, s.opts.FS, harness.Dir)[filepath.Join(harness.Dir, layout.Manifest)]), "checksum")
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
		s.DB = harness.Open(t, s.opts)
		for round := range 3 {
			for _, i := range harness.Shuffled(damagedStoreKeys) {
				if i%10 != 0 {
					s.put(t, harness.Key(i), harness.Value(i+round, 100))
				}
			}
		}
		harness.Settle(t, s.DB)
		require.Less(t, int(harness.FolderBytes(t, s.opts.FS)), 2*damagedStoreKeys*100)
		require.Subset(t, failing, s.failingGets(t))
		require.Equal(t, s.lost, namedRange(t, s.Err()))
	})
}

// A scan remembers a long stretch of dead keys, and later scans skip it unread.
func TestAScanDoesNotTakeADamagedBlockAmongDeletedKeysForEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDamagedStore(t)
		for i := 1; i < damagedStoreKeys-1; i++ {
			require.NoError(t, s.Delete(harness.Key(i))) // which says nothing of other keys that the block may have held
		}
		for range 2 {
			require.ErrorIs(t, s.Scan(siftdb.Range{}, func(_, _ []byte) error { return nil }), siftdb.ErrCorrupt)
		}
	})
}

func TestDeletionsOverALossAreNotCompactedAgainAndAgain(t *testing.T) {
	for name, remove := range map[string]func(*testing.T, *damagedStore){
		"keys": func(t *testing.T, s *damagedStore) {
			for i := range damagedStoreKeys {
				require.NoError(t, s.Delete(harness.Key(i)))
			}
		},
		"ranges": func(t *testing.T, s *damagedStore) {
			s.deleteRange(t, siftdb.Range{End: harness.Key(1500)})
			s.deleteRange(t, siftdb.Range{Start: harness.Key(1501)})
			require.NoError(t, s.Delete(harness.Key(1500)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDamagedStore(t)
			s.compactAndReopen(t)
			remove(t, s)
			require.NoError(t, s.Compact(t.Context(), siftdb.Range{}))
			var tables atomic.Int64
			s.opts.FS.(*vfs.Mem).Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpCreate && filepath.Ext(call.Path) == ".table" && tables.Add(1) > 3 {
					return errors.New("the same table is written for ever")
				}
				return nil
			})
			require.NoError(t, errors.Join(s.Settle(t.Context()), s.Close()))
			s.DB = harness.Open(t, s.opts)
			require.NoError(t, s.Settle(t.Context()))
			harness.RequireAbsent(t, s, string(harness.Key(1500)))
		})
	}
}

func TestATableWithoutItsFooterAndABlockIsNotRebuiltForEachLargeValue(t *testing.T) {
	disk := vfs.NewMem()
	opts := siftdb.Options{FS: disk, Compression: siftdb.NoCompression}
	db := harness.Open(t, opts)
	large := string(harness.Value(0, 5000))
	harness.Put(t, db, "a", large)
	harness.Put(t, db, "b", "a small value")
	harness.Put(t, db, "c", large)
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	flipBitOf(t, disk, []byte("a small value"))
	path, data, _ := harness.FileWith(t, disk, []byte("a smal"))
	harness.FlipByte(t, disk, path, int64(len(data)-16)) // in the footer

	db = harness.Open(t, opts)
	harness.RequireValue(t, db, "a", large)
	var reads atomic.Int64
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRead && call.Path == path {
			reads.Add(1)
		}
		return nil
	})
	harness.RequireValue(t, db, "a", large)
	require.Zero(t, reads.Load(), "its block is cached")
}
