package ingest_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

// ingest sets the keys to value.
func ingest(t *testing.T, db *siftdb.DB, value string, keys ...string) error {
	return db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		for _, key := range keys {
			_ = in.Put([]byte(key), []byte(value))
		}
		return nil
	})
}

func TestReadersBesideIngestionsAndWritesSeeAllOfOneOrNone(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 2 << 10, Durability: siftdb.Written})
	var done atomic.Bool
	var others, ingestions sync.WaitGroup
	for _, reader := range []*siftdb.DB{db, harness.Follow(t, disk)} {
		others.Go(func() {
			for i := 0; !done.Load(); i++ {
				assert.NoError(t, errors.Join(db.Put(harness.Key(i%50), nil), reader.Refresh(t.Context())))
				s, sizes := reader.Snapshot(), map[int]int{}
				for range 2 {
					assert.NoError(t, s.Bucket("m").Scan(siftdb.Range{}, func(_, value []byte) error { sizes[len(value)]++; return nil }))
				}
				for size, seen := range sizes {
					assert.Equal(t, map[int]int{size: 2 * (60 + size)}, sizes, seen)
				}
				assert.NoError(t, s.Close())
			}
		})
	}
	for first := range 2 {
		ingestions.Go(func() {
			for size := first; size < 20; size += 2 {
				assert.NoError(t, db.Ingest(t.Context(), putAll(harness.Shuffled(60+size), size)))
			}
		})
	}
	ingestions.Wait()
	done.Store(true)
	others.Wait()
	require.NoError(t, db.Verify(t.Context()))
}

func TestAnIngestionHidesWritesMadeMeanwhileAndConflictsOnlyWithItsKeys(t *testing.T) {
	db := harness.Open(t, siftdb.Options{})
	hit, missed := db.Begin(), db.Begin()
	for key, tx := range map[string]*siftdb.Tx{"c": hit, "b": missed} {
		harness.RequireAbsent(t, tx, key)
		require.NoError(t, tx.Put([]byte("out"), nil))
	}
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		return errors.Join(in.Put([]byte("a"), []byte("ingested")), in.Delete([]byte("c")), db.Put([]byte("a"), []byte("meanwhile")))
	}))
	harness.RequireValue(t, db, "a", "ingested")
	require.ErrorIs(t, hit.Commit(), siftdb.ErrConflict)
	require.NoError(t, missed.Commit())
}

func TestAScanFindsIngestedKeysWhereItHasFoundOnlyDeadOnes(t *testing.T) {
	db := harness.Open(t, siftdb.Options{Durability: siftdb.Buffered})
	for i := range 100 {
		require.NoError(t, db.Delete(harness.Key(i)))
	}
	require.Empty(t, harness.ScanKeys(t, db, siftdb.Range{}))
	require.NoError(t, ingest(t, db, "", string(harness.Key(50))))
	require.Len(t, harness.ScanKeys(t, db, siftdb.Range{}), 1)
}

func TestOnlyWatchersOfTheIngestedBoundsAreStopped(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem(), KeepChanges: 1 << 20}
	db := harness.Open(t, opts)
	start, follower := db.Position(), harness.Follow(t, opts.FS)
	harness.Put(t, db, "c", "1")
	harness.Put(t, db, "x", "1")
	for range 2 {
		require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			inZ := slices.Concat(siftdb.BucketRange("z").Start, []byte("k"))
			return errors.Join(in.Put([]byte("d"), nil), in.Put([]byte("b"), nil), in.Bucket("a").Put([]byte("k"), nil), in.Put(inZ, nil))
		}))
	}
	after := db.Position()
	harness.Put(t, db, "x", "2")
	check := func(db *siftdb.DB) {
		seen := func(after siftdb.Position, r siftdb.Range) (string, error) {
			commits, err := harness.CommitsSince(t, db, after, r)
			return strings.TrimSpace(strings.Join(commits, "")), err
		}
		for want, r := range map[string]siftdb.Range{"c=1": harness.Span("c", "cc"), "": siftdb.BucketRange("a")} {
			got, err := seen(start, r)
			require.ErrorIs(t, err, siftdb.ErrChangesGone)
			require.Equal(t, want, got)
		}
		got, err := seen(start, siftdb.Range{Start: []byte("d\x00"), End: siftdb.BucketRange("a").Start})
		require.NoError(t, err)
		require.Equal(t, "x=1 x=2", got)
		harness.RequireCommits(t, db, after, siftdb.Range{}, "x=2 ")
		_, err = seen(start, siftdb.BucketRange("m"))
		require.NoError(t, err)
	}
	for _, source := range []*siftdb.DB{db, follower} {
		check(source)
	}
	require.NoError(t, db.Close())
	check(harness.Open(t, opts))
}

func TestWatchersNeverMeetAnIngestionWhoseManifestFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
		harness.Put(t, db, "a", "1")
		start := db.Position()
		harness.WatchKeys(t, db, start) // so that the watchers below are behind, and look for their log in the folder
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRemove || strings.HasSuffix(call.Path, layout.NextManifest) {
				return syscall.ENOMEM
			}
			return nil
		})
		require.ErrorIs(t, ingest(t, db, "", "b"), syscall.ENOMEM)
		harness.Put(t, db, "b", "2")
		synctest.Wait()
		harness.RequireCommits(t, db, start, siftdb.Range{}, "b=2 ")

		disk.Intercept(nil)
		require.NoError(t, db.Flush())
		harness.Put(t, db, "c", "3")
		harness.RequireCommits(t, db, start, siftdb.Range{}, "b=2 ", "c=3 ")
	})
}

