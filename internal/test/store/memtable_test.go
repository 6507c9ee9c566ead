package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestAMemtableStartsSmallAlsoWhenItsLogIsReplayed(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem()}
	for i := range 2 {
		db := open(t, opts)
		require.NoError(t, db.Put(key(i), nil))
		require.Less(t, db.Stats().Memory.Memtables, uint64(2<<10))
		require.NoError(t, db.Close())
	}
}

func TestMemtableMemoryReturnsAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		db := open(t, siftdb.Options{MemtableSize: size, Durability: siftdb.Buffered})
		for i := range 2100 {
			require.NoError(t, db.Put(key(i), value(i, 1000)))
		}
		synctest.Wait()
		require.Less(t, db.Stats().Memory.Memtables, uint64(size/10))
		requireValue(t, db, string(key(2099)), string(value(2099, 1000)))
	})
}

func TestAFlushedMemtableReturnsItsMemoryWhileWritesGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		db := open(t, siftdb.Options{MemtableSize: size, Durability: siftdb.Buffered})
		require.NoError(t, errors.Join(db.Put(key(0), value(0, size*9/10)), db.Put(key(1), value(1, size/4))))
		synctest.Wait()
		require.Less(t, db.Stats().Memory.Memtables, uint64(size/2))
	})
}

func TestMemtableMemoryReturnsAfterAnOversizedBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 64 << 10
		db := open(t, siftdb.Options{MemtableSize: size})
		require.NoError(t, db.Put(key(0), value(0, 20*size)))
		idle(3 * time.Second)
		require.Less(t, db.Stats().Memory.Memtables, uint64(size/10))
	})
}
