package store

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
	"github.com/siftdb/siftdb/vfs"
)

func TestAFileSystemThatCannotSyncFoldersWorks(t *testing.T) {
	for _, cause := range []error{syscall.EINVAL, syscall.ENOTSUP} {
		disk := vfs.NewMem()
		disk.Intercept(func(call vfs.Call) error { return map[vfs.Op]error{vfs.OpSyncDir: cause}[call.Op] })
		db := open(t, siftdb.Options{FS: disk})
		put(t, db, "k", "v")
		require.NoError(t, errors.Join(db.Flush(), db.Checkpoint(t.Context(), "copy")))
	}
}

func TestAScannerThatHoldsFilesForAWhileOnlyDelaysTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := site{t: t, dir: dir}
		disk := vfs.NewMem()
		disk.ImitateWindows()
		s.FS, s.opts.FS = disk, disk
		db := s.openFilled()
		log := s.paths(".wal")[0]
		for path, held := range map[string]time.Duration{s.paths("MANIFEST")[0]: time.Second, log: 5 * time.Second} {
			file, err := disk.Open(path)
			require.NoError(t, err)
			time.AfterFunc(held, func() { _ = file.Close() })
		}
		if err := db.Flush(); err != nil { // on Windows itself, it waits
			require.ErrorIs(t, err, fs.ErrPermission)
		}
		idle(2 * time.Second)
		require.NoError(t, db.Flush())
		require.Contains(t, s.paths(".wal"), log)
		idle(10 * time.Second)
		require.NotContains(t, s.paths(".wal"), log)
	})
}

func TestDotDotAfterASymbolicLinkMeansWhatItDoesToTheSystem(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "releases", "v1"), 0o700))
	require.NoError(t, os.Symlink(filepath.Join("releases", "v1"), filepath.Join(root, "current")))
	t.Chdir(filepath.Join(root, "current"))

	db := openAt(t, "../data", siftdb.Options{})
	put(t, db, "k", "new")
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), root+"/current/../copy"), db.Close()))
	require.FileExists(t, "../data/MANIFEST")
	require.FileExists(t, "../copy/MANIFEST")
	require.NoDirExists(t, filepath.Join(root, "data"))

	lexical := openAt(t, filepath.Join(root, "old"), siftdb.Options{}) // where filepath.Abs puts "../old"
	put(t, lexical, "k", "old")
	require.NoError(t, lexical.Close())
	requireAbsent(t, openAt(t, "../old", siftdb.Options{}), "k")
}

func TestATableMayBeASymbolicLinkToAnotherDisk(t *testing.T) {
	path, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "table")
	db := openAt(t, path, siftdb.Options{})
	put(t, db, "k", "v")
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	table := site{FS: vfs.OS(), t: t, dir: path}.paths(".table")[0]
	require.NoError(t, errors.Join(os.Rename(table, elsewhere), os.Symlink(elsewhere, table)))
	requireValue(t, openAt(t, path, siftdb.Options{}), "k", "v")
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
		db := open(t, siftdb.Options{FS: foreignFS{vfs.NewMem()}})
		put(t, db, "k", "v")
		idle(time.Second) // the mark catches up, and the next check of the files falls due
		before := db.Stats().BytesWritten
		require.NoError(t, db.Err())
		require.Equal(t, before, db.Stats().BytesWritten, "nothing is taken for replaced")
	})
}

func TestTheReserveComesBackAndIsNeverWrittenThroughALink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := site{FS: vfs.OS(), t: t, dir: t.TempDir()}
		db := s.open(s.dir)
		load(t, db, ascending(1000), 1000)
		reserve := s.paths("RESERVE")[0]
		size := len(s.read(reserve))
		s.remove("RESERVE")
		idle(time.Second)
		put(t, db, "k", "")
		require.InEpsilon(t, size, len(s.read(reserve)), 0.15)

		other := filepath.Join(t.TempDir(), "another program's file")
		require.NoError(t, errors.Join(db.Close(), os.WriteFile(other, value(0, 1<<20), 0o600), os.Remove(reserve), os.Symlink(other, reserve)))
		s.open(s.dir)
		require.InEpsilon(t, size, len(s.read(reserve)), 0.15)
		require.True(t, bytes.Equal(value(0, 1<<20), s.read(other)))
	})
}
