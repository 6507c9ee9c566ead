package overlay

import (
	"bytes"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestALongValueIsReadOnlyIntoTheCallersMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := siftdb.Open("store", &siftdb.Options{FS: vfs.NewMem()})
		require.NoError(t, err)
		defer db.Close()
		for _, size := range []int{0, 1, 2000, shortValueBytes, shortValueBytes + 1, 1 << 20} {
			key, want := fmt.Append(nil, size), bytes.Repeat([]byte("v"), size)
			require.NoError(t, db.Put(key, want))
			for _, place := range []string{"memtable", "table"} {
				var o Overlay
				o.Open(db.Snapshot())
				value, length, found, err := o.GetShort(key)
				require.NoError(t, err)
				require.True(t, found)
				require.Equal(t, size, length)
				if size > shortValueBytes {
					assert.Nil(t, value)
					synctest.Wait() // what background work allocates would count too
					assert.Less(t, testing.AllocsPerRun(10, func() { _, _, _, _ = o.GetShort(key) }), 1.0, place)
					value, err = o.AppendStored(nil, key)
					require.NoError(t, err)
				}
				assert.True(t, bytes.Equal(want, value), "%d bytes in the %s", size, place)
				o.Close()
				require.NoError(t, db.Flush())
			}
		}
	})
}
