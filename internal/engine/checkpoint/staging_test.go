package checkpoint_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// forEachCopier runs test for each call that makes a store in a new or empty folder. It gives the test a
// function that prepares a disk with a store of one key, and returns the call, which copies it to backupDir.
func forEachCopier(t *testing.T, test func(t *testing.T, prepare func() (*vfs.Mem, func() error))) {
	for name, copyTo := range map[string]func(*siftdb.DB, vfs.FS) error{
		"Checkpoint": func(db *siftdb.DB, _ vfs.FS) error { return db.Checkpoint(t.Context(), harness.BackupDir) },
		"Backup": func(db *siftdb.DB, _ vfs.FS) error {
			_, err := db.Backup(t.Context(), harness.BackupDir)
			return err
		},
		"Repair": func(_ *siftdb.DB, disk vfs.FS) error {
			_, err := siftdb.Repair(t.Context(), harness.Dir, harness.BackupDir, &siftdb.Options{FS: disk})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func() (*vfs.Mem, func() error) {
				disk := vfs.NewMem()
				db := harness.Open(t, siftdb.Options{FS: disk})
				harness.Put(t, db, "k", "v")
				require.NoError(t, db.Close())
				db = harness.Open(t, siftdb.Options{FS: disk, ReadOnly: true})
				return disk, func() error { return copyTo(db, disk) }
			})
		})
	}
}

func touch(t *testing.T, disk vfs.FS, folder, name string) {
	require.NoError(t, disk.Mkdir(folder))
	file, err := disk.Create(filepath.Join(folder, name))
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func TestACopyTakesTheFoldersThatOpenTakesAsEmpty(t *testing.T) {
	forEachCopier(t, func(t *testing.T, prepare func() (*vfs.Mem, func() error)) {
		for name, isEmpty := range map[string]bool{
			".DS_Store": true, ".gitkeep": true, "lost+found": true, "LOCK": true, "MANIFEST.tmp": true, "HISTORY": true, "RESERVE": true,
			"notes.txt": false, "000001.table": false,
		} {
			disk, copyStore := prepare()
			touch(t, disk, "opened", name)
			db, err := siftdb.Open("opened", &siftdb.Options{FS: disk})
			require.Equal(t, isEmpty, err == nil, name)

			touch(t, disk, harness.BackupDir, name)
			if isEmpty {
				require.NoError(t, errors.Join(db.Close(), copyStore()), name)
				harness.RequireBackup(t, disk, map[string]string{"k": "v"})
				continue
			}
			err = copyStore()
			require.ErrorIs(t, err, fs.ErrExist)
			require.ErrorContains(t, err, name)
			require.Equal(t, []string{filepath.Join(harness.BackupDir, name)}, harness.Named(t, disk, harness.BackupDir, ""))
		}
	})
}

func TestACopyLeavesAloneAnEmptyFolderThatIsLocked(t *testing.T) {
	forEachCopier(t, func(t *testing.T, prepare func() (*vfs.Mem, func() error)) {
		disk, copyStore := prepare()
		touch(t, disk, harness.BackupDir, "LOCK")
		lock, err := disk.Lock(harness.BackupDir, vfs.Exclusive) // as Open does, before it writes the first manifest
		require.NoError(t, err)
		defer lock.Close()
		require.ErrorIs(t, copyStore(), siftdb.ErrLocked)
	})
}

// failCalls fails count calls in a row on backupDir, from the one numbered first. It returns whether any has failed.
func failCalls(disk *vfs.Mem, first, count int) (failed func() bool) {
	var calls atomic.Int64
	disk.Intercept(func(call vfs.Call) error {
		if !strings.Contains(call.Path, harness.BackupDir) {
			return nil
		}
		if n := int(calls.Add(1)); first <= n && n < first+count {
			return syscall.EIO
		}
		return nil
	})
	return func() bool { return int(calls.Load()) >= first }
}

func TestAFailedCopyReportsTheDisksErrorAndCanBeRepeated(t *testing.T) {
	forEachCopier(t, func(t *testing.T, prepare func() (*vfs.Mem, func() error)) {
		for _, count := range []int{1, 2, 1000} {
			for first := 1; ; first++ {
				disk, copyStore := prepare()
				if !strings.HasSuffix(t.Name(), "Backup") { // only Backup makes a missing folder before it fills it
					require.NoError(t, disk.Mkdir(harness.BackupDir))
				}
				failed := failCalls(disk, first, count)
				err := copyStore()
				disk.Intercept(nil)
				if err != nil { // some failures are harmless
					require.ErrorIs(t, err, syscall.EIO, "%d calls from %d", count, first)
					require.NotErrorIs(t, err, siftdb.ErrNotStore)
					if err := copyStore(); err != nil {
						require.ErrorContains(t, err, `"MANIFEST"`, "only a copy that is whole may keep the next one out")
					}
				}
				harness.RequireBackup(t, disk, map[string]string{"k": "v"})
				if !failed() {
					require.Greater(t, first, 20)
					break
				}
			}
		}
	})
}

func TestACheckpointHasTheFileThatASymbolicLinkNames(t *testing.T) {
	t.Chdir(t.TempDir())
	db := harness.OpenAt(t, harness.Dir, siftdb.Options{LargeValueSize: 200})
	harness.Load(t, db, harness.Ascending(10), 300)
	want := harness.Contents(t, db)
	require.NoError(t, errors.Join(db.Flush(), db.Close(), os.Mkdir("elsewhere", 0o700)))
	for _, suffix := range []string{".table", ".values"} {
		path := harness.Named(t, vfs.OS(), harness.Dir, suffix)[0]
		moved := filepath.Join("elsewhere", filepath.Base(path))
		require.NoError(t, os.Rename(path, moved))
		if err := os.Symlink(filepath.Join("..", moved), path); err != nil {
			t.Skip(err)
		}
	}
	db = harness.OpenAt(t, harness.Dir, siftdb.Options{})
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), harness.BackupDir), db.Close(), os.RemoveAll("elsewhere")))
	harness.RequireBackup(t, vfs.OS(), want)
}

func TestACheckpointGoesWhereALinkLeads(t *testing.T) {
	db := harness.OpenAt(t, t.TempDir(), siftdb.Options{})
	harness.Put(t, db, "k", "v")
	target, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	require.NoError(t, db.Checkpoint(t.Context(), link))
	harness.RequireValue(t, harness.OpenAt(t, target, siftdb.Options{MustExist: true}), "k", "v")
	require.NoDirExists(t, filepath.Join(target, "copy.partial"))
}

func TestACheckpointNeedsAnEmptyPlace(t *testing.T) {
	db := harness.OpenAt(t, t.TempDir(), siftdb.Options{})
	harness.Put(t, db, "k", "v")
	target := t.TempDir()
	require.NoError(t, db.Checkpoint(t.Context(), target))
	require.ErrorIs(t, db.Checkpoint(t.Context(), target), fs.ErrExist)
	harness.RequireValue(t, harness.OpenAt(t, target, siftdb.Options{MustExist: true}), "k", "v")
}
