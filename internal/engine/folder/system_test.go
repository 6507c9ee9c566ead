package folder_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestAFileSystemThatCannotSyncFoldersWorks(t *testing.T) {
	for _, cause := range []error{syscall.EINVAL, syscall.ENOTSUP} {
		disk := vfs.NewMem()
		disk.Intercept(func(call vfs.Call) error { return map[vfs.Op]error{vfs.OpSyncDir: cause}[call.Op] })
		db := harness.Open(t, siftdb.Options{FS: disk})
		harness.Put(t, db, "k", "v")
		require.NoError(t, errors.Join(db.Flush(), db.Checkpoint(t.Context(), "copy")))
	}
}

func TestAScannerThatHoldsFilesForAWhileOnlyDelaysTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := harness.Site{T: t, Dir: harness.Dir}
		disk := vfs.NewMem()
		disk.ImitateWindows()
		s.FS, s.Opts.FS = disk, disk
		db := s.OpenFilled()
		log := s.Paths(".wal")[0]
		for path, held := range map[string]time.Duration{s.Paths("MANIFEST")[0]: time.Second, log: 5 * time.Second} {
			file, err := disk.Open(path)
			require.NoError(t, err)
			time.AfterFunc(held, func() { _ = file.Close() })
		}
		if err := db.Flush(); err != nil { // on Windows itself, it waits
			require.ErrorIs(t, err, fs.ErrPermission)
		}
		harness.Idle(2 * time.Second)
		require.NoError(t, db.Flush())
		require.Contains(t, s.Paths(".wal"), log)
		harness.Idle(10 * time.Second)
		require.NotContains(t, s.Paths(".wal"), log)
	})
}

func TestDotDotAfterASymbolicLinkMeansWhatItDoesToTheSystem(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "releases", "v1"), 0o700))
	require.NoError(t, os.Symlink(filepath.Join("releases", "v1"), filepath.Join(root, "current")))
	t.Chdir(filepath.Join(root, "current"))

	db := harness.OpenAt(t, "../data", siftdb.Options{})
	harness.Put(t, db, "k", "new")
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), root+"/current/../copy"), db.Close()))
	require.FileExists(t, "../data/MANIFEST")
	require.FileExists(t, "../copy/MANIFEST")
	require.NoDirExists(t, filepath.Join(root, "data"))

	lexical := harness.OpenAt(t, filepath.Join(root, "old"), siftdb.Options{}) // where filepath.Abs puts "../old"
	harness.Put(t, lexical, "k", "old")
	require.NoError(t, lexical.Close())
	harness.RequireAbsent(t, harness.OpenAt(t, "../old", siftdb.Options{}), "k")
}

func TestATableMayBeASymbolicLinkToAnotherDisk(t *testing.T) {
	path, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "table")
	db := harness.OpenAt(t, path, siftdb.Options{})
	harness.Put(t, db, "k", "v")
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	table := harness.Site{FS: vfs.OS(), T: t, Dir: path}.Paths(".table")[0]
	require.NoError(t, errors.Join(os.Rename(table, elsewhere), os.Symlink(elsewhere, table)))
	harness.RequireValue(t, harness.OpenAt(t, path, siftdb.Options{}), "k", "v")
}

// A foreignFS describes its files in its own way, and has one lock for all names.
type foreignFS struct{ vfs.FS }

type foreignInfo struct{ fs.FileInfo }

func (foreignInfo) Sys() any           { return new(int) }
func (foreignInfo) ModTime() time.Time { return time.Now() }

func (f foreignFS) Stat(name string) (fs.FileInfo, error) {
	info, err := f.FS.Stat(name)
	return foreignInfo{info}, err
}

func (f foreignFS) Lock(_ string, mode vfs.LockMode) (io.Closer, error) {
	return f.FS.Lock("/lock", mode)
}

func TestAFileSystemThatDoesNotTellFilesApartWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := harness.Open(t, siftdb.Options{FS: foreignFS{vfs.NewMem()}})
		harness.Put(t, db, "k", "v")
		harness.Idle(time.Second) // the mark catches up, and the next check of the files falls due
		before := db.Stats().BytesWritten
		require.NoError(t, db.Err())
		require.Equal(t, before, db.Stats().BytesWritten, "nothing is taken for replaced")
	})
}

func TestTheReserveComesBackAndIsNeverWrittenThroughALink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := harness.Site{FS: vfs.OS(), T: t, Dir: t.TempDir()}
		db := s.OpenStore(s.Dir)
		harness.Load(t, db, harness.Ascending(1000), 1000)
		require.NoError(t, errors.Join(db.Flush(), db.Settle(t.Context())))
		reserve := s.Paths("RESERVE")[0]
		size := len(s.Read(reserve))
		s.RemoveEach("RESERVE")
		harness.Idle(time.Second)
		harness.Put(t, db, "k", "")
		require.InEpsilon(t, size, len(s.Read(reserve)), 0.15)

		other := filepath.Join(t.TempDir(), "another program's file")
		require.NoError(t, errors.Join(db.Close(), os.WriteFile(other, harness.Value(0, 1<<20), 0o600), os.Remove(reserve), os.Symlink(other, reserve)))
		s.OpenStore(s.Dir)
		harness.Idle(2 * time.Second)
		require.InEpsilon(t, size, len(s.Read(reserve)), 0.15)
		require.True(t, bytes.Equal(harness.Value(0, 1<<20), s.Read(other)))
	})
}
