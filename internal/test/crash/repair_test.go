package crash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

const repairedDir = "/data/repaired"

// repair runs Repair on the files, and returns its report and the new store's
// contents. It checks that the original files are unchanged, and that the new store
// survives a power cut.
func repair(t *testing.T, files folder) (report siftdb.RepairReport, got state) {
	t.Helper()
	disk := files.onDisk(t)
	report, err := siftdb.Repair(context.Background(), storeDir, repairedDir, new(smallOptions(disk)))
	require.NoError(t, err)
	require.Equal(t, files, readFolder(t, disk, storeDir))
	require.NoError(t, disk.SyncDir("/"))
	require.NoError(t, withStore(repairedDir, siftdb.Options{FS: disk.AfterPowerCut(1), ReadOnly: true}, func(db *siftdb.DB) error {
		got = state{}
		return scan(db, siftdb.Range{}, got)
	}))
	require.Len(t, got, int(report.Keys))
	return report, got
}

func withinAny(spans []siftdb.Range, key string) bool {
	return slices.ContainsFunc(spans, func(r siftdb.Range) bool { return harness.Within(key, r) })
}

// checkReport requires the report to cover every difference from the original. It also
// requires every value to be one that its key really had at some time.
func (s sampleStore) checkReport(report siftdb.RepairReport, got state) error {
	want := s.final().live()
	for key := range want {
		if _, ok := got[key]; !ok && !withinAny(report.Lost, key) {
			return fmt.Errorf("%s is missing, and not reported lost", key)
		}
	}
	for key, e := range got {
		holds := func(s state) bool { other, ok := s[key]; return ok && other == e }
		if !holds(want) && (!withinAny(report.Stale, key) || !slices.ContainsFunc(s.states, holds)) {
			return fmt.Errorf("%s is %.12q, which it never held or which is not reported stale", key, e.value)
		}
	}
	return nil
}

func TestRepairReportsEveryDifferenceFromTheOriginal(t *testing.T) {
	s := newSampleStore(t)
	forSeeds(t, 1, func(t *testing.T, seed uint64) {
		for damage, files := range s.closed.corruptions(seed) {
			report, got := repair(t, files)
			require.NoError(t, s.checkReport(report, got), damage)
			require.NotEmpty(t, report.Damage, damage)
			for _, err := range report.Damage {
				require.NoError(t, damage.checkReported(err), damage)
			}
			if damage.file == "MANIFEST" {
				require.Empty(t, s.final().differences(got), damage)
			} else if damage.offset%8 == 1 {
				report, got = repair(t, files.without("MANIFEST"))
				require.NoError(t, s.checkReportWithoutManifest(damage, report, got), "%v, and no manifest", damage)
			}
		}
	})
}

// checkReportWithoutManifest allows unreported losses from a damaged log, because only
// the manifest records where a log should end.
func (s sampleStore) checkReportWithoutManifest(damage corruption, report siftdb.RepairReport, got state) error {
	if strings.HasSuffix(damage.file, ".wal") {
		report.Lost = []siftdb.Range{{}}
	}
	return s.checkReport(report, got)
}

func TestRepairOfAHealthyStoreIsAnExactCopy(t *testing.T) {
	s := newSampleStore(t)
	for _, files := range []folder{s.closed, s.killed, s.closed.without("LOCK")} {
		report, got := repair(t, files)
		require.Equal(t, siftdb.RepairReport{Keys: uint64(len(s.final().live()))}, report)
		require.Empty(t, s.final().differences(got))
	}
}

// oneTable returns a store whose only table has many blocks, and that table's name.
func oneTable(t *testing.T) (files folder, name string, want state) {
	disk, want := vfs.NewMem(), state{}
	require.NoError(t, withStore(storeDir, siftdb.Options{FS: disk, Compression: siftdb.NoCompression}, func(db *siftdb.DB) error {
		for _, key := range keys {
			value := slices.Repeat(key, 125)
			require.NoError(t, db.Put(key, value))
			require.NoError(t, want.Put(key, value))
		}
		return db.Flush()
	}))
	files = readFolder(t, disk, storeDir)
	names := slices.Collect(maps.Keys(files))
	return files, names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".table") })], want
}

func flip(data string, offsets ...int) string {
	flipped := []byte(data)
	for _, offset := range offsets {
		flipped[offset] ^= 1
	}
	return string(flipped)
}

