package crash

import (
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
	"github.com/siftdb/siftdb/wal"
)

// A syncKind identifies a sync by what is synced and why.
type syncKind string

const (
	ofCommit         syncKind = "the log, for a Synced write"
	ofSyncCall       syncKind = "the log, for Sync"
	ofClose          syncKind = "the log, for Close"
	ofOldLog         syncKind = "the old log, before the new one takes writes"
	ofNewLog         syncKind = "a new log's header"
	ofTruncatedLog   syncKind = "the log, after a failed write is truncated"
	ofTable          syncKind = "a table"
	ofValueFile      syncKind = "a value file"
	ofManifest       syncKind = "the manifest"
	ofNewNames       syncKind = "the folder, before the manifest lists new files"
	ofManifestName   syncKind = "the folder, after the manifest is renamed"
	ofParent         syncKind = "the store's parent folder"
	ofAncestor       syncKind = "the folders above the store's parent"
	ofCopiedTable    syncKind = "a checkpoint's table"
	ofCheckpoint     syncKind = "a checkpoint's folder"
	ofCheckpointName syncKind = "a checkpoint's parent folder"

	ofMark syncKind = "the mark" // without it no write is lost, but later damage to the log may go unnoticed
	noSync syncKind = "nothing"  // matches no sync
)

// A syncDropper is a file system that skips one kind of sync, and reports success for it.
type syncDropper struct {
	*vfs.Mem
	drops    syncKind
	workload *workload    // says which call on the store is in progress
	dropped  atomic.Int64 // the number of syncs skipped
	renamed  atomic.Bool  // a rename has succeeded since the last sync of a folder
}

// sync calls do, unless kind is the kind to drop.
func (d *syncDropper) sync(kind syncKind, do func() error) error {
	if kind != d.drops {
		return do()
	}
	d.dropped.Add(1)
	return nil
}

func (d *syncDropper) Rename(from, to string) error {
	err := d.Mem.Rename(from, to)
	d.renamed.Store(err == nil)
	return err
}

func (d *syncDropper) SyncDir(dir string) error {
	kind, renamed := ofCheckpoint, d.renamed.Swap(false)
	switch filepath.ToSlash(dir) {
	case storeDir:
		if kind = ofNewNames; renamed {
			kind = ofManifestName
		}
	case "/data":
		kind = ofParent
	case "/":
		kind = ofAncestor
	case "/backups":
		kind = ofCheckpointName
	}
	return d.sync(kind, func() error { return d.Mem.SyncDir(dir) })
}

func (d *syncDropper) Create(name string) (vfs.File, error) {
	file, err := d.Mem.Create(name)
	return &syncDropperFile{File: file, fs: d, name: name, next: ofNewLog}, err
}

func (d *syncDropper) OpenWrite(name string) (vfs.File, error) {
	file, err := d.Mem.OpenWrite(name)
	return &syncDropperFile{File: file, fs: d, name: name}, err
}

type syncDropperFile struct {
	vfs.File
	fs   *syncDropper
	name string
	next syncKind // the kind of the next sync, if this is a log that was just created or truncated
}

func (f *syncDropperFile) Truncate(size int64) error {
	f.next = ofTruncatedLog
	return f.File.Truncate(size)
}

// kind classifies the sync that is starting.
func (f *syncDropperFile) kind() syncKind {
	next := f.next
	f.next = ""
	switch extension := filepath.Ext(f.name); {
	case filepath.Base(f.name) == "MARK":
		return ofMark
	case extension == ".tmp":
		return ofManifest
	case extension == ".table" && strings.Contains(f.name, "backups"):
		return ofCopiedTable
	case extension == ".table":
		return ofTable
	case extension == ".values":
		return ofValueFile
	case next != "":
		return next
	}
	switch w := f.fs.workload; {
	case w.calling.Load() == inWrite && w.opts.Durability == siftdb.Synced:
		return ofCommit
	case w.calling.Load() == inSync:
		return ofSyncCall
	case w.calling.Load() == inClose:
		return ofClose
	}
	return ofOldLog
}

