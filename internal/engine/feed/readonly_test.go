package feed_test

import (
	"context"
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

// failNextLogSync makes the next sync of a log take some time, and then fail.
func failNextLogSync(disk *vfs.Mem, after time.Duration) {
	var failed atomic.Bool
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && strings.HasSuffix(call.Path, ".wal") && !failed.Swap(true) {
			time.Sleep(after)
			return syscall.EIO
		}
		return nil
	})
}

func TestAFollowerNeitherDeliversNorBacksUpACommitWhoseSyncFails(t *testing.T) {
	for _, syncTakes := range []time.Duration{0, 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := harness.Open(t, siftdb.Options{FS: disk})
			follower := harness.Follow(t, disk)
			early := harness.WatchKeys(t, follower, siftdb.Position{})
			harness.Put(t, db, "kept", "1")
			failNextLogSync(disk, syncTakes)
			refused := harness.Start(func() error { return db.Put([]byte("refused"), nil) })
			harness.BackUp(t, follower, harness.BackupDir)
			harness.RequireBackup(t, disk, map[string]string{"kept": "1"})
			require.ErrorIs(t, refused(), siftdb.ErrFailed)

			time.Sleep(time.Minute)
			require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
			for _, opts := range []siftdb.Options{{FS: disk, Follow: true}, {FS: disk, ReadOnly: true}} {
				reader := harness.Open(t, opts)
				late := harness.WatchKeys(t, reader, siftdb.Position{})
				harness.BackUp(t, reader, harness.BackupDir)
				harness.RequireBackup(t, disk, map[string]string{"kept": "1"})
				time.Sleep(time.Minute)
				require.Len(t, late, 1)
			}
			require.Len(t, early, 1)
		})
	}
}

func TestAFollowerDoesNotSyncAgainWhatTheWriterHasFailedToSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, Durability: siftdb.Written})
		harness.Put(t, db, "unsynced", "1")
		time.Sleep(time.Second)
		failNextLogSync(disk, 0)
		require.ErrorIs(t, db.Sync(), siftdb.ErrFailed)

		follower := harness.Follow(t, disk)
		delivered := harness.WatchKeys(t, follower, siftdb.Position{})
		time.Sleep(time.Minute)
		require.Empty(t, delivered)
		harness.BackUp(t, follower, harness.BackupDir)
		harness.RequireBackup(t, disk, map[string]string{"unsynced": "1"})
		require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
	})
}

func TestAFollowerGetsTheLastCommitsOfAWriterThatHasDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk})
		harness.Put(t, db, "a", "1")
		synctest.Wait()
		harness.Put(t, db, "b", "2") // too soon for the mark
		crashed := disk.AfterPowerCut(1)

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := harness.Follow(t, crashed).Backup(ctx, harness.BackupDir)
		require.NoError(t, err)
		harness.RequireBackup(t, crashed, map[string]string{"a": "1", "b": "2"})
		harness.RequireCommits(t, harness.Follow(t, crashed), siftdb.Position{}, siftdb.Range{}, "a=1 ", "b=2 ")
	})
}
