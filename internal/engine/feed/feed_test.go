package feed_test

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func requireGone(t *testing.T, db *siftdb.DB, after siftdb.Position) {
	t.Helper()
	err := db.Watch(t.Context(), after, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error { return errors.New("a commit was delivered") })
	require.ErrorIs(t, err, siftdb.ErrChangesGone)
}

func TestWatchCutsEachCommitToItsRangeAndResumesAcrossRestarts(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
	require.Zero(t, db.Position())
	var b siftdb.Batch
	require.NoError(t, errors.Join(b.Put([]byte("a"), []byte("1")), b.Put([]byte("m"), []byte("2")), b.Delete([]byte("n")), db.Write(&b)))
	first := db.Position()
	require.NoError(t, errors.Join(db.Flush(), db.DeleteRange(harness.Span("b", "n")), db.Close()))
	db = harness.Open(t, siftdb.Options{FS: disk})
	require.NoError(t, db.DeleteAll())
	db = harness.Open(t, siftdb.Options{FS: disk.AfterKill()})
	harness.Put(t, db, "z", "3")

	harness.RequireCommits(t, db, siftdb.Position{}, siftdb.Range{}, "a=1 m=2 -n ", "-[b,n) ", "-[,) ", "z=3 ")
	harness.RequireCommits(t, db, first, siftdb.Range{}, "-[b,n) ", "-[,) ", "z=3 ")
	harness.RequireCommits(t, db, siftdb.Position{}, harness.Span("k", "p"), "m=2 -n ", "-[k,n) ", "-[k,p) ", "")
}

func TestAPositionSurvivesAsText(t *testing.T) {
	db := harness.Open(t, siftdb.Options{})
	harness.Put(t, db, "a", "1")
	for _, want := range []siftdb.Position{{}, db.Position()} {
		text, err := want.MarshalText()
		require.NoError(t, err)
		got := db.Position()
		require.NoError(t, got.UnmarshalText(text))
		require.Equal(t, want, got)
	}
	text := db.Position().String()
	for _, bad := range []string{"", "1", "now", text + " ", text + "x", text[1:], text[:17]} {
		require.Error(t, new(siftdb.Position).UnmarshalText([]byte(bad)), bad)
	}
}

func TestWatchDeliversOnlyWhatSurvivesAPowerCutAndWithin100ms(t *testing.T) {
	for _, durability := range []siftdb.Durability{siftdb.Synced, siftdb.Written, siftdb.Buffered} {
		for _, following := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem()
				db := harness.Open(t, siftdb.Options{FS: disk, Durability: durability})
				watched := db
				if following {
					watched = harness.Follow(t, disk)
				}
				images, ended := make(chan *vfs.Mem, 1), make(chan error)
				go func() {
					ended <- watched.Watch(t.Context(), siftdb.Position{}, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
						images <- disk.AfterPowerCut(0)
						return nil
					})
				}()
				for i := range 20 {
					time.Sleep(time.Duration(i) * 7 * time.Millisecond)
					start := time.Now()
					require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 3000)))
					image := <-images
					if waited := time.Since(start); durability == siftdb.Synced && !following {
						require.Zero(t, waited)
					} else {
						require.Less(t, waited, 100*time.Millisecond)
					}
					require.Len(t, harness.Contents(t, harness.Open(t, siftdb.Options{FS: image, ReadOnly: true})), i+1)
				}
				require.NoError(t, watched.Close())
				require.ErrorIs(t, <-ended, siftdb.ErrClosed)
			})
		}
	}
}

func TestWatchRefusesAPositionOfAnotherHistory(t *testing.T) {
	disk := vfs.NewMem()
	opts := siftdb.Options{FS: disk, KeepChanges: 1 << 20, Durability: siftdb.Written}
	db := harness.Open(t, opts)
	harness.Put(t, db, "a", "1")
	require.NoError(t, db.Sync())
	shared, cut := db.Position(), disk.AfterKill()
	harness.Put(t, db, "b", "2")

	opts.FS = cut
	other := harness.Open(t, opts)
	require.Equal(t, shared, other.Position())
	requireGone(t, other, db.Position())
	harness.Put(t, other, "c", "3")
	harness.Put(t, other, "d", "4")
	requireGone(t, other, db.Position())
	harness.RequireCommits(t, other, shared, siftdb.Range{}, "c=3 ", "d=4 ")

	unrelated := harness.Open(t, siftdb.Options{KeepChanges: 1 << 20})
	harness.Put(t, unrelated, "a", "1")
	requireGone(t, unrelated, shared)
}

