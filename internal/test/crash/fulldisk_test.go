package crash

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

// A fullStore is a store that has filled its disk.
type fullStore struct {
	t     *testing.T
	disk  *smalldisk.Disk
	opts  siftdb.Options
	db    *siftdb.DB
	keyOf func(int) []byte
	count int // of the keys that it accepted
}

func inOrder(i int) []byte   { return fmt.Appendf(nil, "%08x", i) }
func scattered(i int) []byte { return fmt.Appendf(nil, "%08x", uint32(i)*2654435761) }

func incompressible(key []byte) []byte {
	value := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte(bytes.Repeat(key, 4))).Read(value)
	return value
}

func fill(t *testing.T, diskBytes int64, opts siftdb.Options, keyOf func(int) []byte) *fullStore {
	s := &fullStore{t: t, opts: opts, keyOf: keyOf}
	s.openOn(smalldisk.New(vfs.NewMem(), diskBytes))
	for failures := 0; failures < 3; synctest.Wait() {
		if err := s.put(s.count); err == nil {
			s.count++
		} else {
			require.ErrorIs(t, err, syscall.ENOSPC)
			failures++
			s.disk.TakeTheRest()
		}
	}
	return s
}

func (s *fullStore) put(i int) error { return s.db.Put(s.keyOf(i), incompressible(s.keyOf(i))) }

func (s *fullStore) openOn(disk *smalldisk.Disk) {
	s.disk, s.opts.FS = disk, disk
	s.db = open(s.t, s.opts)
}

// firstHalf returns the range that holds about the lower half of the keys.
func (s *fullStore) firstHalf() siftdb.Range {
	if bytes.Equal(s.keyOf(1), inOrder(1)) {
		return siftdb.Range{End: inOrder(s.count / 2)}
	}
	return siftdb.Range{End: []byte("8")}
}

// holdsAllFrom reports whether db has exactly the accepted keys from start on.
func (s *fullStore) holdsAllFrom(db *siftdb.DB, start []byte) bool {
	want := map[string]bool{}
	for i := range s.count {
		if key := s.keyOf(i); bytes.Compare(key, start) >= 0 {
			want[string(key)] = true
		}
	}
	found := 0
	require.NoError(s.t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
		require.True(s.t, bytes.Equal(incompressible(key), value), "the value of %s", key)
		if found++; !want[string(key)] {
			found = -s.count
		}
		return nil
	}))
	return found == len(want)
}

// requireRecovers deletes half of the keys. That must free space for as many more as a tenth of them.
func (s *fullStore) requireRecovers() {
	s.disk.TakeTheRest()
	before, half := s.disk.Used(), s.firstHalf()
	require.NoError(s.t, s.db.DeleteRange(half))
	time.Sleep(retryWait)
	require.Less(s.t, int64(s.db.Stats().DiskBytes), before*7/10)
	synctest.Wait() // a compaction that is running holds space for its output
	require.Less(s.t, s.disk.Used(), before*7/10)
	require.True(s.t, s.holdsAllFrom(s.db, half.End))
	for i := range s.count / 10 {
		require.NoError(s.t, s.put(s.count+i))
	}
	require.NoError(s.t, s.db.Verify(s.t.Context()))
}

func TestDeletingARangeGetsAStoreOutOfAFullDisk(t *testing.T) {
	stops := map[string]func(*fullStore){
		"while open": func(*fullStore) {},
		"after Close": func(s *fullStore) {
			require.NoError(s.t, s.db.Close())
			s.disk.TakeTheRest()
			s.openOn(s.disk)
		},
		"after a kill": func(s *fullStore) {
			disk := smalldisk.New(s.disk.AfterKill(), 0)
			disk.TakeTheRest()
			if s.openOn(disk); s.opts.Durability == siftdb.Buffered {
				s.count = 0 // the kill may have lost the last writes
				require.NoError(s.t, s.db.Scan(siftdb.Range{}, func(_, _ []byte) error { s.count++; return nil }))
			}
		},
	}
	for name, stop := range stops {
		for order, keyOf := range map[string]func(int) []byte{"in order": inOrder, "scattered": scattered} {
			for durability := range siftdb.Durability(3) {
				t.Run(fmt.Sprint(name, ", ", order, ", ", durability), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						s := fill(t, 6<<20, siftdb.Options{MemtableSize: 256 << 10, Durability: durability}, keyOf)
						stop(s)
						s.requireRecovers()
					})
				})
			}
		}
	}
}

