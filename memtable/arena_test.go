package memtable

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// Addresses have 32 bits, so they would wrap in a table of 1 GiB if its chunks were four times its writes.
func TestAddressesStayUnderTwiceTheWritesWhenSharedBatchesComeBetween(t *testing.T) {
	var shared, copied entry.Batch
	require.NoError(t, shared.Add(&entry.Write{Key: []byte("a"), Value: make([]byte, entry.SharedBatchBytes)}))
	require.NoError(t, copied.Add(&entry.Write{Key: []byte("b"), Value: make([]byte, entry.SharedBatchBytes/2)}))
	table, _ := counted(t, 1<<30)
	for range 4 {
		table.Apply(shared)
		table.Apply(copied)
	}
	require.Less(t, len(*table.arena.starts.Load())*chunkBytes, 2*table.Size())
}
