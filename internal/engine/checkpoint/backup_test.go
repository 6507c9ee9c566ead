package checkpoint_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestABackupCopiesOnlyWhatIsNew(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	first := harness.BackUp(t, db, harness.BackupDir)
	require.Equal(t, siftdb.BackupReport{BytesCopied: first.BytesCopied, Position: db.Position()}, first)
	require.Greater(t, first.BytesCopied, uint64(3000*200))

	for i := range 30 {
		require.NoError(t, db.Put(harness.Key(3000+i), harness.Value(i, 200)))
	}
	second := harness.BackUp(t, harness.Follow(t, disk), harness.BackupDir)
	require.Equal(t, siftdb.BackupReport{BytesCopied: second.BytesCopied, BytesKept: first.BytesCopied, Position: db.Position()}, second)
	require.InDelta(t, 8000, second.BytesCopied, 2000)
	require.Equal(t, second, harness.BackUp(t, db, harness.BackupDir), "only the memtable is written again")
	harness.RequireBackup(t, disk, harness.Contents(t, db))

	require.NoError(t, errors.Join(db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
	harness.BackUp(t, db, harness.BackupDir)
	require.Len(t, harness.Named(t, disk, harness.BackupDir, ""), 3, "the manifest, the history and the lock")
}

func TestABackupThatWasOpenedOrRestoredCanBeUpdated(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	harness.Put(t, db, "a", "1")
	harness.BackUp(t, db, harness.BackupDir)
	opened := harness.OpenAt(t, harness.BackupDir, siftdb.Options{FS: disk, MemtableSize: 32 << 10, Compression: siftdb.Zstd})
	_, err := db.Backup(t.Context(), harness.BackupDir)
	require.ErrorIs(t, err, siftdb.ErrLocked)
	require.NoError(t, opened.Compact(t.Context(), siftdb.Range{}))
	harness.BackUp(t, opened, "restored")
	require.NoError(t, opened.Close())

	restored := harness.OpenAt(t, "restored", siftdb.Options{FS: disk, KeepChanges: 1 << 20})
	require.Equal(t, db.Position(), restored.Position())
	harness.Put(t, restored, "b", "2")
	harness.RequireCommits(t, restored, db.Position(), siftdb.Range{}, "b=2 ")

	harness.Load(t, db, harness.Shuffled(500), 300)
	harness.BackUp(t, db, harness.BackupDir)
	harness.RequireBackup(t, disk, harness.Contents(t, db))
}

func TestABackupIsNeverReplacedByAnotherHistory(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk})
	harness.Put(t, db, "a", "1")
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), "earlier"), db.Checkpoint(t.Context(), "diverged")))
	harness.Put(t, db, "b", "2")
	harness.BackUp(t, db, harness.BackupDir)
	want := harness.Contents(t, db)

	for name, cause := range map[string]string{"earlier": "not in this store's history", "diverged": "not in this store's history", "unrelated": "another store"} {
		other := harness.OpenAt(t, name, siftdb.Options{FS: disk})
		if name != "earlier" {
			harness.Load(t, other, harness.Ascending(10), 1)
		}
		_, err := other.Backup(t.Context(), harness.BackupDir)
		require.ErrorIs(t, err, fs.ErrExist)
		require.ErrorContains(t, err, cause)
		harness.RequireBackup(t, disk, want)
	}
	_, err := db.Backup(t.Context(), ".")
	require.ErrorIs(t, err, fs.ErrExist)

	written := harness.OpenAt(t, harness.BackupDir, siftdb.Options{FS: disk})
	harness.Put(t, written, "c", "only in the backup")
	harness.Put(t, db, "c", "3")
	require.NoError(t, errors.Join(written.Close(), db.Close()))
	for _, to := range []string{harness.BackupDir, harness.Dir} {
		_, err = harness.Follow(t, disk).Backup(t.Context(), to)
		require.ErrorIs(t, err, fs.ErrExist)
	}
}

// A script gives an empty name when its variable is not set.
func TestABackupDoesNotTakeAnEmptyNameForTheWorkingFolder(t *testing.T) {
	db := harness.OpenAt(t, t.TempDir(), siftdb.Options{})
	t.Chdir(t.TempDir())
	_, err := db.Backup(t.Context(), "")
	require.ErrorContains(t, err, "is empty")
	require.NotErrorIs(t, err, siftdb.ErrNotStore)
	require.NoFileExists(t, "MANIFEST")
}

func TestABackupOpensOnlyAFewFilesBesideTheStoresOwn(t *testing.T) {
	const limit = 20
	disk := &harness.CountingFS{FS: vfs.NewMem()}
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10, MaxOpenFiles: limit})
	harness.Load(t, db, harness.Shuffled(3000), 100)
	require.Greater(t, harness.TableCount(db.Stats()), 2*limit)
	harness.BackUp(t, db, harness.BackupDir)
	harness.BackUp(t, db, harness.BackupDir)
	require.NoError(t, db.Close())
	require.LessOrEqual(t, disk.Most(), limit+6)
}