func TestDeletingARangeOfLargeValuesGetsAStoreOutOfAFullDisk(t *testing.T) {
	for order, keyOf := range map[string]func(int) []byte{"in order": inOrder, "scattered": scattered} {
		for durability := range siftdb.Durability(3) {
			t.Run(fmt.Sprint(order, ", ", durability), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					fill(t, 6<<20, siftdb.Options{MemtableSize: 256 << 10, LargeValueSize: 1000, Durability: durability}, keyOf).requireRecovers()
				})
			})
		}
	}
}

func TestAWriteWaitsForTheSpaceThatARunningJobHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fullStore{t: t, keyOf: inOrder}
		s.openOn(smalldisk.New(vfs.NewMem(), 1<<20))
		for ; s.count < 100; s.count++ {
			require.NoError(t, s.put(s.count))
		}
		s.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.HasSuffix(call.Path, ".table") {
				time.Sleep(time.Second)
			}
			return nil
		})
		flushed := make(chan error)
		go func() { flushed <- s.db.Flush() }()
		synctest.Wait()
		s.disk.TakeTheRest() // the flush now has no room for its manifest, and will remove its table
		s.disk.Intercept(nil)
		for ; s.count < 120; s.count++ {
			require.NoError(t, s.put(s.count))
		}
		require.ErrorIs(t, <-flushed, syscall.ENOSPC)
		require.True(t, s.holdsAllFrom(s.db, nil))
	})
}

func TestAStoreThatFilledTheDiskBeforeItsFirstFlushCanBeCleared(t *testing.T) {
	for _, diskBytes := range []int64{1 << 20, 3 << 20} {
		synctest.Test(t, func(t *testing.T) {
			s := fill(t, diskBytes, siftdb.Options{}, scattered)
			require.Zero(t, s.db.Stats().Flushes)
			require.NoError(t, errors.Join(s.db.DeleteAll(), s.db.Settle(t.Context())))
			require.Less(t, s.disk.Used(), int64(32<<10))
			require.NoError(t, errors.Join(s.put(0), s.db.Err()))
		})
	}
}

func TestASmallStoreKeepsASmallReserve(t *testing.T) {
	s := &fullStore{t: t, keyOf: scattered}
	s.openOn(smalldisk.New(vfs.NewMem(), 1<<30))
	for i := range 1000 {
		require.NoError(t, s.put(i))
	}
	require.Less(t, len(readFolder(t, s.disk.Mem, storeDir)["RESERVE"]), 200_000)
}

func TestOnAFullDiskASnapshotKeepsADeletedRangeUntilItCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 2<<20, siftdb.Options{MemtableSize: 128 << 10}, inOrder)
		snapshot, before := s.db.Snapshot(), s.disk.Used()
		require.NoError(t, s.db.DeleteRange(s.firstHalf()))
		time.Sleep(retryWait)
		value, err := snapshot.Get(inOrder(0))
		require.NoError(t, errors.Join(err, snapshot.Close()))
		require.Equal(t, incompressible(inOrder(0)), value)
		time.Sleep(retryWait)
		require.Less(t, s.disk.Used(), before*7/10)
	})
}

