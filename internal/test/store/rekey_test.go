package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// filesWithout returns the logs, tables and value files that do not have a key.
func filesWithout(t *testing.T, disk vfs.FS, secret int) (paths []string) {
	key, err := crypt.NewKey(harness.EncryptionKey(secret))
	require.NoError(t, err)
	for path, data := range filesOf(t, disk, dir) {
		if _, _, numbered := layout.Parse(filepath.Base(path)); numbered && len(data) > 0 && key.Check(path, data) != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestRekeyRewritesEveryFileBesideWatchersFollowersAndBackups(t *testing.T) {
	for old := range 2 {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := open(t, keyed(disk, old))
			first := db.Position()
			want := fillEveryFile(t, db)
			following := keyed(disk, old)
			following.Follow = true
			follower, watched := open(t, following), harness.WatchKeys(t, db, db.Position())
			backUp(t, db, backupDir)
			put(t, db, "before", "")

			require.ErrorIs(t, db.Rekey(t.Context(), nil), siftdb.ErrKey)
			require.ErrorIs(t, follower.Rekey(t.Context(), harness.EncryptionKey(2)), siftdb.ErrReadOnly)
			require.NoError(t, db.Rekey(t.Context(), harness.EncryptionKey(2)))
			require.Empty(t, filesWithout(t, disk.AfterPowerCut(1), 2))
			rekeyed := db.Position()
			put(t, db, "after", "")
			require.Equal(t, []string{"before", "after"}, []string{<-watched, <-watched})
			_, err := harness.CommitsSince(t, db, first, siftdb.Range{})
			require.ErrorIs(t, err, siftdb.ErrChangesGone)

			require.ErrorIs(t, follower.Refresh(t.Context()), siftdb.ErrKey)
			_, err = db.Backup(t.Context(), backupDir)
			require.ErrorIs(t, err, fs.ErrExist)
			require.Equal(t, want, harness.Contents(t, openAt(t, backupDir, keyed(disk, old))))
			backUp(t, db, "second")
			want["before"], want["after"] = "", ""
			require.Equal(t, want, harness.Contents(t, openAt(t, "second", keyed(disk, 2))))

			require.NoError(t, errors.Join(db.Verify(t.Context()), db.Close()))
			_, err = siftdb.Open(dir, new(keyed(disk, old)))
			require.ErrorIs(t, err, siftdb.ErrKey)
			db = open(t, keyed(disk, 2))
			require.Equal(t, want, harness.Contents(t, db))
			harness.RequireCommits(t, db, rekeyed, siftdb.Range{}, "after= ")
		})
	}
}

func TestAnInterruptedRekeyGoesOnByItselfEvenAfterAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, keyed(disk, 0))
		want := fillEveryFile(t, db)
		require.NoError(t, db.Flush())
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".values") {
				return syscall.EIO
			}
			return nil
		})
		for _, secret := range []int{1, 2} {
			require.ErrorIs(t, db.Rekey(t.Context(), harness.EncryptionKey(secret)), syscall.EIO)
			put(t, db, "more", "")
			require.True(t, db.Stats().Rekeying)
		}
		require.NoError(t, db.Close())
		disk.Intercept(nil)
		require.NotEmpty(t, filesWithout(t, disk, 2))

		db = open(t, keyed(disk, 2))
		idle(time.Second)
		require.Empty(t, filesWithout(t, disk, 2))
		require.False(t, db.Stats().Rekeying)
		want["more"] = ""
		require.Equal(t, want, harness.Contents(t, db))
	})
}

func TestRekeyWaitsForAnIngestionButNotForAnIterator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, proceed := vfs.NewMem(), make(chan struct{})
		db := open(t, keyed(disk, 0))
		fillEveryFile(t, db)
		it := db.NewIterator(siftdb.Range{})
		ingested := start(func() error {
			return db.Ingest(t.Context(), func(in *siftdb.Ingestion) (err error) {
				for i := range 300 {
					err = in.Put(key(2000+i), value(i, 100))
				}
				<-proceed
				return err
			})
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, db.Rekey(ctx, harness.EncryptionKey(1)), context.DeadlineExceeded)
		rekeyed := start(func() error { return db.Rekey(t.Context(), harness.EncryptionKey(1)) })
		close(proceed)
		require.NoError(t, errors.Join(ingested(), rekeyed()))
		var count int
		for range it.All() {
			count++
		}
		require.Equal(t, 601, count)
		require.NoError(t, it.Close())
		require.Empty(t, filesWithout(t, disk, 1))
		require.Len(t, harness.Contents(t, db), 901)
	})
}

func TestRekeyRemovesTheLogOfAWatcherThatDoesNotMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, proceed, stop := vfs.NewMem(), make(chan struct{}), errors.New("stop")
		db := open(t, keyed(disk, 0))
		from := db.Position()
		put(t, db, "secret", "")
		watched := start(func() error {
			return db.Watch(t.Context(), from, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
				<-proceed
				return stop
			})
		})
		synctest.Wait()
		err := db.Rekey(t.Context(), harness.EncryptionKey(1))
		left := filesWithout(t, disk.AfterKill(), 1)
		close(proceed)
		require.ErrorIs(t, watched(), stop)
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

// Without a mark, a follower would not know which of the log's records have been acknowledged.
func TestTheMarkHasTheNewKeyWhenRekeyReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, keyed(disk, 1))
		put(t, db, "a", "")
		synctest.Wait() // the mark is written, and the next routine write of it is not due yet
		require.NoError(t, db.Rekey(t.Context(), harness.EncryptionKey(2)))
		key, err := crypt.NewKey(harness.EncryptionKey(2))
		require.NoError(t, err)
		m, err := mark.Load(layout.Folder{FS: disk, Dir: dir}.WithKey(key))
		require.NoError(t, err)
		require.NotNil(t, m)
	})
}

func TestRekeyEndsWhileWritesGoOn(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, keyed(disk, 0))
	fillEveryFile(t, db)
	ctx, stop := context.WithCancel(t.Context())
	written := make(chan error)
	go func() {
		var err error
		for i := 0; ctx.Err() == nil && err == nil; i++ {
			err = db.Put(key(i*7%600), value(i, 100+i%300))
		}
		written <- err
	}()
	for secret := 1; secret <= 3; secret++ {
		require.NoError(t, db.Rekey(ctx, harness.EncryptionKey(secret)))
		require.Empty(t, filesWithout(t, disk, secret))
	}
	stop()
	require.NoError(t, errors.Join(<-written, db.Verify(t.Context())))
}

func TestRekeyWaitsForAVerifyThatHoldsTheOldFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, keyed(disk, 0))
		fillEveryFile(t, db)
		synctest.Wait()
		var slowed atomic.Bool
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".values") && !slowed.Swap(true) {
				time.Sleep(time.Minute)
			}
			return nil
		})
		verified := start(func() error { return db.Verify(t.Context()) })
		synctest.Wait()
		require.NoError(t, db.Rekey(t.Context(), harness.EncryptionKey(1)))
		require.Empty(t, filesWithout(t, disk.AfterKill(), 1))
		require.NoError(t, verified())
	})
}
