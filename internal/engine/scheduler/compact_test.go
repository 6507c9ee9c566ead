package scheduler_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func useProcessors(t *testing.T, count int) {
	before := runtime.GOMAXPROCS(count)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func key(i int) []byte { return fmt.Appendf(nil, "%06d", i) }

// A crowd counts the tables that are being written. It holds up the first of them until enough have begun.
type crowd struct {
	mu            sync.Mutex
	writing, peak int
	enough        int
	gathered      chan struct{}
}

func (c *crowd) intercept(call vfs.Call) error {
	if !strings.HasSuffix(call.Path, ".table") {
		return nil
	}
	c.mu.Lock()
	switch call.Op {
	case vfs.OpCreate:
		c.writing++
		if c.writing > c.peak && c.writing == c.enough {
			close(c.gathered)
		}
		c.peak = max(c.peak, c.writing)
	case vfs.OpSync:
		c.writing--
	}
	c.mu.Unlock()
	if call.Op == vfs.OpCreate {
		select {
		case <-c.gathered:
		case <-time.After(time.Minute):
			return fmt.Errorf("fewer than %d jobs run at once", c.enough)
		}
	}
	return nil
}

// withPinnedGarbage returns a store in which each of many tables has garbage once the snapshot has closed.
func withPinnedGarbage(t *testing.T, disk vfs.FS) (db *siftdb.DB, snapshot *siftdb.Snapshot) {
	db, err := siftdb.Open("store", &siftdb.Options{FS: disk, MemtableSize: 16 << 10, Compression: siftdb.NoCompression})
	require.NoError(t, err)
	for round := range 2 {
		for i := range 1000 {
			require.NoError(t, db.Put(key(i), make([]byte, 100+round)))
		}
		if round == 0 {
			snapshot = db.Snapshot()
		}
	}
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	require.NoError(t, db.Settle(t.Context()))
	require.Greater(t, db.Stats().Levels[0].Tables, 16)
	return db, snapshot
}

func TestOtherCompactionsGoOnBesideALongOne(t *testing.T) {
	useProcessors(t, 4)
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db, snapshot := withPinnedGarbage(t, disk)
		var begun, begunMeanwhile atomic.Int64
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") && begun.Add(1) == 1 {
				time.Sleep(time.Millisecond)
				begunMeanwhile.Store(begun.Load())
			}
			return nil
		})
		require.NoError(t, snapshot.Close())
		require.NoError(t, db.Settle(t.Context()))
		require.NoError(t, db.Close())
		require.Greater(t, begunMeanwhile.Load(), int64(16))
	})
}

func TestAFlushStartsACompactionBesideALongOne(t *testing.T) {
	useProcessors(t, 4)
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db, snapshot := withPinnedGarbage(t, disk)
		defer db.Close()
		release := make(chan struct{})
		defer close(release)
		var held atomic.Bool
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") && !held.Swap(true) {
				<-release
			}
			return nil
		})
		require.NoError(t, snapshot.Close())
		time.Sleep(time.Minute)
		require.True(t, held.Load())
		before := db.Stats().Compactions
		for range 8 {
			require.NoError(t, errors.Join(db.Put(key(500_000), nil), db.Flush()))
			synctest.Wait()
		}
		require.Greater(t, db.Stats().Compactions, before)
	})
}

func TestCompactionsRunTogetherOnHalfOfTheProcessorsAndNoMoreThanEight(t *testing.T) {
	for processors, jobs := range map[int]int{2: 1, 6: 3, 32: 8} {
		useProcessors(t, processors)
		disk := vfs.NewMem()
		db, snapshot := withPinnedGarbage(t, disk)
		before := db.Stats().Levels[0]
		c := &crowd{enough: jobs, gathered: make(chan struct{})}
		disk.Intercept(c.intercept)
		require.NoError(t, snapshot.Close())
		require.NoError(t, db.Settle(t.Context()))
		require.Less(t, db.Stats().Levels[0].Bytes, before.Bytes*6/10)
		require.NoError(t, db.Close())
		require.Equal(t, jobs, c.peak)
	}
}

func TestFlushesThatFollowEachOtherDoNotStarveACompaction(t *testing.T) {
	useProcessors(t, 2)
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, Durability: siftdb.Buffered, Compression: siftdb.NoCompression})
		harness.Load(t, db, harness.Ascending(20_000), 80) // a merge of them looks for a flush some dozens of times
		require.NoError(t, errors.Join(db.Put(harness.Key(0), nil), db.Flush()))
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.HasSuffix(call.Path, ".table") {
				time.Sleep(time.Second)
			} else if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".table") {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		var flushes int
		var compacted atomic.Bool
		compact := harness.Start(func() error {
			defer compacted.Store(true)
			return db.Compact(t.Context(), siftdb.Range{End: []byte("l")})
		})
		for ; !compacted.Load(); flushes++ {
			require.NoError(t, errors.Join(db.Put([]byte("z"), nil), db.Flush()))
		}
		require.NoError(t, compact())
		require.Less(t, flushes, 10)
	})
}

func TestEightCompactionsAtOnceKeepEveryWrite(t *testing.T) {
	useProcessors(t, 16)
	db, err := siftdb.Open("store", &siftdb.Options{FS: vfs.NewMem(), MemtableSize: 4 << 10, LargeValueSize: 400, Durability: siftdb.Written})
	require.NoError(t, err)
	defer db.Close()
	const keys = 5000
	r, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for step := range testsize.Pick(6000, 20_000) {
		switch i, n := r.IntN(keys), r.IntN(1000); {
		case n == 0:
			require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(i), End: key(i + 200)}))
			for j := range 200 {
				delete(want, string(key(i+j)))
			}
		case n < 200:
			require.NoError(t, db.Delete(key(i)))
			delete(want, string(key(i)))
		default:
			want[string(key(i))] = fmt.Sprintf("%0*d", 20+r.IntN(400), step)
			require.NoError(t, db.Put(key(i), []byte(want[string(key(i))])))
		}
	}
	require.NoError(t, db.Settle(t.Context()))
	got := map[string]string{}
	require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error { got[string(key)] = string(value); return nil }))
	require.Equal(t, want, got)
	require.NoError(t, db.Verify(t.Context()))
}

func TestACompactionPausesForAFlushOnlyIfTheTwoWouldTakeEveryProcessor(t *testing.T) {
	for processors, pauses := range map[int]bool{2: true, 3: false} {
		useProcessors(t, processors)
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db, snapshot := withPinnedGarbage(t, disk)
			require.NoError(t, db.Put(key(500_000), nil))
			release := make(chan struct{})
			var held atomic.Bool
			disk.Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") && !held.Swap(true) {
					<-release
				}
				return nil
			})
			flushed := harness.Start(db.Flush)
			synctest.Wait()
			before := db.Stats().Compactions
			require.NoError(t, snapshot.Close())
			time.Sleep(time.Minute)
			require.Equal(t, pauses, db.Stats().Compactions == before)

			close(release)
			require.NoError(t, flushed())
			time.Sleep(time.Minute)
			require.Greater(t, db.Stats().Compactions, before+16)
			require.NoError(t, db.Close())
		})
	}
}
