package commit_test

import (
	"errors"
	"io"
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

func isSync(call vfs.Call) bool { return call.Op == vfs.OpSync || call.Op == vfs.OpSyncDir }

func TestAWriteThatRotatesWaitsForOneSync(t *testing.T) {
	for _, d := range []siftdb.Durability{siftdb.Synced, siftdb.Written, siftdb.Buffered} {
		withRotator(t, d, func(r *rotator) {
			var syncs atomic.Int32
			r.onCall(func(call vfs.Call) error {
				if isSync(call) {
					syncs.Add(1)
				}
				return nil
			})
			for memtables := 1; memtables <= 2; memtables++ {
				r.putUpTo(memtables * putsPerMemtable)
				syncs.Store(0)
				require.NoError(r.t, r.put())
				require.EqualValues(r.t, 1, syncs.Load(), "%v", d)
			}
			r.allowFlushes()
			synctest.Wait()
			require.EqualValues(r.t, 2, r.Stats().Flushes)
		})
	}
}

func TestWritesGoOnWhileTheNextLogIsMade(t *testing.T) {
	for _, forFlush := range []bool{false, true} {
		withRotator(t, siftdb.Synced, func(r *rotator) {
			r.putUpTo(1)
			resume := make(chan struct{})
			defer close(resume)
			r.onCall(func(call vfs.Call) error {
				if call.Op == vfs.OpRename {
					<-resume
				}
				return nil
			})
			if forFlush {
				harness.Start(r.Flush)
			}
			r.putUpTo(putsPerMemtable)
			require.Len(r.t, r.logs(), 2)
		})
	}
}

func TestARotationDoesNotWaitForAManifestThatIsBeingSaved(t *testing.T) {
	withRotator(t, siftdb.Synced, func(r *rotator) {
		r.putUpTo(2 * putsPerMemtable)
		var renames atomic.Int32
		resume, image := make(chan struct{}), make(chan *vfs.Mem, 1)
		r.onCall(func(call vfs.Call) error {
			if call.Op != vfs.OpRename {
				return nil
			}
			switch renames.Add(1) {
			case 1:
				<-resume
			case 2: // the manifest in force has dropped a log, and knows nothing of the rotation
				image <- r.disk.AfterPowerCut(1)
			}
			return nil
		})
		r.allowFlushes()
		synctest.Wait()
		require.NoError(r.t, r.put())
		close(resume)
		requireKeys(r.t, <-image, r.puts)
		require.Len(r.t, harness.ScanKeys(r.t, r, siftdb.Range{}), r.puts)
	})
}

func TestAStoreThatTakesFewWritesMakesNoNextLogAndCloseLeavesNone(t *testing.T) {
	withRotator(t, siftdb.Synced, func(r *rotator) {
		r.putUpTo(putsPerMemtable / 2)
		harness.Idle(time.Minute)
		require.Len(r.t, r.logs(), 1)
		r.putUpTo(putsPerMemtable - 2)
		require.Len(r.t, r.logs(), 2)
		require.NoError(r.t, r.Close())
		require.Len(r.t, r.logs(), 1)

		r.DB = harness.Open(r.t, siftdb.Options{FS: r.disk, MemtableSize: 8 << 10})
		require.NoError(r.t, r.put())
		require.Len(r.t, r.logs(), 1, "the memtable is over half full, but not by this process")
	})
}

func TestACrashAtAnyStepOfARotationLosesNoSyncedWrite(t *testing.T) {
	withRotator(t, siftdb.Synced, func(r *rotator) {
		for r.puts < 2*putsPerMemtable+2 {
			before, images := r.puts, make(chan *vfs.Mem, 1000)
			r.onCall(func(call vfs.Call) error {
				if call.Op != vfs.OpStat {
					images <- r.disk.AfterKill()
					images <- r.disk.AfterPowerCut(uint64(before + len(images)))
				}
				return nil
			})
			require.NoError(r.t, r.put())
			for len(images) > 0 {
				requireKeys(r.t, <-images, before)
			}
		}
		r.intercept.Store(nil)
	})
}

func TestAFailedCallAtAnyStepOfARotationLosesNoWrite(t *testing.T) {
	for _, fault := range []error{syscall.ENOSPC, syscall.EIO, io.ErrShortWrite} {
		for step, reached := int32(1), true; reached; step++ {
			withRotator(t, siftdb.Synced, func(r *rotator) {
				r.putUpTo(putsPerMemtable / 2)
				var calls atomic.Int32
				r.onCall(func(call vfs.Call) error {
					if call.Op == vfs.OpStat || calls.Add(1) != step {
						return nil
					}
					if errors.Is(fault, syscall.ENOSPC) { // the write may wait for a flush
						r.allowFlushes()
					}
					return fault
				})
				failures := 0
				for r.puts <= putsPerMemtable+1 && !errors.Is(r.Err(), siftdb.ErrFailed) {
					if r.put() != nil {
						failures++
					}
					require.LessOrEqual(r.t, failures, 1)
				}
				reached = calls.Load() >= step
				requireKeys(r.t, r.disk.AfterPowerCut(uint64(step)), r.puts)
			})
		}
	}
}

func TestTheOldLogStaysActiveUntilThereIsSpaceForTheNext(t *testing.T) {
	withRotator(t, siftdb.Synced, func(r *rotator) {
		r.onCall(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, "MANIFEST.tmp") {
				return syscall.ENOSPC
			}
			return nil
		})
		r.putUpTo(putsPerMemtable)
		require.ErrorIs(r.t, r.Flush(), syscall.ENOSPC)
		require.Len(r.t, r.logs(), 1)
		requireKeys(r.t, r.disk.AfterPowerCut(1), r.puts)
		r.intercept.Store(nil)
		require.NoError(r.t, r.put())
		requireKeys(r.t, r.disk.AfterPowerCut(2), r.puts)
	})
}