// The power is cut before each call of an Open after a kill, of a deletion, and of
// the work that frees its space.
func TestAPowerCutOnAFullDiskLeavesADeletionWholeOrUndone(t *testing.T) {
	for run := range 4 {
		keyOf, durability := []func(int) []byte{inOrder, scattered}[run%2], siftdb.Durability(run/2)
		synctest.Test(t, func(t *testing.T) {
			s := fill(t, 1<<20, siftdb.Options{MemtableSize: 64 << 10}, keyOf)
			s.opts.Durability = durability
			disk := smalldisk.New(s.disk.AfterKill(), 0)
			disk.TakeTheRest()
			var mu sync.Mutex
			var images []*vfs.Mem
			disk.Intercept(func(call vfs.Call) error {
				mu.Lock()
				defer mu.Unlock()
				if changesDisk(call.Op) {
					images = append(images, disk.AfterPowerCut(uint64(len(images))))
				}
				return nil
			})
			s.openOn(disk)
			before, half := disk.Used(), s.firstHalf()
			require.NoError(t, s.db.DeleteRange(half))
			mu.Lock()
			acknowledged := len(images)
			mu.Unlock()
			require.NoError(t, s.db.Close())
			require.Less(t, disk.Used(), before*7/10)
			require.Greater(t, len(images), 30)
			for i := 0; i < len(images); i += *stride {
				db := open(t, smallOptions(images[i]))
				require.True(t, s.holdsAllFrom(db, half.End) || (i < acknowledged || durability != siftdb.Synced) && s.holdsAllFrom(db, nil), "image %d", i)
				require.NoError(t, db.Close())
			}
		})
	}
}

func TestRecordsThatAFailedSyncDroppedAreDurableOnceAFullDiskHasOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fullStore{t: t, opts: siftdb.Options{Durability: siftdb.Written}, keyOf: inOrder, count: 300}
		s.openOn(smalldisk.New(vfs.NewMem(), 1<<20))
		for i := range s.count {
			require.NoError(t, s.put(i))
		}
		failCalls(s.disk.Mem, syscall.ENOSPC, func(call vfs.Call) bool { return call.Op == vfs.OpSync })
		require.ErrorIs(t, s.db.Close(), siftdb.ErrFailed)
		s.disk.Intercept(nil)
		s.disk.TakeTheRest()
		s.openOn(s.disk)
		require.NoError(t, s.db.Sync())
		require.Zero(t, s.db.Stats().Flushes)
		for seed := range uint64(10) {
			require.True(t, s.holdsAllFrom(open(t, smallOptions(s.disk.AfterPowerCut(seed))), nil))
		}
	})
}

func TestDeletingTheLogsToMakeRoomLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fill(t, 4<<20, siftdb.Options{MemtableSize: 256 << 10}, inOrder)
		for name := range readFolder(t, s.disk.Mem, storeDir) {
			if strings.HasSuffix(name, ".wal") {
				require.NoError(t, s.disk.Remove(storeDir+"/"+name))
			}
		}
		s.disk.TakeTheRest()
		time.Sleep(time.Second)
		s.requireRecovers()
		require.NoError(t, s.db.Close())
		s.openOn(s.disk)
	})
}

func TestCompactionGoesOnInSmallJobsWhenLittleSpaceIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memtable, keys = 128 << 10, 1500
		s := &fullStore{t: t, opts: siftdb.Options{MemtableSize: memtable}, keyOf: scattered, count: keys}
		s.openOn(smalldisk.New(vfs.NewMem(), 100<<20))
		for i := range keys {
			require.NoError(t, s.put(i))
		}
		require.NoError(t, s.db.Compact(t.Context(), siftdb.Range{}))
		// There is room for a few flushes, and not for a merge of the whole store.
		s.disk.TakeTheRest()
		s.disk.Grow(8 * memtable)
		for i := range 3 * keys {
			require.NoError(t, s.put(i%keys), "overwrite %d", i)
			time.Sleep(2 * time.Millisecond)
		}
		time.Sleep(retryWait)
		require.NoError(t, s.db.Err())
		require.True(t, s.holdsAllFrom(s.db, nil))
	})
}
