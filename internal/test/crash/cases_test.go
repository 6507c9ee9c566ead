package crash

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/vfs"
)

// failCalls makes the disk fail the calls that match with err.
func failCalls(disk *vfs.Mem, err error, matches func(vfs.Call) bool) {
	disk.Intercept(func(call vfs.Call) error {
		if matches(call) {
			return err
		}
		return nil
	})
}

func open(t *testing.T, opts siftdb.Options) *siftdb.DB {
	t.Helper()
	db, err := siftdb.Open(storeDir, &opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func requireHolds(t *testing.T, db *siftdb.DB, want state) {
	t.Helper()
	_, err := expect(db, want)
	require.NoError(t, err)
}

func TestTornManifestUpdateLeavesTheEarlierState(t *testing.T) {
	s := newSampleStore(t)
	change := s.closed["MANIFEST"]
	for length := range len(change) + 1 {
		db := open(t, smallOptions(s.killed.with("MANIFEST.tmp", change[:length]).onDisk(t)))
		requireHolds(t, db, s.final())
		require.NoError(t, db.Close())
	}
}

func TestStoreOfALaterVersionIsRefusedUnchanged(t *testing.T) {
	files := newSampleStore(t).closed
	later := []byte(files["MANIFEST"])
	binary.LittleEndian.PutUint32(later[8:], 1000)
	files = files.with("MANIFEST", string(base.AppendChecksum(later[:len(later)-base.ChecksumBytes])))
	disk := files.onDisk(t)
	_, err := siftdb.Open(storeDir, new(smallOptions(disk)))
	require.ErrorIs(t, err, siftdb.ErrVersion)
	_, err = siftdb.Repair(t.Context(), storeDir, repairedDir, new(smallOptions(disk)))
	require.ErrorIs(t, err, siftdb.ErrVersion)
	require.Equal(t, files, readFolder(t, disk, storeDir))
}

func TestTwoReadersOpenACrashedStoreOnAFullOrProtectedDisk(t *testing.T) {
	s := newSampleStore(t)
	for _, cause := range []error{syscall.ENOSPC, fs.ErrPermission} {
		disk := s.killed.onDisk(t)
		failCalls(disk, cause, func(call vfs.Call) bool { return changesDisk(call.Op) && call.Op != vfs.OpLock })
		_, err := siftdb.Open(storeDir, &siftdb.Options{FS: disk})
		require.ErrorIs(t, err, cause)

		readOnly := siftdb.Options{FS: disk, ReadOnly: true}
		for _, db := range []*siftdb.DB{open(t, readOnly), open(t, readOnly)} {
			requireHolds(t, db, s.final())
			require.NoError(t, db.Verify(t.Context()))
		}
		require.Equal(t, s.killed, readFolder(t, disk, storeDir))
	}
}

func writesTable(call vfs.Call) bool {
	return call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".table")
}

// writeUntilRefused writes until a Put fails, or 1,000 times. It returns the state
// that the accepted writes made, and the error if there was one.
func writeUntilRefused(db *siftdb.DB) (state, error) {
	accepted := state{}
	for i := range 1000 {
		key, value := keys[i%keyCount], fmt.Appendf(nil, "%-200d", i)
		if err := db.Put(key, value); err != nil {
			return accepted, err
		}
		_ = accepted.Put(key, value)
	}
	return accepted, nil
}

func TestFailingFlushIsReportedAndResumesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		failCalls(disk, syscall.ENOSPC, writesTable)
		accepted, err := writeUntilRefused(db)
		require.ErrorIs(t, err, syscall.ENOSPC)
		require.ErrorIs(t, db.Flush(), syscall.ENOSPC)
		time.Sleep(time.Minute + 1)
		require.ErrorIs(t, db.Err(), syscall.ENOSPC)
		requireHolds(t, db, accepted)
		for name := range readFolder(t, disk, storeDir) {
			require.NotContains(t, name, ".table", "a partial table takes up space")
		}

		disk.Intercept(nil)
		time.Sleep(retryWait)
		require.NoError(t, db.Err())
		require.Positive(t, db.Stats().Flushes)
	})
}

func TestFailingCompactionIsReportedAndResumesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		failCalls(disk, syscall.EIO, func(call vfs.Call) bool { return call.Op == vfs.OpRead })
		for range 8 {
			require.NoError(t, errors.Join(db.Put(keys[0], nil), db.Put(keys[9], nil), db.Flush()))
		}
		time.Sleep(time.Minute + 1)
		require.ErrorIs(t, db.Err(), syscall.EIO)
		before := db.Stats().Compactions

		disk.Intercept(nil)
		time.Sleep(retryWait)
		require.NoError(t, db.Err())
		require.Greater(t, db.Stats().Compactions, before)
	})
}

