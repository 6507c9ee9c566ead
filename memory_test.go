package siftdb_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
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
