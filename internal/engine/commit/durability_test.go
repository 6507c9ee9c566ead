package commit_test

import (
	"errors"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func putAs(db *siftdb.DB, d siftdb.Durability, key string) error {
	var b siftdb.Batch
	b.SetDurability(d)
	_ = b.Put([]byte(key), nil)
	return db.Write(&b)
}

func TestAWriteHasItsOwnDurabilityInAnyStore(t *testing.T) {
	levels := []siftdb.Durability{siftdb.Synced, siftdb.Written, siftdb.Buffered}
	synctest.Test(t, func(t *testing.T) {
		for _, ofStore := range levels {
			for _, d := range levels {
				db, disk := harness.OpenWithSlowSyncs(t, ofStore)
				require.NoError(t, putAs(db, d, "batch"))
				require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
					tx.SetDurability(d)
					return tx.Put([]byte("tx"), nil)
				}))
				want := map[siftdb.Durability]struct{ syncs, afterKill int }{siftdb.Synced: {2, 2}, siftdb.Written: {0, 2}}[d]
				assert.EqualValues(t, want.syncs, disk.Syncs.Load(), "%v in %v", d, ofStore)
				assert.Len(t, harness.ScanKeys(t, harness.Open(t, siftdb.Options{FS: disk.AfterKill()}), siftdb.Range{}), want.afterKill, "%v in %v", d, ofStore)
			}
		}
	})
}

func TestOnlyABatchThatKeepsItsLevelAndHasWritesSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, disk := harness.OpenWithSlowSyncs(t, siftdb.Written)
		harness.Put(t, db, "unsynced", "")
		var b siftdb.Batch
		b.SetDurability(siftdb.Synced)
		require.NoError(t, db.Write(&b))
		b.Reset()
		require.NoError(t, errors.Join(b.Put([]byte("k"), nil), db.Write(&b)))
		require.Zero(t, disk.Syncs.Load())
		require.ErrorContains(t, putAs(db, 3, "refused"), "durability")
		harness.RequireAbsent(t, db, "refused")
	})
}

func TestSyncedWritesShareASyncInAnUnsyncedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, disk := harness.OpenWithSlowSyncs(t, siftdb.Buffered)
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() { assert.NoError(t, putAs(db, siftdb.Synced, string(harness.Key(i)))) })
			synctest.Wait()
		}
		all.Wait()
		require.EqualValues(t, 2, disk.Syncs.Load(), "one for the first write, and one for those that came during it")
	})
}

func TestAWriteIsSeenOnlyByUpdatesUntilItAndAllBeforeItAreDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, disk := harness.OpenWithSlowSyncs(t, siftdb.Synced)
		began, errGaveUp := time.Now(), errors.New("gave up")
		synced := harness.Start(func() error { return putAs(db, siftdb.Synced, "a") })
		buffered := harness.Start(func() error { return putAs(db, siftdb.Buffered, "b") })
		update := harness.Start(func() error {
			err := db.Update(t.Context(), func(tx *siftdb.Tx) error {
				assert.Equal(t, []string{"a", "b"}, harness.ScanKeys(t, tx, siftdb.Range{}))
				return errGaveUp
			})
			assert.Equal(t, harness.SyncTime, time.Since(began), "the Update waits for what it has read")
			return err
		})
		tx, snapshot := db.Begin(), db.Snapshot()
		for _, r := range []siftdb.Reader{db, tx, snapshot} {
			require.Empty(t, harness.ScanKeys(t, r, siftdb.Range{}))
			harness.RequireAbsent(t, r, "b")
		}
		require.NoError(t, tx.Put([]byte("c"), nil))
		require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
		require.Equal(t, []string{"a", "b"}, harness.ScanKeys(t, db, siftdb.Range{}), "the next attempt sees what this one lost to")
		require.NoError(t, errors.Join(synced(), buffered(), snapshot.Close()))
		require.ErrorIs(t, update(), errGaveUp)
		require.EqualValues(t, 1, disk.Syncs.Load())
	})
}

func TestDeletionsThatAnUpdateHasPassedStayHiddenUntilTheyAreDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := harness.OpenWithSlowSyncs(t, siftdb.Synced)
		var puts, deletions siftdb.Batch
		for i := range 100 {
			_, _ = puts.Put(harness.Key(i), nil), deletions.Delete(harness.Key(i))
		}
		require.NoError(t, db.Write(&puts))
		deleted := harness.Start(func() error { return db.Write(&deletions) })
		updated := harness.Start(func() error {
			return db.Update(t.Context(), func(tx *siftdb.Tx) error {
				assert.Empty(t, harness.ScanKeys(t, tx, siftdb.Range{}))
				return nil
			})
		})
		require.Len(t, harness.ScanKeys(t, db, siftdb.Range{}), 100)
		require.NoError(t, errors.Join(deleted(), updated()))
	})
}

func TestCompactionKeepsWhatASnapshotSeesThatIsOlderThanAnEarlierUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := harness.OpenWithSlowSyncs(t, siftdb.Synced)
		harness.Put(t, db, "k", "old")
		written, release := harness.Start(func() error { return db.Put([]byte("k"), []byte("new")) }), make(chan struct{})
		updated := harness.Start(func() error { return db.Update(t.Context(), func(*siftdb.Tx) error { <-release; return nil }) })
		snapshot := db.Snapshot()
		require.NoError(t, errors.Join(written(), db.Compact(t.Context(), siftdb.Range{})))
		close(release)
		require.NoError(t, updated())
		harness.RequireValue(t, snapshot, "k", "old")
	})
}

func TestAnUpdateRunsAgainIfWhatItReadIsLostWithASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db, err := siftdb.Open(harness.Dir, &siftdb.Options{FS: disk})
		require.NoError(t, err)
		disk.Intercept(func(call vfs.Call) error {
			if call.Op != vfs.OpSync {
				return nil
			}
			time.Sleep(harness.SyncTime)
			return syscall.EIO
		})
		lost, behind := harness.Start(func() error { return putAs(db, siftdb.Synced, "a") }), harness.Start(func() error { return putAs(db, siftdb.Written, "b") })
		var seen [][]string
		require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
			seen = append(seen, harness.ScanKeys(t, tx, siftdb.Range{}))
			return nil
		}))
		require.Equal(t, [][]string{{"a", "b"}, nil}, seen)
		require.Empty(t, harness.ScanKeys(t, db, siftdb.Range{}))
		for _, err := range []error{lost(), behind(), db.Flush(), db.Close()} {
			require.ErrorIs(t, err, siftdb.ErrFailed)
		}
	})
}

func TestAWriteThatTheLogRefusesDoesNotFailAnEarlierOneThatWaitsForItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, disk := harness.OpenWithSlowSyncs(t, siftdb.Synced)
		first, second := harness.Start(func() error { return putAs(db, siftdb.Synced, "a") }), harness.Start(func() error { return putAs(db, siftdb.Synced, "b") })
		disk.FailOther.Store(true)
		require.ErrorIs(t, putAs(db, siftdb.Synced, "refused"), syscall.EIO)
		require.NoError(t, errors.Join(first(), second()))
		disk.FailOther.Store(false)
		require.Equal(t, []string{"a", "b"}, harness.ScanKeys(t, db, siftdb.Range{}))
	})
}
