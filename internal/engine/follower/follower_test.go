package follower_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestAFollowerCatchesUpByItselfAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		_, err := siftdb.Open(harness.Dir, &siftdb.Options{FS: disk, Follow: true})
		require.ErrorIs(t, err, siftdb.ErrNotStore)
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		follower := harness.Follow(t, disk)
		harness.Load(t, db, harness.Shuffled(300), 50)
		harness.Put(t, db, "last", "1")
		require.NoError(t, db.Close())

		disk.Intercept(func(call vfs.Call) error {
			require.Contains(t, []vfs.Op{vfs.OpOpen, vfs.OpRead, vfs.OpStat, vfs.OpList}, call.Op)
			return nil
		})
		time.Sleep(100 * time.Millisecond)
		require.Len(t, harness.Contents(t, follower), 301)
		require.Equal(t, db.Position(), follower.Position())
		require.ErrorIs(t, follower.Put([]byte("a"), nil), siftdb.ErrReadOnly)
		require.NoError(t, errors.Join(follower.Verify(t.Context()), follower.Close()))
		require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrClosed)
	})
}

func TestAFollowersReadersKeepTheirFilesAndThenLetThemGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &harness.CountingFS{FS: vfs.NewMem()}
		db := harness.Open(t, siftdb.Options{FS: disk.FS, MemtableSize: 8 << 10, LargeValueSize: 100})
		harness.Load(t, db, harness.Shuffled(500), 200)
		harness.Put(t, db, "in the log", "1")
		follower := harness.Follow(t, disk)
		want, snapshot, it := harness.Contents(t, db), follower.Snapshot(), follower.NewIterator(siftdb.Range{})

		require.NoError(t, errors.Join(db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
		require.Empty(t, harness.Named(t, disk, harness.Dir, ".table"))
		harness.Refresh(t, follower)
		require.Empty(t, harness.Contents(t, follower))
		require.Equal(t, want, harness.Contents(t, snapshot))
		harness.RequireValue(t, snapshot, string(harness.Key(7)), want[string(harness.Key(7))])
		require.NoError(t, snapshot.Close())
		for key, value := range it.All() {
			require.Equal(t, want[string(key)], string(value))
			delete(want, string(key))
		}
		require.NoError(t, it.Close())
		require.Empty(t, want)
		synctest.Wait()
		require.Equal(t, 1, disk.Now(), "the log")
		require.NoError(t, follower.Close())
		require.Zero(t, disk.Now())
	})
}

func TestAFollowerWithTooManyTablesSaysSoAndRecovers(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
	harness.Put(t, db, "a", "1")
	few := siftdb.Options{FS: disk, Follow: true, MaxOpenFiles: 2}
	follower := harness.Open(t, few)
	harness.Load(t, db, harness.Ascending(1000), 50)
	_, err := siftdb.Open(harness.Dir, &few)
	require.ErrorIs(t, err, syscall.EMFILE)
	require.ErrorIs(t, follower.Refresh(t.Context()), syscall.EMFILE)
	require.ErrorIs(t, follower.Err(), syscall.EMFILE)
	harness.RequireValue(t, follower, "a", "1")

	require.NoError(t, errors.Join(db.DeleteRange(harness.Span("b", "")), db.Compact(t.Context(), siftdb.Range{})))
	harness.Refresh(t, follower)
	require.NoError(t, follower.Err())
	require.Equal(t, db.Position(), follower.Position())
}

func TestAFollowerNoticesAnotherStoreInItsFolder(t *testing.T) {
	writeTo := func(t *testing.T, disk vfs.FS, dir string, keys ...string) {
		db := harness.OpenAt(t, dir, siftdb.Options{FS: disk})
		for _, key := range keys {
			harness.Put(t, db, key, dir)
		}
		require.NoError(t, db.Close())
	}
	for name, makeOther := range map[string]func(*testing.T, vfs.FS){
		"an unrelated store": func(t *testing.T, disk vfs.FS) { writeTo(t, disk, "other", "a", "b", "c") },
		"an earlier copy":    func(t *testing.T, disk vfs.FS) { harness.CopyFiles(t, disk, harness.Dir, "other") },
		"a diverged copy": func(t *testing.T, disk vfs.FS) {
			harness.CopyFiles(t, disk, harness.Dir, "other")
			writeTo(t, disk, "other", "b", "c")
		},
		"an earlier backup": func(t *testing.T, disk vfs.FS) {
			_, err := harness.Follow(t, disk).Backup(t.Context(), "other")
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem()
				writeTo(t, disk, harness.Dir, "a")
				makeOther(t, disk)
				writeTo(t, disk, harness.Dir, "b")
				follower := harness.Follow(t, disk)
				harness.CopyFiles(t, disk, "other", harness.Dir)
				require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrFailed)
				require.ErrorContains(t, follower.Err(), "another store")
				require.NotContains(t, follower.Err().Error(), "no more writes")
				require.Equal(t, map[string]string{"a": harness.Dir, "b": harness.Dir}, harness.Contents(t, follower))
			})
		})
	}
}

func TestAFollowerGoesWithItsFolderUntilAnotherTakesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), harness.Dir)
	db, follower := harness.OpenAt(t, path, siftdb.Options{}), harness.OpenAt(t, path, siftdb.Options{Follow: true})
	if err := os.Rename(path, path+".moved"); err != nil {
		t.Skip("this system does not move an open folder")
	}
	harness.Put(t, db, "a", "1")
	harness.Refresh(t, follower)
	harness.RequireValue(t, follower, "a", "1")
	harness.OpenAt(t, path, siftdb.Options{})
	require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrFailed)
}

