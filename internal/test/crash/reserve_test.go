package crash

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func TestRefusedWritesLeaveTheReserveAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const disk, memtable = 4 << 20, 256 << 10
		s := fill(t, disk, siftdb.Options{MemtableSize: memtable}, inOrder)
		reserve := func() int { return len(readFolder(t, s.disk.Mem, storeDir)["RESERVE"]) }
		time.Sleep(retryWait)
		// The log is nearly empty by now, so the reserve holds a table, the deletions and a few small files.
		require.InEpsilon(t, memtable+disk/64+64<<10, reserve(), 0.15)
		failCalls(s.disk.Mem, nil, func(call vfs.Call) bool {
			require.False(t, call.Op == vfs.OpRemove && strings.HasSuffix(call.Path, "RESERVE"))
			return false
		})
		for range 100 {
			require.ErrorIs(t, s.put(s.count), syscall.ENOSPC)
			time.Sleep(time.Second)
		}
		s.disk.Intercept(nil)
		require.NoError(t, errors.Join(s.db.DeleteAll(), s.db.Settle(t.Context())))
		require.Zero(t, reserve())
	})
}

func TestOpeningAStoreForOneWriteDoesNotWriteItsReserveAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fullStore{t: t, opts: siftdb.Options{MemtableSize: 1 << 20}, keyOf: inOrder}
		s.openOn(smalldisk.New(vfs.NewMem(), 1<<30))
		for ; s.count < 8000; s.count++ {
			require.NoError(t, s.put(s.count))
		}
		require.NoError(t, errors.Join(s.db.Flush(), s.db.Settle(t.Context()), s.db.Close()))
		failCalls(s.disk.Mem, nil, func(call vfs.Call) bool {
			assert.False(t, changesDisk(call.Op) && strings.HasSuffix(call.Path, "RESERVE"))
			return false
		})
		for i := range 20 {
			s.openOn(s.disk)
			require.NoError(t, errors.Join(s.put(i), s.db.Close()))
		}
	})
}

// The job has taken the reserve's space, and nothing else is free.
func TestAStoreThatIsKilledWhileItFreesSpaceOpensAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 4<<20, siftdb.Options{MemtableSize: 256 << 10}, scattered)
		var killed atomic.Pointer[vfs.Mem]
		var lent atomic.Bool
		half := s.firstHalf()
		s.disk.Intercept(func(call vfs.Call) error {
			if strings.HasSuffix(call.Path, "RESERVE") {
				lent.Store(call.Op == vfs.OpRemove)
			} else if call.Op == vfs.OpSync && strings.HasSuffix(call.Path, ".table") && lent.Load() {
				killed.Store(s.disk.AfterKill())
			}
			return nil
		})
		require.NoError(t, errors.Join(s.db.DeleteRange(half), s.db.Flush(), s.db.Settle(t.Context()), s.db.Close()))
		disk := smalldisk.New(killed.Load(), 0)
		disk.TakeTheRest()
		s.openOn(disk)
		require.True(t, s.holdsAllFrom(s.db, half.End))
	})
}

func TestPutsThatAreRefusedBetweenDeletionsDoNotUseUpTheirRoom(t *testing.T) {
	testsize.SkipUnlessFull(t)
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 6<<20, siftdb.Options{MemtableSize: 256 << 10}, scattered)
		accepted := 0
		for i := range s.count / 2 {
			require.NoError(t, s.db.Delete(s.keyOf(i)), "deletion %d", i)
			if s.put(s.count+accepted) == nil {
				accepted++
			}
		}
		require.Greater(t, accepted, s.count/3)
	})
}

func TestDeletionsThatFreeNothingLeaveRoomForOneThatDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 4<<20, siftdb.Options{MemtableSize: 256 << 10}, inOrder)
		for i := range 2000 { // a flush drops these, since no table has such keys
			require.NoError(t, s.db.DeleteRange(siftdb.Prefix(fmt.Appendf(nil, "z%0200d", i))))
		}
		var err error
		for i := 0; err == nil && i < 2000; i++ { // these lie among the keys, and so they stay
			err = s.db.DeleteRange(siftdb.Prefix(slices.Concat(inOrder(i), incompressible(inOrder(i)))))
		}
		require.ErrorIs(t, err, syscall.ENOSPC)
		s.requireRecovers()
	})
}

func TestAStoreWhoseTablesEachSpanAllKeysRecoversToo(t *testing.T) {
	for _, reopen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := fill(t, 6<<20, siftdb.Options{MemtableSize: 1 << 20}, scattered)
			require.Less(t, s.db.Stats().Levels[0].Level, 6, "the tables have had no room to be merged")
			if reopen {
				require.NoError(t, s.db.Close())
				s.disk.TakeTheRest()
				s.openOn(s.disk)
			}
			s.requireRecovers()
		})
	}
}

// The deletions seem to hide as much of one table as of another, but only one can be rewritten in the reserve.
func TestAPurgeThatDoesNotFitDoesNotKeepOthersFromRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 4<<20, siftdb.Options{MemtableSize: 1 << 20}, scattered)
		for i := range s.count / 3 {
			require.NoError(t, s.db.Delete(s.keyOf(i)))
		}
		time.Sleep(retryWait)
		for i := range s.count / 10 {
			require.NoError(t, s.put(s.count+i))
		}
	})
}