func TestAWatcherThatKeepsUpNeedsNothingKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db, mirror := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10, Durability: siftdb.Buffered}), harness.Open(t, siftdb.Options{})
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			ended <- db.Watch(ctx, siftdb.Position{}, siftdb.Range{}, func(_ siftdb.Position, commit *siftdb.Batch) error {
				time.Sleep(time.Millisecond) // so it is many small logs behind
				return mirror.Write(commit)
			})
		}()
		synctest.Wait()
		harness.Load(t, db, harness.Shuffled(2000), 100)
		require.Positive(t, db.Stats().KeptChangeBytes)
		time.Sleep(time.Second)
		require.Equal(t, harness.Contents(t, db), harness.Contents(t, mirror))
		require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
		stop()
		require.ErrorIs(t, <-ended, context.Canceled)
		requireGone(t, db, siftdb.Position{})
	})
}

// A store flushes early by itself too, as when much of a memtable has expired.
func TestAWatcherMayBeFourMemtablesBehindHoweverOftenTheStoreFlushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memtable, commits = 1 << 20, 15
		db := harness.Open(t, siftdb.Options{MemtableSize: memtable})
		release, ended, seen := make(chan struct{}), make(chan error), 0
		go func() {
			ended <- db.Watch(t.Context(), siftdb.Position{}, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
				<-release
				if seen++; seen == commits {
					return harness.ErrCaughtUp
				}
				return nil
			})
		}()
		synctest.Wait()
		for i := range commits {
			require.NoError(t, errors.Join(db.Put(harness.Key(i), harness.Value(i, memtable/4)), db.Flush()))
		}
		close(release)
		require.ErrorIs(t, <-ended, harness.ErrCaughtUp)
	})
}

func TestAStuckWatcherHoldsUpNeitherWritesNorSpaceNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 64 << 10})
		release, ended := make(chan struct{}), make(chan error)
		watch := func(from siftdb.Position, release chan struct{}) {
			ended <- db.Watch(t.Context(), from, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
				<-release
				return nil
			})
		}
		go watch(db.Position(), release)
		for i := range 10_000 {
			require.NoError(t, db.Put(harness.Key(i%10), harness.Value(i, 1000)))
		}
		harness.Settle(t, db)
		require.Less(t, db.Stats().DiskBytes, uint64(3<<20))
		close(release)
		require.ErrorIs(t, <-ended, siftdb.ErrChangesGone)
		require.Zero(t, db.Stats().KeptChangeBytes)

		release = make(chan struct{})
		go watch(db.Position(), release)
		synctest.Wait()
		harness.Load(t, db, harness.Ascending(200), 1000)
		require.NoError(t, db.Close())
		require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
		close(release)
		require.ErrorIs(t, <-ended, siftdb.ErrClosed)
	})
}

func TestKeepChangesIsABoundThatTheStoreRemembers(t *testing.T) {
	const keep, memtable = 200 << 10, 16 << 10
	disk := vfs.NewMem()
	require.NoError(t, harness.Open(t, siftdb.Options{FS: disk, KeepChanges: keep}).Close())
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: memtable})
	harness.Load(t, db, harness.Ascending(3000), 100)
	recent := db.Position()
	harness.Load(t, db, harness.Ascending(1600), 100)
	require.NoError(t, db.Close())

	db = harness.Open(t, siftdb.Options{FS: disk})
	require.InDelta(t, keep+memtable/2, db.Stats().KeptChangeBytes, memtable/2+1000)
	for _, watched := range []*siftdb.DB{db, harness.Follow(t, disk)} {
		require.Equal(t, db.Stats().KeptChangeBytes, watched.Stats().KeptChangeBytes)
		require.Greater(t, watched.Stats().DiskBytes, watched.Stats().KeptChangeBytes)
		requireGone(t, watched, siftdb.Position{})
		commits, err := harness.CommitsSince(t, watched, recent, siftdb.Range{})
		require.NoError(t, err)
		require.Len(t, commits, 1600/20)
	}
	require.NoError(t, db.Close())

	db = harness.Open(t, siftdb.Options{FS: disk, KeepChanges: -1})
	require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
	requireGone(t, db, recent)
}

