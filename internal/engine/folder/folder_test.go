package folder_test

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestAStoreStaysWithItsFolder(t *testing.T) {
	for name, moved := range map[string]func(dir string) string{"folder": filepath.Clean, "parent": filepath.Dir} {
		t.Run(name, func(t *testing.T) {
			harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
				s.Opts.MaxOpenFiles = 1
				first, from := s.OpenFilled(), moved(s.Dir)
				require.NoError(t, s.Rename(from, from+".old"))
				second := s.OpenStore(s.Dir)
				harness.Put(t, second, "table", "other")
				require.NoError(t, second.Flush())
				files := s.Paths("")

				harness.Put(t, first, "later", "first")
				copied := filepath.Join(t.TempDir(), "copy")
				value, getErr := first.Get([]byte("table"))
				for _, err := range []error{getErr, first.Flush(), first.Compact(t.Context(), siftdb.Range{}), first.Checkpoint(t.Context(), copied), first.Close()} {
					if s.FS == vfs.OS() {
						require.NoError(t, err)
					} else {
						require.ErrorIs(t, err, siftdb.ErrFailed)
					}
				}
				require.Equal(t, files, s.Paths(""))
				require.Equal(t, []string{"table"}, harness.ScanKeys(t, second, siftdb.Range{}))
				harness.RequireValue(t, second, "table", "other")
				require.Equal(t, []string{"later", "log", "table"}, harness.ScanKeys(t, s.OpenStore(from+".old"+s.Dir[len(from):]), siftdb.Range{}))
				if s.FS == vfs.OS() {
					require.Equal(t, "first", string(value))
					harness.RequireValue(t, s.OpenStore(copied), "table", "first")
				}
			})
		})
	}
}

func TestWritesFailWithinASecondOfTheFoldersRemoval(t *testing.T) {
	for name, after := range map[string]func(harness.Site){
		"emptied":  func(harness.Site) {},
		"removed":  func(s harness.Site) { require.NoError(s.T, s.Remove(s.Dir)) },
		"replaced": func(s harness.Site) { require.NoError(s.T, s.Remove(s.Dir)); s.OpenFilled() },
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
				s.Opts.Durability = siftdb.Buffered
				db := s.OpenFilled()
				s.RemoveEach("")
				after(s)
				files, _ := s.List(s.Dir)
				time.Sleep(time.Second)
				for _, err := range []error{db.Put([]byte("k"), nil), db.Err(), db.Sync(), db.Flush(), db.Close()} {
					require.ErrorIs(t, err, siftdb.ErrFailed)
				}
				left, _ := s.List(s.Dir)
				require.Equal(t, files, left)
			})
		})
	}
}

func TestDeletingTheLockFileLetsNobodyIn(t *testing.T) {
	harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
		db := s.OpenFilled()
		s.RemoveEach("LOCK")
		for _, readOnly := range []bool{false, true} {
			_, err := siftdb.Open(s.Dir, &siftdb.Options{FS: s.FS, ReadOnly: readOnly})
			require.ErrorIs(t, err, siftdb.ErrLocked)
		}
		time.Sleep(time.Second)
		harness.Put(t, db, "later", "")
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		require.Len(t, s.Paths(".table"), 1, "obsolete files are still removed")
		require.NoError(t, db.Close())
		require.Len(t, harness.ScanKeys(t, s.OpenStore(s.Dir), siftdb.Range{}), 3)
	})
}

// noFolderLocks is a file system that can lock only files.
type noFolderLocks struct{ vfs.FS }

func (f noFolderLocks) Lock(name string, mode vfs.LockMode) (io.Closer, error) {
	if filepath.Base(name) != "LOCK" {
		return nil, errors.ErrUnsupported
	}
	return f.FS.Lock(name, mode)
}

func TestWhereOnlyTheLockFileKeepsWritersOutAStoreStopsOnceAnotherHasIt(t *testing.T) {
	harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
		s.Opts.FS = noFolderLocks{s.FS}
		first := s.OpenFilled()
		_, err := siftdb.Open(s.Dir, &s.Opts)
		require.ErrorIs(t, err, siftdb.ErrLocked)

		s.RemoveEach("LOCK")
		lock, err := s.Lock(filepath.Join(s.Dir, "LOCK"), vfs.Exclusive) // a second writer's first step
		require.NoError(t, err)
		manifest := s.Read(s.Paths("MANIFEST")[0])
		require.ErrorIs(t, first.Flush(), siftdb.ErrFailed)
		require.ErrorIs(t, first.Close(), siftdb.ErrFailed)
		require.Equal(t, manifest, s.Read(s.Paths("MANIFEST")[0]))
		require.NoError(t, lock.Close())
		harness.RequireValue(t, s.OpenStore(s.Dir), "log", "first")
	})
}

func TestChecksOfTheFilesAreRareAndStopWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk})
		var logChecks, others atomic.Int32
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpStat && strings.HasSuffix(call.Path, ".wal") {
				logChecks.Add(1)
			}
			if call.Op != vfs.OpWrite && call.Op != vfs.OpSync {
				others.Add(1)
			}
			return nil
		})
		for i := range 1000 {
			require.NoError(t, db.Put(harness.Key(i), nil))
			harness.Idle(2 * time.Millisecond)
		}
		require.EqualValues(t, 4, logChecks.Load(), "at the first write, and at 0.5, 1 and 1.5 s")
		require.LessOrEqual(t, others.Swap(0), int32(40))
		harness.Idle(time.Minute)
		require.Zero(t, others.Load())
	})
}

func TestAStoreRemovesNothingFromABackupThatIsRestoredOverIt(t *testing.T) {
	for _, noticed := range []bool{false, true} {
		harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
			db, backup := s.OpenFilled(), harness.Site{FS: s.FS, T: t, Opts: s.Opts, Dir: s.Dir + ".backup"}
			require.NoError(t, db.Checkpoint(t.Context(), backup.Dir))
			it := db.NewIterator(siftdb.Range{})
			require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
			synctest.Wait()
			s.RemoveEach("")
			for _, path := range backup.Paths("") {
				require.NoError(t, s.Link(path, filepath.Join(s.Dir, filepath.Base(path))))
			}
			if noticed {
				harness.Idle(time.Second)
				require.ErrorIs(t, db.Err(), siftdb.ErrFailed)
			}
			require.NoError(t, it.Close())
			require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
			harness.RequireValue(t, s.OpenStore(s.Dir), "table", "first")
		})
	}
}
