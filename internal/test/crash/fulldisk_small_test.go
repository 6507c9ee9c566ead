package crash

import (
	"bytes"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

// Such a store's reserve is too small to flush its log.
func TestASmallStoreTakesDeletionsAndRecoversOnceTheyCoverIt(t *testing.T) {
	for _, kibibytes := range []int64{1024, 2048, 2560, 4096} {
		synctest.Test(t, func(t *testing.T) {
			s := fill(t, kibibytes<<10, siftdb.Options{}, inOrder)
			require.NoError(t, s.db.Delete(s.keyOf(0)), "on %d KiB", kibibytes)
			const parts = 8
			for part := 1; part <= parts; part++ {
				require.NoError(t, s.db.DeleteRange(siftdb.Range{End: s.keyOf(s.count * part / parts)}), "on %d KiB", kibibytes)
				time.Sleep(retryWait)
				_ = s.put(s.count) // one that is refused seals the memtable
			}
			for i := range s.count / 4 {
				require.NoError(t, s.put(i), "on %d KiB", kibibytes)
			}
		})
	}
}

func TestADeletionIsTakenWhateverTheSizeOfTheFullDisk(t *testing.T) {
	for _, durability := range []siftdb.Durability{siftdb.Synced, siftdb.Buffered} {
		for kibibytes := int64(256); kibibytes < 4096; kibibytes += 96 {
			synctest.Test(t, func(t *testing.T) {
				s := fill(t, kibibytes<<10, siftdb.Options{Durability: durability}, inOrder)
				require.NoError(t, s.db.Delete(s.keyOf(0)), "%v, on %d KiB", durability, kibibytes)
				s.openOn(smalldisk.New(s.disk.AfterKill(), 1<<30))
				require.True(t, s.holdsAllFrom(s.db, s.keyOf(1)), "%v, on %d KiB", durability, kibibytes)
			})
		}
	}
}

func TestErrAndTheLoggerSayThatWritesAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		s := fill(t, 8<<20, siftdb.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, inOrder)
		for range 4 { // until the background work has freed all that it can, and so has stopped failing
			for s.put(s.count) == nil {
				s.count++
			}
			time.Sleep(retryWait)
		}
		synctest.Wait()
		require.ErrorIs(t, s.db.Err(), syscall.ENOSPC)
		warnings := strings.Count(log.String(), "refused")
		require.Positive(t, warnings)
		require.ErrorIs(t, s.put(s.count), syscall.ENOSPC)
		synctest.Wait()
		require.Equal(t, warnings, strings.Count(log.String(), "refused"))

		s.disk.Grow(8 << 20)
		time.Sleep(retryWait)
		synctest.Wait()
		require.NoError(t, s.db.Err(), "without another write")
	})
}

// There is room for the reserve that the write needs, but not for its record.
func TestErrReportsALargeWriteThatIsRefusedAndTakesNoSpaceForThat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fullStore{t: t}
		s.openOn(smalldisk.New(vfs.NewMem(), 512<<10))
		require.ErrorIs(t, s.db.Put([]byte("large"), make([]byte, 600<<10)), syscall.ENOSPC)
		time.Sleep(retryWait)
		synctest.Wait()
		used := s.disk.Used()
		require.ErrorIs(t, s.db.Err(), syscall.ENOSPC)
		require.Equal(t, used, s.disk.Used())

		s.disk.Grow(1 << 20)
		require.NoError(t, s.db.Err())
		require.Equal(t, used, s.disk.Used())
	})
}

func TestSyncUsesTheReserveForBufferedWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fullStore{t: t, opts: siftdb.Options{Durability: siftdb.Buffered}, keyOf: inOrder}
		s.openOn(smalldisk.New(vfs.NewMem(), 64<<20))
		for ; s.count < 6025; s.count++ {
			if s.count == 6000 {
				require.NoError(t, s.db.Flush())
				time.Sleep(retryWait)
			}
			require.NoError(t, s.put(s.count))
		}
		s.disk.TakeTheRest()
		require.NoError(t, s.db.Sync())
		require.True(t, s.holdsAllFrom(open(t, siftdb.Options{FS: s.disk.AfterPowerCut(1)}), nil))
	})
}
