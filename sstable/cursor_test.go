package sstable

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/vfs"
)

func TestACursorSeeksWithinItsReadAheadAfterTheIndexIsReloadedInPartitions(t *testing.T) {
	const blocks, limit = 300, 16 << 20
	key := func(i int) []byte { return fmt.Appendf(nil, "key%05d", i) }
	config := Config{FS: vfs.NewMem(), Compression: NoCompression}
	w, err := Create("table", config)
	require.NoError(t, err)
	for i := range blocks {
		require.NoError(t, w.Add(Entry{Key: key(i), Value: make([]byte, 4<<10)}))
	}
	require.NoError(t, w.Close())

	for stop := 120; stop < 140; stop++ { // the first partition ends among these
		r, err := Open("table", config)
		require.NoError(t, err)
		r.sections.Owner.Account = memory.NewAccount(limit, 0)
		var c Cursor
		c.Open(r)
		c.SeekGE(key(102))
		for range stop - 102 {
			c.Next()
		}
		r.sections.Owner.DropAll()
		r.sections.Owner.Account = memory.NewAccount(limit/1000, 0)
		require.Equal(t, key(stop+1), c.SeekGE(key(stop+1)))
		c.Close()
		require.NoError(t, r.Close())
	}
}
