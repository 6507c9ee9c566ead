package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

func follow(t testing.TB, fs vfs.FS) *siftdb.DB { return open(t, siftdb.Options{FS: fs, Follow: true}) }

func refresh(t testing.TB, follower *siftdb.DB) {
	t.Helper()
	require.NoError(t, follower.Refresh(t.Context()))
}

// contents returns every pair that r sees.
func contents(t testing.TB, r siftdb.Reader) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, r.Scan(siftdb.Range{}, func(key, value []byte) error {
		all[string(key)] = string(value)
		return nil
	}))
	return all
}

// named returns the paths of the files in a folder whose names end with suffix.
func named(t testing.TB, fs vfs.FS, dir, suffix string) (paths []string) {
	t.Helper()
	names, err := fs.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// copyFiles makes the files in to the same as those in from, as rsync would.
func copyFiles(t testing.TB, fs vfs.FS, from, to string) {
	t.Helper()
	_ = fs.Mkdir(to) // it may exist
	for _, path := range named(t, fs, to, "") {
		require.NoError(t, fs.Remove(path))
	}
	for _, path := range named(t, fs, from, "") {
		data, err := layout.ReadFile(fs, path)
		require.NoError(t, err)
		f, err := fs.Create(filepath.Join(to, filepath.Base(path)))
		require.NoError(t, err)
		_, err = f.WriteAt(data, 0)
		require.NoError(t, errors.Join(err, f.Close()))
	}
}

func flipByte(t testing.TB, fs vfs.FS, path string, offset int64) {
	t.Helper()
	f, err := fs.OpenWrite(path)
	require.NoError(t, err)
	var b [1]byte
	_, readErr := f.ReadAt(b[:], offset)
	_, err = f.WriteAt([]byte{^b[0]}, offset)
	require.NoError(t, errors.Join(readErr, err, f.Close()))
}

func TestAFollowerCatchesUpByItselfAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		_, err := siftdb.Open(dir, &siftdb.Options{FS: disk, Follow: true})
		require.ErrorIs(t, err, siftdb.ErrNotStore)
		db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		follower := follow(t, disk)
		load(t, db, shuffled(300), 50)
		put(t, db, "last", "1")
		require.NoError(t, db.Close())

		disk.Intercept(func(call vfs.Call) error {
			require.Contains(t, []vfs.Op{vfs.OpOpen, vfs.OpRead, vfs.OpStat, vfs.OpList}, call.Op)
			return nil
		})
		time.Sleep(100 * time.Millisecond)
		require.Len(t, contents(t, follower), 301)
		require.Equal(t, db.Position(), follower.Position())
		require.ErrorIs(t, follower.Put([]byte("a"), nil), siftdb.ErrReadOnly)
		require.NoError(t, errors.Join(follower.Verify(t.Context()), follower.Close()))
		require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrClosed)
	})
}

func TestAFollowersReadersKeepTheirFilesAndThenLetThemGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &countingFS{FS: vfs.NewMem()}
		db := open(t, siftdb.Options{FS: disk.FS, MemtableSize: 8 << 10, LargeValueSize: 100})
		load(t, db, shuffled(500), 200)
		put(t, db, "in the log", "1")
		follower := follow(t, disk)
		want, snapshot, it := contents(t, db), follower.Snapshot(), follower.NewIterator(siftdb.Range{})

		require.NoError(t, errors.Join(db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
		require.Empty(t, named(t, disk, dir, ".table"))
		refresh(t, follower)
		require.Empty(t, contents(t, follower))
		require.Equal(t, want, contents(t, snapshot))
		requireValue(t, snapshot, string(key(7)), want[string(key(7))])
		require.NoError(t, snapshot.Close())
		for key, value := range it.All() {
			require.Equal(t, want[string(key)], string(value))
			delete(want, string(key))
		}
		require.NoError(t, it.Close())
		require.Empty(t, want)
		synctest.Wait()
		require.Equal(t, 1, disk.open, "the log")
		require.NoError(t, follower.Close())
		require.Zero(t, disk.open)
	})
}

func TestAFollowerWithTooManyTablesSaysSoAndRecovers(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
	put(t, db, "a", "1")
	few := siftdb.Options{FS: disk, Follow: true, MaxOpenFiles: 2}
	follower := open(t, few)
	load(t, db, ascending(1000), 50)
	_, err := siftdb.Open(dir, &few)
	require.ErrorIs(t, err, syscall.EMFILE)
	require.ErrorIs(t, follower.Refresh(t.Context()), syscall.EMFILE)
	require.ErrorIs(t, follower.Err(), syscall.EMFILE)
	requireValue(t, follower, "a", "1")

	require.NoError(t, errors.Join(db.DeleteRange(span("b", "")), db.Compact(t.Context(), siftdb.Range{})))
	refresh(t, follower)
	require.NoError(t, follower.Err())
	require.Equal(t, db.Position(), follower.Position())
}

