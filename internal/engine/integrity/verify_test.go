package integrity_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func TestVerifyReportsALackOfDescriptorsOnlyOnce(t *testing.T) {
	db, disk := harness.LoadedStore(t)
	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	db = harness.Open(t, siftdb.Options{FS: disk, ReadOnly: true})
	require.Greater(t, db.Stats().ValueFiles.Files, 1)
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpOpen && (strings.HasSuffix(call.Path, ".table") || strings.HasSuffix(call.Path, ".values")) {
			return syscall.EMFILE
		}
		return nil
	})
	err := db.Verify(t.Context())
	require.ErrorIs(t, err, syscall.EMFILE)
	require.NotErrorIs(t, err, siftdb.ErrCorrupt)
	require.NotContains(t, err.Error(), "\n")
}

// peakHeapWhileReading returns by how much the live heap grows during work, which must read disk many times.
func peakHeapWhileReading(disk *vfs.Mem, readsPerSample int, work func()) (peak int64) {
	before, reads := harness.HeapInUse(), 0
	disk.Intercept(func(call vfs.Call) error {
		if call.Op != vfs.OpRead {
			return nil
		}
		if reads++; reads%readsPerSample == 0 {
			peak = max(peak, harness.HeapInUse()-before)
		}
		return nil
	})
	defer disk.Intercept(nil)
	work()
	return peak
}

// A backup, and a node that joins a cluster, verify in the same way.
func TestTheMemoryOfVerifyDoesNotGrowWithTheStore(t *testing.T) {
	testsize.SkipUnlessFull(t)
	peakAt := func(keys int) int64 {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 256 << 10, Durability: siftdb.Buffered})
		harness.Load(t, db, harness.Ascending(keys), 200)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		harness.Put(t, db, string(harness.Key(0)), "in a second run")
		require.NoError(t, errors.Join(db.Flush(), db.Close()))
		db = harness.Open(t, siftdb.Options{FS: disk, ReadOnly: true})
		require.Greater(t, len(db.Stats().Levels), 1)
		return peakHeapWhileReading(disk, 500, func() { require.NoError(t, db.Verify(t.Context())) })
	}
	small, large := peakAt(10_000), peakAt(100_000)
	assert.Positive(t, small)
	assert.Less(t, large, small+100<<10)
}

func TestVerifyDoesNotHoldAWholeLogInMemory(t *testing.T) {
	const logBytes, valueBytes = 16 << 20, 128 << 10
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk, MemtableSize: 4 * logBytes})
	value := make([]byte, valueBytes)
	for i := range logBytes / valueBytes {
		require.NoError(t, db.Put(harness.Key(i), value))
	}
	killed := disk.AfterKill() // Close would flush the log
	require.NoError(t, db.Close())
	db = harness.Open(t, siftdb.Options{FS: killed, ReadOnly: true})
	require.Zero(t, harness.TableCount(db.Stats()))
	peak := peakHeapWhileReading(killed, 4, func() { require.NoError(t, db.Verify(t.Context())) })
	assert.Less(t, peak, int64(logBytes/2))
}