func TestFailedSyncIsNeverRetried(t *testing.T) {
	for _, file := range []string{".wal", "MANIFEST.tmp"} {
		disk, want := vfs.NewMem(), state{}
		db := open(t, smallOptions(disk))
		require.NoError(t, errors.Join(db.Put(keys[0], []byte("kept")), want.Put(keys[0], []byte("kept"))))
		failCalls(disk, syscall.EIO, func(call vfs.Call) bool { return call.Op == vfs.OpSync && strings.HasSuffix(call.Path, file) })
		require.ErrorIs(t, errors.Join(db.Delete(keys[1]), db.Flush()), siftdb.ErrFailed)

		disk.Intercept(nil)
		for _, err := range []error{db.Put(keys[1], nil), db.Sync(), db.Flush(), db.Err()} {
			require.ErrorIs(t, err, siftdb.ErrFailed)
			require.ErrorIs(t, err, syscall.EIO)
		}
		requireHolds(t, db, want)
		require.ErrorIs(t, db.Close(), siftdb.ErrFailed)
		require.NoError(t, open(t, smallOptions(disk)).Put(keys[1], nil))
	}
}

func TestWritersResumeAfterSeveralLogsAreRecovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		failCalls(disk, syscall.ENOSPC, writesTable)
		accepted, _ := writeUntilRefused(open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10}))
		synctest.Wait()
		disk = disk.AfterPowerCut(1)
		names := strings.Join(slices.Collect(maps.Keys(readFolder(t, disk, storeDir))), " ")
		require.GreaterOrEqual(t, strings.Count(names, ".wal"), 3)

		db := open(t, siftdb.Options{FS: disk, MemtableSize: 4 << 10})
		requireHolds(t, db, accepted)
		accepted, err := writeUntilRefused(db)
		require.NoError(t, err)
		requireHolds(t, db, accepted)
	})
}

func TestClearedDataNeverReappears(t *testing.T) {
	disk := newSampleStore(t).closed.onDisk(t)
	db := open(t, smallOptions(disk))
	require.NoError(t, db.DeleteAll())
	killed := disk.AfterKill()
	require.NoError(t, db.Close())
	for _, disk := range []*vfs.Mem{disk, killed} {
		db := open(t, smallOptions(disk))
		require.NoError(t, checkAfterCompaction(db, state{}, 0))
	}
}

func TestPowerCutWhileValuesAreMovedLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, want := vfs.NewMem(), state{}
		opts := siftdb.Options{FS: disk, MemtableSize: 16 << 10, LargeValueSize: 100}
		db := open(t, opts)
		for i := range keys {
			key := keys[i*37%keyCount]
			value := incompressible(bytes.Repeat(key, 2))
			require.NoError(t, errors.Join(db.Put(key, value), want.Put(key, value)))
		}
		require.NoError(t, errors.Join(db.Flush(), db.Settle(t.Context())))
		var deletions siftdb.Batch
		for i := 0; i < keyCount; i += 2 {
			require.NoError(t, errors.Join(deletions.Delete(keys[i]), want.Delete(keys[i])))
		}
		before := db.Stats().ValueFiles
		require.NoError(t, db.Write(&deletions))

		var mu sync.Mutex
		var images []*vfs.Mem
		disk.Intercept(func(call vfs.Call) error {
			if mu.Lock(); changesDisk(call.Op) {
				images = append(images, disk.AfterKill(), disk.AfterPowerCut(uint64(len(images))), disk.AfterPowerCut(uint64(len(images)+1)))
			}
			mu.Unlock()
			return nil
		})
		require.NoError(t, db.Settle(t.Context()))
		disk.Intercept(nil)
		require.Less(t, db.Stats().ValueFiles.Bytes, before.Bytes*2/3, "values were moved")
		for i, image := range images {
			opts.FS = image
			require.NoError(t, withStore(storeDir, opts, func(db *siftdb.DB) error {
				_, err := expect(db, want)
				err = errors.Join(err, db.Verify(t.Context()), db.Settle(t.Context()))
				if left := db.Stats().ValueFiles; left.Bytes > before.Bytes*2/3 {
					err = errors.Join(err, fmt.Errorf("garbage is left: %+v", left))
				}
				return err
			}), "image %d", i)
		}
	})
}
