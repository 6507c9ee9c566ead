package store

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

func TestStoresWorkInsideAndOutsideFakeTime(t *testing.T) {
	writeConcurrently := func(t *testing.T) {
		for _, durability := range []siftdb.Durability{siftdb.Synced, siftdb.Written} {
			db := open(t, siftdb.Options{Durability: durability, MemtableSize: 64 << 10, Compression: siftdb.Zstd})
			var writers sync.WaitGroup
			for w := range 4 {
				writers.Go(func() {
					for i := range 300 { // enough to cause a write stall
						assert.NoError(t, db.Put(key(4*i+w), value(i, 4<<10)))
					}
				})
			}
			writers.Wait()
			require.Len(t, scanKeys(t, db, siftdb.Range{}), 1200)
		}
	}
	synctest.Test(t, writeConcurrently)
	writeConcurrently(t)
}

func TestCloseLetsAScanAndAnUpdateFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		load(t, db, ascending(3), 1)
		var calls sync.WaitGroup
		calls.Go(func() {
			assert.NoError(t, db.Scan(siftdb.Range{}, func(_, _ []byte) error { time.Sleep(time.Second); return nil }))
		})
		calls.Go(func() {
			assert.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error { time.Sleep(time.Second); return tx.DeleteAll() }))
		})
		synctest.Wait()
		it, start := db.NewIterator(siftdb.Range{}), time.Now()
		require.NoError(t, db.Close())
		require.Equal(t, 3*time.Second, time.Since(start))
		require.ErrorIs(t, it.Err(), siftdb.ErrClosed)
		calls.Wait()
	})
}

func TestCloseLetsTheScanOfATransactionFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		load(t, db, ascending(3), 1)
		tx := db.Begin()
		defer tx.Discard()
		scanned := harness.Start(func() error {
			return tx.Scan(siftdb.Range{}, func(_, _ []byte) error { time.Sleep(time.Second); return nil })
		})
		synctest.Wait()
		require.NoError(t, db.Close())
		require.NoError(t, scanned())
	})
}