func TestWatchNeverSkipsADamagedOrMissingLog(t *testing.T) {
	for _, damage := range []func(disk vfs.FS, path string){
		func(disk vfs.FS, path string) { require.NoError(t, disk.Remove(path)) },
		func(disk vfs.FS, path string) { harness.FlipByte(t, disk, path, 3) },
		func(disk vfs.FS, path string) { harness.FlipByte(t, disk, path, 66) },
	} {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
		for _, name := range []string{"a", "b", "c"} {
			harness.Put(t, db, name, "1")
			require.NoError(t, db.Flush())
		}
		damage(disk, harness.Named(t, disk, harness.Dir, ".wal")[1])
		commits, err := harness.CommitsSince(t, db, siftdb.Position{}, siftdb.Range{})
		require.ErrorIs(t, err, siftdb.ErrChangesGone)
		require.Equal(t, []string{"a=1 "}, commits)
	}
}

func TestAnotherStoreMayKeepALargeCommitThatWatchLends(t *testing.T) {
	db, mirror := harness.Open(t, siftdb.Options{KeepChanges: 1 << 30, LargeValueSize: -1}), harness.Open(t, siftdb.Options{})
	for i := range 2 {
		require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 16<<20)))
	}
	for _, r := range []siftdb.Range{{}, harness.Span("k", "l")} {
		require.NoError(t, harness.CatchUp(t.Context(), db, siftdb.Position{}, r, mirror.Write))
		require.True(t, harness.Contents(t, mirror)[string(harness.Key(0))] == string(harness.Value(0, 16<<20)))
	}
}

func TestACommitThatGrowsLargeInTheFunctionIsNotOverwrittenByTheNext(t *testing.T) {
	db, mirror := harness.Open(t, siftdb.Options{KeepChanges: 1 << 30}), harness.Open(t, siftdb.Options{MemtableSize: 8 << 20})
	var b siftdb.Batch
	for i := 0; b.Size() < 16<<20-2000; i++ {
		require.NoError(t, b.Put(harness.Key(i), harness.Value(i, 1000)))
	}
	require.NoError(t, errors.Join(db.Write(&b), db.Put([]byte("kz"), harness.Value(1, 1000))))
	require.NoError(t, harness.CatchUp(t.Context(), db, siftdb.Position{}, harness.Span("k", "l"), func(commit *siftdb.Batch) error {
		if commit.Len() == 1 {
			return nil
		}
		return errors.Join(commit.Put([]byte("state"), make([]byte, 3000)), mirror.Write(commit))
	}))
	got, err := mirror.Get(harness.Key(0))
	require.NoError(t, err)
	require.Equal(t, harness.Value(0, 1000), got)
}

func TestThePositionOfARefusedWriteIsNeverUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &harness.LyingFS{FS: vfs.NewMem()}
		db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
		harness.Put(t, db, "a", "1")
		before, follower := db.Position(), harness.Follow(t, disk)
		disk.Lie.Store(true)
		require.ErrorIs(t, db.Put([]byte("refused"), nil), syscall.EIO)
		harness.Refresh(t, follower)
		refused := follower.Position()
		require.NotEqual(t, before, refused)
		require.Equal(t, before, harness.BackUp(t, follower, harness.BackupDir).Position)

		harness.Put(t, db, "b", "2")
		harness.Put(t, db, "c", "3")
		for _, watched := range []*siftdb.DB{db, follower} {
			requireGone(t, watched, refused)
			harness.RequireCommits(t, watched, before, siftdb.Range{}, "b=2 ", "c=3 ")
		}
		require.Equal(t, db.Position(), harness.BackUp(t, db, harness.BackupDir).Position)
	})
}

