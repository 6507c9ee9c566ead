package commit_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// damageSecondHalf cuts off or zeroes the second half of the records in the store's one log.
func damageSecondHalf(t *testing.T, disk vfs.FS, recordBytes int64, cut bool) {
	file, err := disk.OpenWrite(harness.Named(t, disk, harness.Dir, ".wal")[0])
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
			db := harness.Open(t, siftdb.Options{FS: disk, Durability: durability})
			for i := range puts {
				require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 20)))
				time.Sleep(time.Millisecond)
			}
			require.NoError(t, db.Sync())
			time.Sleep(time.Second)

			for i, crashed := range []*vfs.Mem{disk.AfterKill(), disk.AfterKill(), disk.AfterPowerCut(1), disk.AfterPowerCut(2)} {
				damageSecondHalf(t, crashed, recordBytes, i%2 == 0)
				for _, opts := range []siftdb.Options{{FS: crashed}, {FS: crashed, ReadOnly: true}, {FS: crashed, Follow: true}} {
					_, err := siftdb.Open(harness.Dir, &opts)
					require.ErrorIs(t, err, siftdb.ErrCorrupt)
					require.ErrorContains(t, err, ".wal")
				}
				report, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: crashed})
				require.NoError(t, err)
				require.Equal(t, []siftdb.Range{{}}, report.Lost)
				require.Len(t, harness.Contents(t, harness.OpenAt(t, "repaired", siftdb.Options{FS: crashed})), puts/2-2) // the log's start is a little longer than a record
			}
		})
	}
}

func TestAMarkThatARestoreHasLeftBehindDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk})
		harness.Put(t, db, "a", "1")
		require.NoError(t, db.Close())
		harness.CopyFiles(t, disk, harness.Dir, "saved")
		harness.Put(t, harness.Open(t, siftdb.Options{FS: disk}), "b", "2")
		time.Sleep(time.Second)

		crashed := disk.AfterKill()
		require.Len(t, harness.Named(t, crashed, harness.Dir, "MARK"), 1)
		for _, path := range harness.Named(t, crashed, "saved", "") {
			require.NoError(t, crashed.Rename(path, harness.Dir+strings.TrimPrefix(path, "saved")))
		}
		require.Equal(t, map[string]string{"a": "1"}, harness.Contents(t, harness.Open(t, siftdb.Options{FS: crashed})))
	})
}

func TestADamagedMarkLosesNothingAndIsReported(t *testing.T) {
	disk := vfs.NewMem()
	harness.Put(t, harness.Open(t, siftdb.Options{FS: disk}), "a", "1")
	crashed := disk.AfterKill()
	harness.FlipByte(t, crashed, harness.Dir+"/MARK", 20)
	harness.FlipByte(t, crashed, harness.Dir+"/MARK", 512+20)
	reader := harness.Follow(t, crashed)
	harness.RequireValue(t, reader, "a", "1")
	require.ErrorContains(t, reader.Verify(t.Context()), "MARK")
	writer := harness.Open(t, siftdb.Options{FS: crashed})
	harness.RequireValue(t, writer, "a", "1")
	require.NoError(t, errors.Join(writer.Close(), reader.Verify(t.Context())))
}

func TestAnIdleStoreLeavesItsMarkAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk})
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
			harness.RequireAbsent(t, db, "token")
			time.Sleep(100 * time.Millisecond)
		}
		require.EqualValues(t, 3, calls.Load(), "the first sight of the expiry is written, and later written and synced")
	})
}
