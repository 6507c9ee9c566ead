package store

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestASettledStoreMakesNoCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 1 << 20, CacheSize: -1, MaxOpenFiles: 1})
		load(t, db, shuffled(100), 100<<10)
		db.Snapshot()
		require.NoError(t, db.DeleteRange(siftdb.Range{End: key(50)}))
		for i := range 1000 { // their expiries pass one by one, and never add up to much
			require.NoError(t, db.PutTTL(absent(50+i), nil, time.Duration(1+i)*time.Second))
		}
		require.NoError(t, db.Flush())
		require.NoError(t, db.Delete(key(99)))
		for i := range 100 {
			require.NoError(t, db.PutTTL(absent(2000+i), nil, time.Duration(1+i)*time.Second))
			require.NoError(t, db.PutTTL(absent(3000+i), value(i, 1000), time.Hour))
		}
		idle(10 * time.Second)

		db.Stats() // loads what it needs of the tables
		var calls atomic.Int64
		var inStats atomic.Bool
		fs.Intercept(func(call vfs.Call) error {
			if sizing := call.Op == vfs.OpList || call.Op == vfs.OpStat; !sizing || !inStats.Load() {
				calls.Add(1)
			}
			return nil
		})
		for range 100 {
			inStats.Store(true)
			db.Stats()
			inStats.Store(false)
			idle(time.Second)
		}
		require.Zero(t, calls.Load())
		idle(time.Hour)
		require.Positive(t, calls.Load(), "the space of the expired keys is returned")
	})
}

func TestCloseDoesNotWaitForACompactionOfLargeValues(t *testing.T) {
	for slowFiles, largeValueSize := range map[string]int{".values": 0, ".table": -1} {
		synctest.Test(t, func(t *testing.T) {
			fs := vfs.NewMem()
			db := open(t, siftdb.Options{FS: fs, MemtableSize: 32 << 20, LargeValueSize: largeValueSize, Compression: siftdb.NoCompression})
			data := value(0, 512<<10)
			for i := range 32 {
				require.NoError(t, db.Put(key(i), data))
			}
			require.NoError(t, db.Flush())
			for i := range 16 {
				require.NoError(t, db.Delete(key(2*i)))
			}
			require.NoError(t, db.Flush())

			// The values that are left take seconds to write again.
			writing := make(chan struct{}, 1)
			fs.Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, slowFiles) {
					select {
					case writing <- struct{}{}:
					default:
					}
					time.Sleep(150 * time.Millisecond)
				}
				return nil
			})
			select {
			case <-writing:
			case <-time.After(time.Minute):
				require.Fail(t, "no compaction has begun", slowFiles)
			}
			start := time.Now()
			require.NoError(t, db.Close())
			require.Less(t, time.Since(start), time.Second, "on the fake clock, with slow %s files", slowFiles)
			require.Len(t, scanKeys(t, open(t, siftdb.Options{FS: fs, ReadOnly: true}), siftdb.Range{}), 16)
		})
	}
}