func TestNothingVouchesForAnIngestionUntilItsManifestIsSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, KeepChanges: 1 << 20})
		start, follower := db.Position(), harness.Follow(t, disk)
		var renamed atomic.Bool
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRename {
				renamed.Store(true)
			}
			if call.Op == vfs.OpSyncDir && renamed.Load() {
				return syscall.EMFILE
			}
			return nil
		})
		require.ErrorIs(t, ingest(t, db, "1", "a"), syscall.EMFILE)
		require.ErrorIs(t, db.Sync(), syscall.EMFILE)
		require.ErrorIs(t, db.Rekey(t.Context(), make([]byte, 32)), syscall.EMFILE)
		require.ErrorIs(t, db.Sync(), syscall.EMFILE)
		_, err := harness.CommitsSince(t, follower, start, harness.Span("b", "c"))
		require.ErrorIs(t, err, syscall.EMFILE)

		disk.Intercept(nil)
		require.NoError(t, db.Sync())
		harness.RequireValue(t, harness.Open(t, siftdb.Options{FS: disk.AfterPowerCut(1)}), "a", "1")
	})
}

func TestRepairWithoutAManifestOrdersIngestionsAndLeavesOutAnUnfinishedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns, KeepChanges: 1 << 20})
		for _, key := range []string{"a", "b", "c", "d"} {
			harness.Put(t, db, key, "old")
		}
		require.NoError(t, errors.Join(ingest(t, db, "first", "b", "c", "d"), ingest(t, db, "second", "c", "d")))
		harness.Put(t, db, "d", "logged")
		require.Error(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			require.NoError(t, errors.Join(in.DeleteAll(), putAll(harness.Ascending(1000), 100)(in)))
			synctest.Wait()
			disk = disk.AfterKill()
			return errors.New("killed")
		}))
		repaired := repairWithoutManifest(t, disk)
		require.Equal(t, map[string]string{"a": "old", "b": "first", "c": "second", "d": "logged"}, harness.Contents(t, repaired))
	})
}

func TestRepairWithoutAManifestTakesNoIngestedTableForAFlushOfTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, value := vfs.NewMem(), strings.Repeat("v", smallRuns*3/4)
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns})
		require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			err := putAll(harness.Ascending(1000), 100)(in)
			synctest.Wait()
			harness.Put(t, db, "logged", value) // which makes the next log ready
			synctest.Wait()
			disk = disk.AfterKill()
			return err
		}))
		harness.RequireValue(t, repairWithoutManifest(t, disk), "logged", value)
	})
}

func TestRepairWithoutAManifestListsWhatAnUnfinishedIngestionMayHide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: smallRuns})
		harness.Put(t, db, "a", "committed")
		require.Error(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
			require.NoError(t, errors.Join(in.DeleteAll(), putAll(harness.Ascending(1000), 100)(in)))
			synctest.Wait()
			require.NoError(t, errors.Join(db.Put([]byte("z"), nil), db.Flush()))
			disk = disk.AfterKill()
			return errors.New("killed")
		}))
		require.NoError(t, disk.Remove(filepath.Join(harness.Dir, layout.Manifest)))
		report, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: disk})
		require.NoError(t, err)
		require.True(t, slices.ContainsFunc(report.Lost, func(r siftdb.Range) bool { return harness.Within("a", r) }))
	})
}

func repairWithoutManifest(t *testing.T, disk vfs.FS) *siftdb.DB {
	require.NoError(t, disk.Remove(filepath.Join(harness.Dir, layout.Manifest)))
	_, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: disk})
	require.NoError(t, err)
	return harness.OpenAt(t, "repaired", siftdb.Options{FS: disk})
}

func TestAnIngestedTableCanBeReadAlone(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk})
	require.NoError(t, db.Ingest(t.Context(), func(in *siftdb.Ingestion) error {
		return errors.Join(in.Put([]byte("a"), nil), in.DeleteAll(), in.Put([]byte("b"), []byte("kept")))
	}))
	table, err := sstable.Open(dataFiles(t, disk)[0], sstable.Config{FS: disk})
	require.NoError(t, err)
	defer table.Close()
	var entries []string
	require.NoError(t, table.Scan(nil, nil, func(e sstable.Entry) error {
		entries = append(entries, fmt.Sprintf("%s=%s at %d", e.Key, e.Value, e.Seq))
		return nil
	}))
	require.Equal(t, []string{"b=kept at 2"}, entries)
	require.Equal(t, uint64(1), table.DeletedRanges()[0].Seq)
}

func TestAnIngestedTableDoesWithoutADamagedIndex(t *testing.T) {
	const count, valueSize = 20, 1000
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, Compression: siftdb.NoCompression})
	for range 2 { // the second one's sequence numbers all differ from those in its file
		require.NoError(t, db.Ingest(t.Context(), putAll(harness.Ascending(count), valueSize)))
	}
	require.NoError(t, errors.Join(db.Settle(t.Context()), db.Close()))
	require.Len(t, dataFiles(t, disk), 1)
	table := dataFiles(t, disk)[0]
	lastValue := harness.Value(count-1, valueSize)
	const trailerBytes = 5 // of the last block, which the index follows
	harness.FlipByte(t, disk, table, int64(bytes.Index(harness.FilesOf(t, disk, harness.Dir)[table], lastValue)+valueSize+trailerBytes))

	db = harness.Open(t, siftdb.Options{FS: disk, ReadOnly: true})
	requireAll(t, db, count, valueSize)
	require.ErrorIs(t, db.Verify(t.Context()), siftdb.ErrCorrupt)
}
