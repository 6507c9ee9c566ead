package store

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
	"github.com/siftdb/siftdb/vfs"
)

func loadedStore(t *testing.T) (*siftdb.DB, *vfs.Mem) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, MemtableSize: 32 << 10, LargeValueSize: 200})
	load(t, db, ascending(3000), 200)
	return db, disk
}

func TestABackupCopiesOnlyWhatIsNew(t *testing.T) {
	db, disk := loadedStore(t)
	first := backUp(t, db, backupDir)
	require.Equal(t, siftdb.BackupReport{BytesCopied: first.BytesCopied, Position: db.Position()}, first)
	require.Greater(t, first.BytesCopied, uint64(3000*200))

	for i := range 30 {
		require.NoError(t, db.Put(key(3000+i), value(i, 200)))
	}
	second := backUp(t, follow(t, disk), backupDir)
	require.Equal(t, siftdb.BackupReport{BytesCopied: second.BytesCopied, BytesKept: first.BytesCopied, Position: db.Position()}, second)
	require.InDelta(t, 8000, second.BytesCopied, 2000)
	require.Zero(t, backUp(t, db, backupDir).BytesCopied)
	requireBackup(t, disk, contents(t, db))

	require.NoError(t, errors.Join(db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{})))
	backUp(t, db, backupDir)
	require.Len(t, named(t, disk, backupDir, ""), 3, "the manifest, the history and the lock")
}

func TestABackupThatWasOpenedOrRestoredCanBeUpdated(t *testing.T) {
	db, disk := loadedStore(t)
	put(t, db, "a", "1")
	backUp(t, db, backupDir)
	opened := openAt(t, backupDir, siftdb.Options{FS: disk, MemtableSize: 32 << 10, Compression: siftdb.Zstd})
	_, err := db.Backup(t.Context(), backupDir)
	require.ErrorIs(t, err, siftdb.ErrLocked)
	require.NoError(t, opened.Compact(t.Context(), siftdb.Range{}))
	backUp(t, opened, "restored")
	require.NoError(t, opened.Close())

	restored := openAt(t, "restored", siftdb.Options{FS: disk, KeepChanges: 1 << 20})
	require.Equal(t, db.Position(), restored.Position())
	put(t, restored, "b", "2")
	requireCommits(t, restored, db.Position(), siftdb.Range{}, "b=2 ")

	load(t, db, shuffled(500), 300)
	backUp(t, db, backupDir)
	requireBackup(t, disk, contents(t, db))
}

func TestABackupIsNeverReplacedByAnotherHistory(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk})
	put(t, db, "a", "1")
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), "earlier"), db.Checkpoint(t.Context(), "diverged")))
	put(t, db, "b", "2")
	backUp(t, db, backupDir)
	want := contents(t, db)

	for name, cause := range map[string]string{"earlier": "not in this store's history", "diverged": "not in this store's history", "unrelated": "another store"} {
		other := openAt(t, name, siftdb.Options{FS: disk})
		if name != "earlier" {
			load(t, other, ascending(10), 1)
		}
		_, err := other.Backup(t.Context(), backupDir)
		require.ErrorIs(t, err, fs.ErrExist)
		require.ErrorContains(t, err, cause)
		requireBackup(t, disk, want)
	}
	_, err := db.Backup(t.Context(), ".")
	require.ErrorIs(t, err, fs.ErrExist)

	written := openAt(t, backupDir, siftdb.Options{FS: disk})
	put(t, written, "c", "only in the backup")
	put(t, db, "c", "3")
	require.NoError(t, errors.Join(written.Close(), db.Close()))
	for _, to := range []string{backupDir, dir} {
		_, err = follow(t, disk).Backup(t.Context(), to)
		require.ErrorIs(t, err, fs.ErrExist)
	}
}

// A script gives an empty name when its variable is not set.
func TestABackupDoesNotTakeAnEmptyNameForTheWorkingFolder(t *testing.T) {
	db := openAt(t, t.TempDir(), siftdb.Options{})
	t.Chdir(t.TempDir())
	_, err := db.Backup(t.Context(), "")
	require.ErrorContains(t, err, "is empty")
	require.NoFileExists(t, "MANIFEST")
}

func TestABackupOpensOnlyAFewFilesBesideTheStoresOwn(t *testing.T) {
	const limit = 20
	disk := &countingFS{FS: vfs.NewMem()}
	db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10, MaxOpenFiles: limit})
	load(t, db, shuffled(3000), 100)
	require.Greater(t, tableCount(db.Stats()), 2*limit)
	backUp(t, db, backupDir)
	backUp(t, db, backupDir)
	require.NoError(t, db.Close())
	require.LessOrEqual(t, disk.Most(), limit+6)
}