func (f *syncDropperFile) SyncData() error { return f.Sync() }
func (f *syncDropperFile) Sync() error     { return f.fs.sync(f.kind(), f.File.Sync) }

// crashTestWithout runs the crash test with one kind of sync dropped. It returns
// how many syncs were dropped, and the test's failure if there was one.
func crashTestWithout(t *testing.T, kind syncKind, seed uint64) (dropped int64, failure error) {
	dropper := &syncDropper{drops: kind}
	c := newCrashTest(t, seed, new(crashTotals))
	c.depth, c.stride = len(recrashOneIn)-1, 1
	c.wrap = func(disk *vfs.Mem, w *workload) vfs.FS {
		dropper.Mem, dropper.workload = disk, w
		return dropper
	}
	failure = c.explore(newDisk(seed), emptyStore(), 0, 40)
	return dropper.dropped.Load(), failure
}

// This test shows that the crash test can fail. For each kind of sync, it finds
// a seed that fails when those syncs are dropped and passes when none is.
func TestCrashTestNoticesEachKindOfDroppedSync(t *testing.T) {
	testsize.SkipUnlessFull(t)
	failingSeeds := map[uint64]bool{}
	for _, kind := range []syncKind{
		ofCommit, ofSyncCall, ofClose, ofOldLog, ofNewLog, ofTable, ofValueFile, ofManifest, ofNewNames, ofManifestName,
		ofParent, ofAncestor, ofCopiedTable, ofCheckpoint, ofCheckpointName,
	} {
		var failure error
		var dropped, total int64
		seed := uint64(0)
		for failure == nil && seed < 30 {
			// Only a Synced store syncs each commit, and in it the log's other syncs have nothing to add.
			if seed++; (kind == ofCommit) == (siftdb.Durability(seed%3) == siftdb.Synced) {
				dropped, failure = crashTestWithout(t, kind, seed)
				total += dropped
			}
		}
		require.Positive(t, total, "no workload reached a sync of %s", kind)
		require.Error(t, failure, "the crash test passes without the sync of %s", kind)
		require.Positive(t, dropped, "seed %d fails although no sync was dropped: %v", seed, failure)
		failingSeeds[seed] = true
		t.Logf("seed %d, without %d syncs of %s: %.150s", seed, dropped, kind, strings.ReplaceAll(failure.Error(), "\n", " "))
	}
	for seed := range failingSeeds {
		_, failure := crashTestWithout(t, noSync, seed)
		require.NoError(t, failure, "seed %d fails although no sync was dropped", seed)
	}
}

// The sync after truncating the log matters only if a failed record and the next
// record have the same length. Random workloads almost never produce that case, so
// this test builds it directly.
func TestRefusedRecordNeverReappearsInPlaceOfAnAcceptedOne(t *testing.T) {
	reappears := func(drops syncKind) bool {
		disk := &syncDropper{Mem: vfs.NewMem(), drops: drops, workload: new(workload)}
		log, err := wal.Create("1.wal", wal.Config{FS: disk})
		require.NoError(t, err)
		require.NoError(t, log.Sync())
		require.NoError(t, disk.SyncDir("."))
		disk.Intercept(func(vfs.Call) error { return io.ErrShortWrite })
		require.Error(t, log.Write([]byte("refused!"), []byte("refused as well")))
		disk.Intercept(nil)
		require.NoError(t, log.Write([]byte("accepted")))
		require.Equal(t, drops != noSync, disk.dropped.Load() > 0, "the sync must be reached and dropped")

		reappeared := false
		for seed := range uint64(1000) {
			_, err := wal.Replay("1.wal", wal.Config{FS: disk.AfterPowerCut(seed)}, func(_ int64, record []byte) error {
				reappeared = reappeared || string(record) != "accepted"
				return nil
			})
			require.NoError(t, err)
		}
		return reappeared
	}
	require.False(t, reappears(noSync))
	require.True(t, reappears(ofTruncatedLog))
}