func cutFile(t *testing.T, disk *vfs.Mem, path string, length int64) {
	file, err := disk.OpenWrite(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(file.Truncate(length), file.Close()))
}

func TestDamageIsFoundInLogsWhoseLengthsTheManifestDoesNotKnow(t *testing.T) {
	const headerBytes = 24
	withRotator(t, siftdb.Written, func(r *rotator) {
		requireDamage := func(disk *vfs.Mem, path string) {
			r.t.Helper()
			for _, opts := range []siftdb.Options{{FS: disk}, {FS: disk, Follow: true}} {
				_, err := siftdb.Open(harness.Dir, &opts)
				require.ErrorIs(r.t, err, siftdb.ErrCorrupt)
				require.ErrorContains(r.t, err, path)
			}
			report, err := siftdb.Repair(r.t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: disk})
			require.NoError(r.t, err)
			require.NotEmpty(r.t, report.Lost)
		}
		r.putUpTo(putsPerMemtable + 1)
		sealed, active := r.logs()[0], r.logs()[1]

		disk := r.disk.AfterKill() // only the new log's first record knows the old one's length
		cutFile(r.t, disk, sealed, 7<<10)
		requireDamage(disk, sealed)

		harness.Idle(time.Second)
		disk = r.disk.AfterPowerCut(1) // only the mark does
		cutFile(r.t, disk, active, headerBytes)
		cutFile(r.t, disk, sealed, 7<<10)
		requireDamage(disk, sealed)

		require.NoError(r.t, r.Sync())
		harness.Idle(time.Second)
		disk = r.disk.AfterKill() // the mark knows that the new log is not blank
		cutFile(r.t, disk, active, headerBytes)
		requireDamage(disk, active)

		require.NoError(r.t, r.put())
		disk = r.disk.AfterKill() // so does a later record
		require.NoError(r.t, disk.Remove(harness.Dir+"/MARK"))
		harness.FlipByte(r.t, disk, active, headerBytes)
		requireDamage(disk, active)
		require.Len(r.t, harness.Contents(r.t, harness.OpenAt(r.t, "repaired", siftdb.Options{FS: disk})), r.puts)
	})
}

func TestANextLogThatIsTakenAwayIsNotUsed(t *testing.T) {
	for _, deleted := range []bool{true, false} {
		withRotator(t, siftdb.Synced, func(r *rotator) {
			r.allowFlushes()
			r.putUpTo(putsPerMemtable - 1)
			next := r.logs()[1]
			if deleted {
				require.NoError(r.t, r.disk.Remove(next))
			} else {
				cutFile(r.t, r.disk, next, 0)
			}
			require.ErrorContains(r.t, r.Verify(r.t.Context()), next)
			harness.Idle(time.Second)
			r.putUpTo(putsPerMemtable + 1)
			require.NotContains(r.t, r.logs(), next)
			requireKeys(r.t, r.disk.AfterPowerCut(1), r.puts)
		})
	}
}
