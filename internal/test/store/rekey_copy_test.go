package store

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// halfRekeyed returns a store that has key 1 and a plain table. Its rewriting has failed, and is tried again when time passes.
func halfRekeyed(t *testing.T, disk *vfs.Mem) *siftdb.DB {
	db := open(t, keyed(disk, 0))
	put(t, db, "k", "private")
	require.NoError(t, db.Flush())
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") {
			return syscall.EACCES
		}
		return nil
	})
	require.ErrorIs(t, db.Rekey(t.Context(), harness.EncryptionKey(1)), syscall.EACCES)
	synctest.Wait()
	disk.Intercept(nil)
	return db
}

func TestACopyDuringARekeyHasOnlyTheNewKey(t *testing.T) {
	for name, copyOf := range map[string]func(*siftdb.DB) error{
		"checkpoint": func(db *siftdb.DB) error { return db.Checkpoint(context.Background(), backupDir) },
		"backup":     func(db *siftdb.DB) error { _, err := db.Backup(context.Background(), backupDir); return err },
	} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := halfRekeyed(t, disk)
			reading := keyed(disk.AfterKill(), 1)
			reading.ReadOnly = true
			require.NoError(t, copyOf(db))
			for path, data := range filesOf(t, disk, backupDir) {
				require.NotContains(t, string(data), "private", path)
			}
			require.Equal(t, map[string]string{"k": "private"}, harness.Contents(t, openAt(t, backupDir, keyed(disk, 1))))
			require.ErrorContains(t, copyOf(open(t, reading)), "change of key", name)
		})
	}
}

func TestRepairWithoutAManifestNamesTheFilesOfAnotherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		halfRekeyed(t, disk)
		disk = disk.AfterKill()
		require.NoError(t, disk.Remove(filepath.Join(dir, layout.Manifest)))
		report, err := siftdb.Repair(t.Context(), dir, "repaired", new(keyed(disk, 1)))
		require.NoError(t, err)
		require.ErrorContains(t, errors.Join(report.Damage...), "another key, or none")
	})
}

func TestARekeyThatStopsAnywhereKeepsTheHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, keyed(disk, 0))
		put(t, db, "k", "v")
		require.NoError(t, db.Flush())
		position := db.Position()
		images := make(chan *vfs.Mem, 1000)
		var switched atomic.Bool
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSyncDir || call.Op == vfs.OpRename {
				images <- disk.AfterKill()
				images <- disk.AfterPowerCut(uint64(len(images)))
			}
			switch name := filepath.Base(call.Path); {
			case call.Op == vfs.OpCreate && name == layout.NextManifest:
				switched.Store(true)
			case call.Op == vfs.OpCreate && name == layout.History+layout.Temporary && switched.Swap(false):
				return syscall.EACCES
			}
			return nil
		})
		for secret := 1; secret <= 2; secret++ { // the second starts from what the first has left
			switched.Store(false)
			require.ErrorIs(t, db.Rekey(t.Context(), harness.EncryptionKey(secret)), syscall.EACCES)
			synctest.Wait()
		}
		require.NoError(t, db.Close())
		disk.Intercept(nil)
		images <- disk
		close(images)
		for image := range images {
			db, err := (*siftdb.DB)(nil), siftdb.ErrKey
			for secret := 0; secret <= 2 && errors.Is(err, siftdb.ErrKey); secret++ {
				db, err = siftdb.Open(dir, &siftdb.Options{FS: image, EncryptionKey: harness.EncryptionKey(secret)})
			}
			require.NoError(t, err)
			put(t, db, "later", "")
			require.NoError(t, db.Flush()) // only KeepChanges keeps the commit now
			harness.RequireCommits(t, db, position, siftdb.Range{}, "later= ")
			require.NoError(t, db.Close())
			require.NotContains(t, filesOf(t, image, dir), filepath.Join(dir, "HISTORY.next"))
		}
	})
}