func TestVerifyReportsALackOfDescriptorsOnlyOnce(t *testing.T) {
	db, disk := loadedStore(t)
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	db = open(t, siftdb.Options{FS: disk, ReadOnly: true})
	require.Greater(t, db.Stats().ValueFiles.Files, 1)
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpOpen && (strings.HasSuffix(call.Path, ".table") || strings.HasSuffix(call.Path, ".values")) {
			return syscall.EMFILE
		}
		return nil
	})
	err := db.Verify(t.Context())
	require.ErrorIs(t, err, syscall.EMFILE)
	require.NotErrorIs(t, err, siftdb.ErrCorrupt)
	require.NotContains(t, err.Error(), "\n")
}

func TestADamagedStoreNeverReplacesAGoodBackup(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		db, disk := loadedStore(t)
		backUp(t, db, backupDir)
		want, files := contents(t, db), named(t, disk, backupDir, "")
		load(t, db, shuffled(100), 300)
		damaged := slices.Max(named(t, disk, dir, suffix))
		flipByte(t, disk, damaged, 10)

		for _, to := range []string{backupDir, "new"} {
			_, err := db.Backup(t.Context(), to)
			flaw, ok := errors.AsType[*siftdb.CorruptError](err)
			require.True(t, ok, err)
			require.Equal(t, damaged, flaw.File)
		}
		require.Equal(t, files, named(t, disk, backupDir, ""))
		requireBackup(t, disk, want)
		_, err := disk.Stat("new")
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestAnUpdateMendsADamagedBackup(t *testing.T) {
	db, disk := loadedStore(t)
	whole := backUp(t, db, backupDir).BytesCopied
	flipByte(t, disk, named(t, disk, backupDir, ".values")[0], 10)
	require.NoError(t, disk.Remove(named(t, disk, backupDir, ".table")[0]))
	require.Less(t, backUp(t, db, backupDir).BytesCopied, whole/2)
	requireBackup(t, disk, contents(t, db))
}

func TestAFileThatIsDamagedOnBothSidesStaysAsItIsInTheBackup(t *testing.T) {
	db, disk := loadedStore(t)
	backUp(t, db, backupDir)
	inBackup := named(t, disk, backupDir, ".values")[0]
	flipByte(t, disk, inBackup, 10)
	flipByte(t, disk, filepath.Join(dir, filepath.Base(inBackup)), 5000)
	_, err := db.Backup(t.Context(), backupDir)
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
	flipByte(t, disk, inBackup, 10)
	require.NoError(t, openAt(t, backupDir, siftdb.Options{FS: disk, ReadOnly: true}).Verify(t.Context()))
}

func TestAnUpdateReplacesAFileThatTheBackupsDiskCannotRead(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		db, disk := loadedStore(t)
		backUp(t, db, backupDir)
		var replaced atomic.Bool
		bad := named(t, disk, backupDir, suffix)[0]
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRename && filepath.Ext(call.Path) == ".table" {
				replaced.Store(true)
			} else if call.Op == vfs.OpRead && call.Path == bad && !replaced.Load() {
				return syscall.EIO
			}
			return nil
		})
		backUp(t, db, backupDir)
		require.True(t, replaced.Load())
		requireBackup(t, disk, contents(t, db))
	}
}

func TestDamageOnTheBackupsDiskIsNotBlamedOnTheStore(t *testing.T) {
	db, disk := loadedStore(t)
	var done atomic.Bool
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && strings.HasPrefix(call.Path, backupDir) && filepath.Ext(call.Path) == ".table" && !done.Swap(true) {
			flipByte(t, disk, call.Path, 10)
		}
		return nil
	})
	_, err := db.Backup(t.Context(), backupDir)
	flaw, ok := errors.AsType[*siftdb.CorruptError](err)
	require.True(t, ok, err)
	require.True(t, strings.HasPrefix(flaw.File, backupDir), flaw.File)
}

func TestAnUpdateMakesACheckpointIndependent(t *testing.T) {
	path := t.TempDir()
	db := openAt(t, filepath.Join(path, dir), siftdb.Options{})
	load(t, db, ascending(10), 10)
	require.NoError(t, db.Checkpoint(t.Context(), filepath.Join(path, backupDir)))
	backUp(t, db, filepath.Join(path, backupDir))
	table := named(t, vfs.OS(), filepath.Join(path, dir), ".table")[0]
	original, err := os.Stat(table)
	require.NoError(t, err)
	copied, err := os.Stat(filepath.Join(path, backupDir, filepath.Base(table)))
	require.NoError(t, err)
	require.False(t, os.SameFile(original, copied))
}

func TestACancelledUpdateLeavesTheEarlierBackup(t *testing.T) {
	db, disk := loadedStore(t)
	backUp(t, db, backupDir)
	want, files := contents(t, db), named(t, disk, backupDir, "")
	load(t, db, shuffled(1000), 300)
	ctx, cancel := context.WithCancel(t.Context())
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && filepath.Dir(call.Path) == backupDir {
			cancel()
		}
		return nil
	})
	_, err := db.Backup(ctx, backupDir)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, files, named(t, disk, backupDir, ""))
	requireBackup(t, disk, want)
}
