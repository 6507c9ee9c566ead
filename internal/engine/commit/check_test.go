package commit_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestALogThatIsCutBetweenTwoWritesIsNoticed(t *testing.T) {
	for _, keep := range []func(old []byte) []byte{
		func([]byte) []byte { return nil },
		func(old []byte) []byte { return old },
	} {
		harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
			db := s.OpenFilled()
			log := s.Paths(".wal")[0]
			old := s.Read(log)
			harness.Put(t, db, "cut off", "")
			s.Overwrite(log, keep(old))
			harness.Put(t, db, "after the hole", "")
			require.NoError(t, db.Close())
			require.Len(t, harness.ScanKeys(t, s.OpenStore(s.Dir), siftdb.Range{}), 4)
		})
	}
}

func TestALogOrManifestThatIsTakenAwayIsWrittenAgain(t *testing.T) {
	harms := map[string]func(s harness.Site, path string, old []byte){
		"deleted":            func(s harness.Site, path string, _ []byte) { require.NoError(s.T, s.Remove(path)) },
		"truncated":          func(s harness.Site, path string, _ []byte) { s.Overwrite(path, nil) },
		"copied over":        func(s harness.Site, path string, old []byte) { s.Overwrite(path, old) },
		"replaced by a copy": func(s harness.Site, path string, _ []byte) { s.Replace(path, s.Read(path)) },
	}
	for _, suffix := range []string{".wal", "MANIFEST"} {
		for name, harm := range harms {
			t.Run(suffix+" "+name, func(t *testing.T) {
				harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
					db := s.OpenFilled()
					old := s.Read(s.Paths(suffix)[0])
					if harness.Put(t, db, "newer", ""); suffix == "MANIFEST" {
						require.NoError(t, db.Flush())
					}
					harness.Idle(time.Second)
					harness.Put(t, db, "checked", "")
					harm(s, s.Paths(suffix)[0], old)
					harness.Put(t, db, "unchecked", "")
					harness.Idle(time.Second)
					harness.Put(t, db, "last", "")

					// The files must be right already, as they would be found after a kill.
					copied := filepath.Join(filepath.Dir(s.Dir), "copy")
					require.NoError(t, s.Mkdir(copied))
					synctest.Wait()
					for _, path := range s.Paths("") {
						s.Replace(filepath.Join(copied, filepath.Base(path)), s.Read(path))
					}
					require.Equal(t, []string{"checked", "last", "log", "newer", "table", "unchecked"}, harness.ScanKeys(t, s.OpenStore(copied), siftdb.Range{}))
					require.NoError(t, db.Verify(t.Context()))
				})
			})
		}
	}
}

func TestAStoreThatCannotTrustItsFolderDoesNotWriteItAgain(t *testing.T) {
	for name, harm := range map[string]func(harness.Site){
		"a table is gone too":                func(s harness.Site) { s.RemoveEach(".table") },
		"another writer may have been there": func(s harness.Site) { s.Replace(s.Paths("LOCK")[0], nil) },
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
				db := s.OpenFilled()
				harm(s)
				s.RemoveEach(".wal")
				harness.Idle(time.Second)
				require.ErrorIs(t, db.Put([]byte("k"), nil), siftdb.ErrFailed)
			})
		})
	}
}

func TestCloseSavesWhatADeletedLogHeld(t *testing.T) {
	harness.OnEachFS(t, func(t *testing.T, s harness.Site) {
		db := s.OpenFilled()
		s.RemoveEach(".wal")
		require.NoError(t, db.Close())
		harness.RequireValue(t, s.OpenStore(s.Dir), "log", "first")
	})
}

func TestWritesFailUntilADeletedLogHasBeenFlushed(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			s := harness.Site{FS: disk, T: t, Opts: siftdb.Options{FS: disk}, Dir: harness.Dir}
			db := s.OpenFilled()
			disk.Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") {
					return syscall.EIO
				}
				return nil
			})
			if sealed {
				require.Error(t, db.Flush())
			}
			require.NoError(t, disk.Remove(s.Paths(".wal")[0]))
			for range 3 {
				harness.Idle(time.Second)
				require.ErrorIs(t, db.Put([]byte("k"), nil), syscall.EIO)
				require.ErrorIs(t, db.Sync(), syscall.EIO)
			}
			disk.Intercept(nil)
			harness.Put(t, db, "k", "")
			harness.RequireValue(t, harness.Open(t, siftdb.Options{FS: disk.AfterPowerCut(1)}), "log", "first")
		})
	}
}
