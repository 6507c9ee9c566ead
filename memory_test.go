package siftdb_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestOpenNamesTheLeastMemoryLimitThatWouldDo(t *testing.T) {
	for _, c := range []struct {
		options siftdb.Options
		least   int64 // in mebibytes
	}{
		{siftdb.Options{}, 16},
		{siftdb.Options{CacheSize: -1}, 16},
		{siftdb.Options{MemtableSize: 16 << 20}, 100},
		{siftdb.Options{CacheSize: 66 << 20}, 112},
		{siftdb.Options{CacheSize: 66 << 20, Cache: siftdb.NewCache(1 << 30)}, 16},
	} {
		o := c.options
		o.FS = vfs.NewMem()
		for _, o.MemoryLimit = range []int64{-1, 1, c.least<<20 - 1<<20} {
			_, err := siftdb.Open("store", &o)
			require.ErrorContains(t, err, fmt.Sprintf("at least %d MiB", c.least))
		}
		o.MemoryLimit = c.least << 20
		db, err := siftdb.Open("store", &o)
		require.NoError(t, err)
		require.EqualValues(t, o.MemoryLimit, db.Stats().Memory.Limit)
		require.NoError(t, db.Close())
	}
}

func TestUnderALimitTheStoreCopiesOneLargeWriteAtATime(t *testing.T) {
	const writers, size = 4, 2 << 20
	large := harness.Value(1, size)
	// An encrypted log seals a record into a second copy.
	for copies, key := range map[uint64][]byte{1: nil, 2: harness.EncryptionKey(1)} {
		var db *siftdb.DB
		var flushed sync.Map // has the path of each value file
		logged := 0
		disk := &harness.SpyFS{FS: vfs.NewMem(), Wrote: func(w harness.Write) {
			if strings.HasSuffix(w.Path, ".values") {
				flushed.Store(w.Path, true)
			} else if len(w.Data) >= size {
				files := 0
				for range flushed.Range {
					files++
				}
				assert.GreaterOrEqual(t, files, logged, "the writes before it have been flushed")
				logged++
				assert.Equal(t, copies, db.MemoryStats().Work/size)
			}
		}}
		db = harness.Open(t, siftdb.Options{FS: disk, MemoryLimit: 16 << 20, EncryptionKey: key})
		var all sync.WaitGroup
		for i := range writers {
			all.Go(func() { assert.NoError(t, db.Put(harness.Key(i), large)) })
		}
		all.Wait()
		require.Equal(t, writers, logged)
		for i := range writers {
			harness.RequireValue(t, db, string(harness.Key(i)), string(large))
		}
	}
}

func TestUnderALimitReadersOfLargeValuesTakeTurnsAtTheirBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers, size = 16, 3 << 20
		disk := vfs.NewMem()
		db := harness.Open(t, siftdb.Options{FS: disk, MemoryLimit: 16 << 20})
		value := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value[:size/2]) // so that it compresses by half
		require.NoError(t, errors.Join(db.Put(harness.Key(0), value), db.Flush()))
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".values") {
				time.Sleep(time.Millisecond)
				assert.InDelta(t, size/2, db.MemoryStats().Work, size/8)
			}
			return nil
		})
		var all sync.WaitGroup
		for range readers {
			all.Go(func() { harness.RequireValue(t, db, string(harness.Key(0)), string(value)) })
		}
		all.Wait()
		require.Zero(t, db.MemoryStats().Work)
	})
}

func TestUnderALimitAnEmptyRangeWithLongBoundsDeletesNothing(t *testing.T) {
	db, bound := harness.Open(t, siftdb.Options{MemoryLimit: 16 << 20}), harness.Value(1, 40<<10)
	require.NoError(t, db.DeleteRange(siftdb.Range{Start: bound, End: bound}))
}

// Without a limit, a memtable keeps the bytes of so large a batch.
func TestUnderALimitTheMemtableCopiesTheLargestWritesToo(t *testing.T) {
	db, large := harness.Open(t, siftdb.Options{MemoryLimit: 512 << 20}), harness.Value(1, 16<<20)
	require.NoError(t, db.Put(harness.Key(0), large))
	harness.RequireValue(t, db, string(harness.Key(0)), string(large))
}

func TestAFollowerSetsRoomAsideForMemtablesEvenIfItIsAlsoReadOnly(t *testing.T) {
	opts := siftdb.Options{FS: vfs.NewMem(), MemoryLimit: 64 << 20}
	writer := harness.Open(t, opts)
	opts.Follow, opts.ReadOnly = true, true
	require.Equal(t, writer.FilterRoom(), harness.Open(t, opts).FilterRoom())
}
