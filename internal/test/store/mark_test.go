package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// damageSecondHalf cuts off or zeroes the second half of the records in the store's one log.
func damageSecondHalf(t *testing.T, disk vfs.FS, recordBytes int64, cut bool) {
	file, err := disk.OpenWrite(named(t, disk, dir, ".wal")[0])
	require.NoError(t, err)
	size, err := file.Size()
	require.NoError(t, errors.Join(err, file.Truncate(recordBytes/2)))
	if !cut {
		require.NoError(t, file.Truncate(size))
	}
	require.NoError(t, file.Close())
}

func TestLosingTheEndOfALogThatWasSyncedASecondAgoIsDamage(t *testing.T) {
	const puts, recordBytes = 2000, 2000 * (16 + 3 + 12 + 20)
	for _, durability := range []siftdb.Durability{siftdb.Synced, siftdb.Buffered} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := open(t, siftdb.Options{FS: disk, Durability: durability})
			for i := range puts {
				require.NoError(t, db.Put(key(i), value(i, 20)))
				time.Sleep(time.Millisecond)
			}
			require.NoError(t, db.Sync())
			time.Sleep(time.Second)

			for i, crashed := range []*vfs.Mem{disk.AfterKill(), disk.AfterKill(), disk.AfterPowerCut(1), disk.AfterPowerCut(2)} {
				damageSecondHalf(t, crashed, recordBytes, i%2 == 0)
				for _, opts := range []siftdb.Options{{FS: crashed}, {FS: crashed, ReadOnly: true}, {FS: crashed, Follow: true}} {
					_, err := siftdb.Open(dir, &opts)
					require.ErrorIs(t, err, siftdb.ErrCorrupt)
					require.ErrorContains(t, err, ".wal")
				}
				report, err := siftdb.Repair(t.Context(), dir, "repaired", &siftdb.Options{FS: crashed})
				require.NoError(t, err)
				require.Equal(t, []siftdb.Range{{}}, report.Lost)
				require.Len(t, contents(t, openAt(t, "repaired", siftdb.Options{FS: crashed})), puts/2-2) // the log's start is a little longer than a record
			}
		})
	}
}

func TestAMarkThatARestoreHasLeftBehindDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk})
		put(t, db, "a", "1")
		require.NoError(t, db.Close())
		copyFiles(t, disk, dir, "saved")
		put(t, open(t, siftdb.Options{FS: disk}), "b", "2")
		time.Sleep(time.Second)

		crashed := disk.AfterKill()
		require.Len(t, named(t, crashed, dir, "MARK"), 1)
		for _, path := range named(t, crashed, "saved", "") {
			require.NoError(t, crashed.Rename(path, dir+strings.TrimPrefix(path, "saved")))
		}
		require.Equal(t, map[string]string{"a": "1"}, contents(t, open(t, siftdb.Options{FS: crashed})))
	})
}

func TestADamagedMarkLosesNothingAndIsReported(t *testing.T) {
	disk := vfs.NewMem()
	put(t, open(t, siftdb.Options{FS: disk}), "a", "1")
	crashed := disk.AfterKill()
	flipByte(t, crashed, dir+"/MARK", 20)
	flipByte(t, crashed, dir+"/MARK", 512+20)
	reader := follow(t, crashed)
	requireValue(t, reader, "a", "1")
	require.ErrorContains(t, reader.Verify(t.Context()), "MARK")
	writer := open(t, siftdb.Options{FS: crashed})
	requireValue(t, writer, "a", "1")
	require.NoError(t, errors.Join(writer.Close(), reader.Verify(t.Context())))
}

func TestAnIdleStoreLeavesItsMarkAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk})
		require.NoError(t, db.PutTTL([]byte("token"), nil, time.Second))
		time.Sleep(2 * time.Second)
		var calls atomic.Int32
		disk.Intercept(func(call vfs.Call) error {
			if strings.HasSuffix(call.Path, "MARK") {
				calls.Add(1)
			}
			return nil
		})
		for range 100 {
			requireAbsent(t, db, "token")
			time.Sleep(100 * time.Millisecond)
		}
		require.EqualValues(t, 3, calls.Load(), "the first sight of the expiry is written, and later written and synced")
	})
}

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

// watchKeys sends the key of each change that db delivers from now on.
func watchKeys(t *testing.T, db *siftdb.DB, after siftdb.Position) <-chan string {
	keys := make(chan string, 100)
	go func() {
		_ = db.Watch(t.Context(), after, siftdb.Range{}, func(_ siftdb.Position, commit *siftdb.Batch) error {
			for change := range commit.All() {
				keys <- string(change.Key)
			}
			return nil
		})
	}()
	synctest.Wait()
	return keys
}

func TestAFollowerNeitherDeliversNorBacksUpACommitWhoseSyncFails(t *testing.T) {
	for _, syncTakes := range []time.Duration{0, 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := open(t, siftdb.Options{FS: disk})
			follower := follow(t, disk)
			early := watchKeys(t, follower, siftdb.Position{})
			put(t, db, "kept", "1")
			failNextLogSync(disk, syncTakes)
			refused := start(func() error { return db.Put([]byte("refused"), nil) })
			backUp(t, follower, backupDir)
			requireBackup(t, disk, map[string]string{"kept": "1"})
			require.ErrorIs(t, refused(), siftdb.ErrFailed)

			time.Sleep(time.Minute)
			require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
			for _, opts := range []siftdb.Options{{FS: disk, Follow: true}, {FS: disk, ReadOnly: true}} {
				reader := open(t, opts)
				late := watchKeys(t, reader, siftdb.Position{})
				backUp(t, reader, backupDir)
				requireBackup(t, disk, map[string]string{"kept": "1"})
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
		db := open(t, siftdb.Options{FS: disk, Durability: siftdb.Written})
		put(t, db, "unsynced", "1")
		time.Sleep(time.Second)
		failNextLogSync(disk, 0)
		require.ErrorIs(t, db.Sync(), siftdb.ErrFailed)

		follower := follow(t, disk)
		delivered := watchKeys(t, follower, siftdb.Position{})
		time.Sleep(time.Minute)
		require.Empty(t, delivered)
		backUp(t, follower, backupDir)
		requireBackup(t, disk, map[string]string{"unsynced": "1"})
		require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
	})
}

func TestAFollowerGetsTheLastCommitsOfAWriterThatHasDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk})
		put(t, db, "a", "1")
		synctest.Wait()
		put(t, db, "b", "2") // too soon for the mark
		crashed := disk.AfterPowerCut(1)

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := follow(t, crashed).Backup(ctx, backupDir)
		require.NoError(t, err)
		requireBackup(t, crashed, map[string]string{"a": "1", "b": "2"})
		requireCommits(t, follow(t, crashed), siftdb.Position{}, siftdb.Range{}, "a=1 ", "b=2 ")
	})
}