func TestAnIngestionDoesNotTakeThePositionOfARefusedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &harness.LyingFS{FS: vfs.NewMem()}
		db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
		harness.Put(t, db, "a", "1")
		follower := harness.Follow(t, disk)
		var b siftdb.Batch // which has as many sequence numbers as an ingestion
		require.NoError(t, errors.Join(b.Put([]byte("refused"), nil), b.Put([]byte("refused too"), nil)))
		disk.Lie.Store(true)
		require.ErrorIs(t, db.Write(&b), syscall.EIO)
		harness.Refresh(t, follower)
		refused := follower.Position()
		require.NotEqual(t, db.Position(), refused)

		require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error { return in.Put([]byte("b"), nil) }))
		require.NotEqual(t, db.Position(), refused)
		requireGone(t, db, refused)
	})
}

func TestWatchNamesAKeptLogWhoseFirstCommitIsDamaged(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
	harness.Put(t, db, "a", string(harness.Value(0, 500)))
	harness.Put(t, db, "b", "2")
	require.NoError(t, db.Flush())
	damaged := harness.Named(t, disk, harness.Dir, ".wal")[0]
	harness.FlipByte(t, disk, damaged, 300)
	_, err := harness.CommitsSince(t, db, siftdb.Position{}, siftdb.Range{})
	require.ErrorIs(t, err, siftdb.ErrChangesGone)
	require.ErrorContains(t, err, damaged)
}

func TestRepairWithoutAManifestIgnoresKeptLogs(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1})
	harness.Put(t, db, "deleted", "1")
	require.NoError(t, db.Flush())
	firstLog := harness.Named(t, disk, harness.Dir, ".wal")[0]
	require.NoError(t, errors.Join(disk.Link(firstLog, "saved"), db.Delete([]byte("deleted")), db.Flush()))
	harness.Put(t, db, "kept", "2")
	require.NoError(t, errors.Join(db.Compact(t.Context(), siftdb.Range{}), db.Close(), disk.Link("saved", firstLog), disk.Remove(harness.Dir+"/MANIFEST")))

	_, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: disk})
	require.NoError(t, err)
	repaired := harness.OpenAt(t, "repaired", siftdb.Options{FS: disk})
	require.Equal(t, map[string]string{"kept": "2"}, harness.Contents(t, repaired))
	requireGone(t, repaired, db.Position())
	require.NoError(t, repaired.Flush())
	require.Positive(t, repaired.Stats().KeptChangeBytes, "the setting is kept")
}

func TestStatsCountWritesSyncsAndConflicts(t *testing.T) {
	db := harness.Open(t, siftdb.Options{})
	tx := db.Begin()
	harness.RequireAbsent(t, tx, "a")
	var b siftdb.Batch
	require.NoError(t, errors.Join(b.Put([]byte("a"), nil), b.PutTTL([]byte("b"), nil, time.Hour), b.Delete([]byte("c")), db.Write(&b)))
	require.NoError(t, errors.Join(db.DeleteRange(harness.Span("x", "y")), db.Sync(), tx.Put([]byte("a"), nil)))
	require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
	s := db.Stats()
	require.Equal(t, [5]uint64{2, 2, 2, 2, 1}, [5]uint64{s.Puts, s.Deletes, s.Commits, s.Syncs, s.Conflicts})
}

func TestAStoreThatLosesItsHistoryKeepsItsDataAndStartsANewOne(t *testing.T) {
	for _, removed := range []bool{true, false} {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk})
		harness.Put(t, db, "a", "1")
		harness.BackUp(t, db, harness.BackupDir)
		require.NoError(t, db.Close())
		if harness.FlipByte(t, disk, harness.Dir+"/HISTORY", 20); removed {
			require.NoError(t, disk.Remove(harness.Dir+"/HISTORY"))
		}
		follower := harness.Follow(t, disk)
		requireGone(t, follower, follower.Position())

		reopened := harness.Open(t, siftdb.Options{FS: disk})
		require.Equal(t, removed, reopened.Verify(t.Context()) == nil)
		requireGone(t, reopened, db.Position())
		_, err := reopened.Backup(t.Context(), harness.BackupDir)
		require.ErrorIs(t, err, fs.ErrExist)
		start := reopened.Position()
		harness.Put(t, reopened, "b", "2")
		harness.RequireCommits(t, follower, start, siftdb.Range{}, "b=2 ")
		require.Len(t, harness.Contents(t, follower), 2)
	}
}