func TestAFollowerNoticesAnotherStoreInItsFolder(t *testing.T) {
	writeTo := func(t *testing.T, disk vfs.FS, dir string, keys ...string) {
		db := openAt(t, dir, siftdb.Options{FS: disk})
		for _, key := range keys {
			put(t, db, key, dir)
		}
		require.NoError(t, db.Close())
	}
	for name, makeOther := range map[string]func(*testing.T, vfs.FS){
		"an unrelated store": func(t *testing.T, disk vfs.FS) { writeTo(t, disk, "other", "a", "b", "c") },
		"an earlier copy":    func(t *testing.T, disk vfs.FS) { copyFiles(t, disk, dir, "other") },
		"a diverged copy": func(t *testing.T, disk vfs.FS) {
			copyFiles(t, disk, dir, "other")
			writeTo(t, disk, "other", "b", "c")
		},
		"an earlier backup": func(t *testing.T, disk vfs.FS) {
			_, err := follow(t, disk).Backup(t.Context(), "other")
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem()
				writeTo(t, disk, dir, "a")
				makeOther(t, disk)
				writeTo(t, disk, dir, "b")
				follower := follow(t, disk)
				copyFiles(t, disk, "other", dir)
				require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrFailed)
				require.ErrorContains(t, follower.Err(), "another store")
				require.NotContains(t, follower.Err().Error(), "no more writes")
				require.Equal(t, map[string]string{"a": dir, "b": dir}, contents(t, follower))
			})
		})
	}
}

func TestAFollowerGoesWithItsFolderUntilAnotherTakesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), dir)
	db, follower := openAt(t, path, siftdb.Options{}), openAt(t, path, siftdb.Options{Follow: true})
	if err := os.Rename(path, path+".moved"); err != nil {
		t.Skip("this system does not move an open folder")
	}
	put(t, db, "a", "1")
	refresh(t, follower)
	requireValue(t, follower, "a", "1")
	openAt(t, path, siftdb.Options{})
	require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrFailed)
}

// A lyingFS can make the next write to a log report an error after it has stored its bytes.
type lyingFS struct {
	vfs.FS
	lie atomic.Bool
}

type lyingFile struct {
	vfs.File
	lie *atomic.Bool
}

func (l *lyingFS) Create(name string) (vfs.File, error) {
	f, err := l.FS.Create(name)
	if err != nil || !strings.HasSuffix(name, ".wal") {
		return f, err
	}
	return lyingFile{f, &l.lie}, nil
}

func (f lyingFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	if f.lie.Swap(false) {
		return n, syscall.EIO
	}
	return n, err
}

func TestAFollowerGoesBackOnlyOnAWriteThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &lyingFS{FS: vfs.NewMem()}
		db := open(t, siftdb.Options{FS: disk})
		put(t, db, "a", "1")
		follower := follow(t, disk)
		var refused siftdb.Batch
		for i := range 20 {
			require.NoError(t, refused.Put(key(i), nil))
		}
		disk.lie.Store(true)
		require.ErrorIs(t, db.Write(&refused), syscall.EIO)
		refresh(t, follower)
		snapshot := follower.Snapshot()
		defer snapshot.Close()
		require.Len(t, contents(t, follower), 21)

		put(t, db, "b", "2")
		refresh(t, follower)
		require.Equal(t, contents(t, db), contents(t, follower))
		require.Equal(t, db.Position(), follower.Position())
		require.Len(t, contents(t, snapshot), 21)
	})
}

func TestAFollowerKeepsBufferedWritesWhileTheWriterRetriesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered})
		follower, cause := follow(t, disk), io.ErrShortWrite
		disk.Intercept(func(call vfs.Call) (err error) {
			if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".wal") {
				err, cause = cause, syscall.ENOSPC
			}
			return err
		})
		for i := range 10 {
			require.NoError(t, db.Put(key(i), nil))
		}
		require.Error(t, db.Sync())
		refresh(t, follower)
		require.Len(t, contents(t, follower), 5)
		require.Error(t, db.Sync())
		refresh(t, follower)
		require.Len(t, contents(t, follower), 5)

		disk.Intercept(nil)
		require.NoError(t, db.Sync())
		refresh(t, follower)
		require.Len(t, contents(t, follower), 10)
	})
}

func TestAFollowerTellsDamageFromAWriteInProgress(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk})
	disk.Intercept(func(call vfs.Call) error { // the mark vouches for no record, as if each were still being written
		if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, "MARK") {
			return syscall.EIO
		}
		return nil
	})
	for i := range 3 {
		put(t, db, fmt.Sprint(i), "a value that is some bytes long")
	}
	log := named(t, disk, dir, ".wal")[0]
	info, err := disk.Stat(log)
	require.NoError(t, err)

	flipByte(t, disk, log, info.Size()-1)
	follower := follow(t, disk)
	require.Len(t, contents(t, follower), 2)
	flipByte(t, disk, log, info.Size()-1)
	refresh(t, follower)
	require.Len(t, contents(t, follower), 3)

	for offset := range info.Size() - 60 {
		flipByte(t, disk, log, offset)
		_, err = siftdb.Open(dir, &siftdb.Options{FS: disk, Follow: true})
		require.ErrorIs(t, err, siftdb.ErrCorrupt, "offset %d", offset)
		require.ErrorIs(t, follower.Verify(t.Context()), siftdb.ErrCorrupt, "offset %d", offset)
		flipByte(t, disk, log, offset)
	}
}

func TestAFollowersBackupHasTheWritersPresentSettings(t *testing.T) {
	fs := vfs.NewMem()
	require.NoError(t, open(t, siftdb.Options{FS: fs}).Close())
	follower := follow(t, fs)
	put(t, open(t, siftdb.Options{FS: fs, Filter: &siftdb.FilterOptions{Kind: siftdb.Ribbon}}), "k", "v")
	backUp(t, follower, backupDir)
	require.Equal(t, siftdb.Ribbon, follower.Stats().FilterKind)
	require.Equal(t, siftdb.Ribbon, openAt(t, backupDir, siftdb.Options{FS: fs}).Stats().FilterKind)
}