func TestAFollowerGoesBackOnlyOnAWriteThatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &harness.LyingFS{FS: vfs.NewMem()}
		db := harness.Open(t, siftdb.Options{FS: disk})
		harness.Put(t, db, "a", "1")
		follower := harness.Follow(t, disk)
		var refused siftdb.Batch
		for i := range 20 {
			require.NoError(t, refused.Put(harness.Key(i), nil))
		}
		disk.Lie.Store(true)
		require.ErrorIs(t, db.Write(&refused), syscall.EIO)
		harness.Refresh(t, follower)
		snapshot := follower.Snapshot()
		defer snapshot.Close()
		require.Len(t, harness.Contents(t, follower), 21)

		harness.Put(t, db, "b", "2")
		harness.Refresh(t, follower)
		require.Equal(t, harness.Contents(t, db), harness.Contents(t, follower))
		require.Equal(t, db.Position(), follower.Position())
		require.Len(t, harness.Contents(t, snapshot), 21)
	})
}

func TestAFollowerKeepsBufferedWritesWhileTheWriterRetriesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered})
		follower, cause := harness.Follow(t, disk), io.ErrShortWrite
		disk.Intercept(func(call vfs.Call) (err error) {
			if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".wal") {
				err, cause = cause, syscall.ENOSPC
			}
			return err
		})
		for i := range 10 {
			require.NoError(t, db.Put(harness.Key(i), nil))
		}
		require.Error(t, db.Sync())
		harness.Refresh(t, follower)
		require.Len(t, harness.Contents(t, follower), 5)
		require.Error(t, db.Sync())
		harness.Refresh(t, follower)
		require.Len(t, harness.Contents(t, follower), 5)

		disk.Intercept(nil)
		require.NoError(t, db.Sync())
		harness.Refresh(t, follower)
		require.Len(t, harness.Contents(t, follower), 10)
	})
}

func TestAFollowerTellsDamageFromAWriteInProgress(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk})
	disk.Intercept(func(call vfs.Call) error { // the mark vouches for no record, as if each were still being written
		if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, "MARK") {
			return syscall.EIO
		}
		return nil
	})
	for i := range 3 {
		harness.Put(t, db, fmt.Sprint(i), "a value that is some bytes long")
	}
	log := harness.Named(t, disk, harness.Dir, ".wal")[0]
	info, err := disk.Stat(log)
	require.NoError(t, err)

	harness.FlipByte(t, disk, log, info.Size()-1)
	follower := harness.Follow(t, disk)
	require.Len(t, harness.Contents(t, follower), 2)
	harness.FlipByte(t, disk, log, info.Size()-1)
	harness.Refresh(t, follower)
	require.Len(t, harness.Contents(t, follower), 3)

	for offset := range info.Size() - 60 {
		harness.FlipByte(t, disk, log, offset)
		_, err = siftdb.Open(harness.Dir, &siftdb.Options{FS: disk, Follow: true})
		require.ErrorIs(t, err, siftdb.ErrCorrupt, "offset %d", offset)
		require.ErrorIs(t, follower.Verify(t.Context()), siftdb.ErrCorrupt, "offset %d", offset)
		harness.FlipByte(t, disk, log, offset)
	}
}

func TestAFollowersBackupHasTheWritersPresentSettings(t *testing.T) {
	fs := vfs.NewMem()
	require.NoError(t, harness.Open(t, siftdb.Options{FS: fs}).Close())
	follower := harness.Follow(t, fs)
	harness.Put(t, harness.Open(t, siftdb.Options{FS: fs, Filter: &siftdb.FilterOptions{Kind: siftdb.Ribbon}}), "k", "v")
	harness.BackUp(t, follower, harness.BackupDir)
	require.Equal(t, siftdb.Ribbon, follower.Stats().FilterKind)
	require.Equal(t, siftdb.Ribbon, harness.OpenAt(t, harness.BackupDir, siftdb.Options{FS: fs}).Stats().FilterKind)
}

// A hookedFS calls opening, once that is set, before it opens a file.
type hookedFS struct {
	vfs.FS
	opening atomic.Pointer[func(name string)]
}

func (h *hookedFS) Open(name string) (vfs.File, error) {
	if opening := h.opening.Load(); opening != nil {
		(*opening)(name)
	}
	return h.FS.Open(name)
}

func TestAChangeOfKeyDuringAFollowersVerifyIsNoDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &hookedFS{FS: vfs.NewMem()}
		db := harness.Open(t, siftdb.Options{FS: disk.FS, EncryptionKey: harness.EncryptionKey(1)})
		harness.Put(t, db, "k", "v")
		follower := harness.Open(t, siftdb.Options{FS: disk, Follow: true, EncryptionKey: harness.EncryptionKey(1)})
		disk.opening.Store(new(func(name string) {
			if strings.HasSuffix(name, ".wal") && bytes.Contains(debug.Stack(), []byte("verifyLogs")) {
				disk.opening.Store(nil)
				require.NoError(t, db.Rekey(t.Context(), harness.EncryptionKey(2)))
			}
		}))
		err := follower.Verify(t.Context())
		require.ErrorIs(t, err, siftdb.ErrKey)
		require.NotErrorIs(t, err, siftdb.ErrCorrupt)
	})
}