func TestRepairLosesOnlyTheBlocksThatAreDamaged(t *testing.T) {
	const keysPerBlock = 8
	files, name, want := oneTable(t)
	table := files[name]
	for what, c := range map[string]struct {
		data         string
		lost, ranges int
	}{
		"two blocks":       {flip(table, 100, 20_000), 2 * keysPerBlock, 2},
		"the footer":       {flip(table, len(table)-1), 0, 0},
		"the filter":       {flip(table, len(table)-150), 0, 0},
		"bytes at the end": {table + "junk", 0, 0},
		"the second half":  {table[:23_000], keyCount - 5*keysPerBlock, 1},
	} {
		report, got := repair(t, files.with(name, c.data))
		require.EqualValues(t, keyCount-c.lost, report.Keys, what)
		require.Len(t, report.Lost, c.ranges, what)
		require.Empty(t, report.Stale, what)
		for key, e := range want {
			if !withinAny(report.Lost, key) {
				require.Equal(t, e, got[key], what)
			} else {
				require.NotContains(t, got, key, what)
			}
		}
	}
}

func TestRepairSalvagesTheRecordsAfterADamagedOne(t *testing.T) {
	s := newSampleStore(t)
	for name, data := range s.closed {
		if at := strings.Index(data, "logged"); at >= 0 {
			report, got := repair(t, s.closed.with(name, flip(data, at)))
			require.Len(t, s.final().differences(got), 1)
			require.Equal(t, []siftdb.Range{{}}, report.Lost)
			return
		}
	}
	t.Fatal("no file holds the logged write")
}

func TestRepairRefusesWhatItCannotDoSafely(t *testing.T) {
	ctx, disk := context.Background(), newSampleStore(t).closed.onDisk(t)
	opts := &siftdb.Options{FS: disk}
	refuses := func(from, to string, cause error) {
		t.Helper()
		_, err := siftdb.Repair(ctx, from, to, opts)
		require.ErrorIs(t, err, cause)
		names, err := disk.List("/data")
		require.NoError(t, err)
		require.Equal(t, []string{"store"}, names)
	}
	refuses(storeDir, storeDir, fs.ErrInvalid)
	refuses(storeDir, storeDir+"/inner", fs.ErrInvalid)
	refuses(storeDir, "/data", fs.ErrExist)
	refuses("/absent", repairedDir, siftdb.ErrNotStore)
	require.NoError(t, disk.Mkdir("/empty"))
	refuses("/empty", repairedDir, siftdb.ErrNotStore)
	require.NoError(t, withStore(storeDir, *opts, func(*siftdb.DB) error {
		refuses(storeDir, repairedDir, siftdb.ErrLocked)
		return nil
	}))
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	refuses(storeDir, repairedDir, context.Canceled)
}

// Repair must treat a failed read like any other damage. After a failed write it must
// leave either no store or a complete one.
func TestRepairReportsEveryLossWhicheverCallFails(t *testing.T) {
	s := newSampleStore(t)
	for n := 0; ; n++ {
		disk, f := s.closed.onDisk(t), &fault{failure: failures[0], at: n}
		disk.Intercept(f.intercept)
		report, err := siftdb.Repair(t.Context(), storeDir, repairedDir, new(smallOptions(disk)))
		if !f.hasTriggered() {
			return
		}
		require.NoError(t, f.ignoreInjected(err), f.first)
		if _, absent := disk.Stat(repairedDir); err != nil && absent != nil {
			continue
		}
		got := state{}
		require.NoError(t, withStore(repairedDir, smallOptions(disk), func(db *siftdb.DB) error { return scan(db, siftdb.Range{}, got) }))
		require.NoError(t, s.checkReport(report, got), f.first)
	}
}

func TestRepairWithoutAManifestIgnoresDamageInALogThatWasFlushed(t *testing.T) {
	disk := vfs.NewMem()
	require.NoError(t, withStore(storeDir, siftdb.Options{FS: disk, KeepChanges: 1 << 20}, func(db *siftdb.DB) error {
		return errors.Join(db.Put(keys[0], []byte("old")), db.Flush(), db.Put(keys[0], []byte("new")), db.Flush())
	}))
	files := readFolder(t, disk, storeDir).without("MANIFEST")
	names := slices.Sorted(maps.Keys(files))
	oldest := names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".wal") })]
	require.Contains(t, files[oldest], "old")
	for offset := range strings.Index(files[oldest], "old") {
		damaged := []byte(files[oldest])
		damaged[offset] ^= 1
		_, got := repair(t, files.with(oldest, string(damaged)))
		require.Equal(t, state{string(keys[0]): {value: "new"}}, got, "offset %d", offset)
	}
}