func TestADamagedStoreNeverReplacesAGoodBackup(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		db, disk := harness.LoadedStore(t)
		harness.BackUp(t, db, harness.BackupDir)
		want, files := harness.Contents(t, db), harness.Named(t, disk, harness.BackupDir, "")
		harness.Load(t, db, harness.Shuffled(100), 300)
		damaged := slices.Max(harness.Named(t, disk, harness.Dir, suffix))
		harness.FlipByte(t, disk, damaged, 10)

		for _, to := range []string{harness.BackupDir, "new"} {
			_, err := db.Backup(t.Context(), to)
			flaw, ok := errors.AsType[*siftdb.CorruptError](err)
			require.True(t, ok, err)
			require.Equal(t, damaged, flaw.File)
		}
		require.Equal(t, files, harness.Named(t, disk, harness.BackupDir, ""))
		harness.RequireBackup(t, disk, want)
		_, err := disk.Stat("new")
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestAnUpdateMendsADamagedBackup(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	whole := harness.BackUp(t, db, harness.BackupDir).BytesCopied
	harness.FlipByte(t, disk, harness.Named(t, disk, harness.BackupDir, ".values")[0], 10)
	require.NoError(t, disk.Remove(harness.Named(t, disk, harness.BackupDir, ".table")[0]))
	require.Less(t, harness.BackUp(t, db, harness.BackupDir).BytesCopied, whole/2)
	harness.RequireBackup(t, disk, harness.Contents(t, db))
}

func TestAFileThatIsDamagedOnBothSidesStaysAsItIsInTheBackup(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	harness.BackUp(t, db, harness.BackupDir)
	inBackup := harness.Named(t, disk, harness.BackupDir, ".values")[0]
	harness.FlipByte(t, disk, inBackup, 10)
	harness.FlipByte(t, disk, filepath.Join(harness.Dir, filepath.Base(inBackup)), 5000)
	_, err := db.Backup(t.Context(), harness.BackupDir)
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
	harness.FlipByte(t, disk, inBackup, 10)
	require.NoError(t, harness.OpenAt(t, harness.BackupDir, siftdb.Options{FS: disk, ReadOnly: true}).Verify(t.Context()))
}

func TestAnUpdateReplacesAFileThatTheBackupsDiskCannotRead(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		db, disk := harness.LoadedStore(t)
		harness.BackUp(t, db, harness.BackupDir)
		var replaced atomic.Bool
		bad := harness.Named(t, disk, harness.BackupDir, suffix)[0]
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRename && filepath.Ext(call.Path) == ".table" {
				replaced.Store(true)
			} else if call.Op == vfs.OpRead && call.Path == bad && !replaced.Load() {
				return &fs.PathError{Op: "read", Path: "/mnt/" + bad, Err: syscall.EIO} // as a file system that is rooted in a folder reports it
			}
			return nil
		})
		harness.BackUp(t, db, harness.BackupDir)
		require.True(t, replaced.Load())
		harness.RequireBackup(t, disk, harness.Contents(t, db))
	}
}

func TestDamageOnTheBackupsDiskIsNotBlamedOnTheStore(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	var done atomic.Bool
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && strings.HasPrefix(call.Path, harness.BackupDir) && filepath.Ext(call.Path) == ".table" && !done.Swap(true) {
			harness.FlipByte(t, disk, call.Path, 10)
		}
		return nil
	})
	_, err := db.Backup(t.Context(), harness.BackupDir)
	flaw, ok := errors.AsType[*siftdb.CorruptError](err)
	require.True(t, ok, err)
	require.True(t, strings.HasPrefix(flaw.File, harness.BackupDir), flaw.File)
}

func TestAnUpdateMakesACheckpointIndependent(t *testing.T) {
	path := t.TempDir()
	db := harness.OpenAt(t, filepath.Join(path, harness.Dir), siftdb.Options{})
	harness.Load(t, db, harness.Ascending(10), 10)
	require.NoError(t, db.Checkpoint(t.Context(), filepath.Join(path, harness.BackupDir)))
	harness.BackUp(t, db, filepath.Join(path, harness.BackupDir))
	table := harness.Named(t, vfs.OS(), filepath.Join(path, harness.Dir), ".table")[0]
	original, err := os.Stat(table)
	require.NoError(t, err)
	copied, err := os.Stat(filepath.Join(path, harness.BackupDir, filepath.Base(table)))
	require.NoError(t, err)
	require.False(t, os.SameFile(original, copied))
}

func TestACancelledUpdateLeavesTheEarlierBackup(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	harness.BackUp(t, db, harness.BackupDir)
	want, files := harness.Contents(t, db), harness.Named(t, disk, harness.BackupDir, "")
	harness.Load(t, db, harness.Shuffled(1000), 300)
	ctx, cancel := context.WithCancel(t.Context())
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && filepath.Dir(call.Path) == harness.BackupDir {
			cancel()
		}
		return nil
	})
	_, err := db.Backup(ctx, harness.BackupDir)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, files, harness.Named(t, disk, harness.BackupDir, ""))
	harness.RequireBackup(t, disk, want)
}

func TestABackupWithADamagedManifestIsRefusedAsAnotherFolderIs(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	harness.BackUp(t, db, harness.BackupDir)
	harness.FlipByte(t, disk, filepath.Join(harness.BackupDir, "MANIFEST"), 40)
	_, err := db.Backup(t.Context(), harness.BackupDir)
	require.ErrorIs(t, err, fs.ErrExist)
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
}
