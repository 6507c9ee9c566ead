package merge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

// A checkpoint writes the active memtable while later writes are added to it.
func TestWriteMemtablesLeavesOutEveryKindOfLaterWrite(t *testing.T) {
	var batch entry.Batch
	for _, w := range []entry.Write{{Key: []byte("a")}, {Key: []byte("b")}, {Kind: entry.Tombstone, Key: []byte("a")}, {Kind: entry.RangeTombstone}} {
		require.NoError(t, batch.Add(&w))
	}
	mem := memtable.NewAfter(engine.Only, nil, 0, 1<<10)
	mem.Apply(batch)
	config := tree.Config{Folder: layout.Folder{FS: vfs.NewMem()}, Settings: manifest.Settings{Compression: page.NoCompression, BitsPerKey: 10}}
	store := tree.New(config, &manifest.State{}, []*memtable.Versioned{mem})

	var state manifest.State
	err := NewRunner(store, 1<<10).WriteMemtables(t.Context(), store.Current(), 1, config.Folder, &state)
	tables := state.Tables[0]
	require.NoError(t, err)
	require.Len(t, tables, 1)
	assert.EqualValues(t, 1, tables[0].Keys)
	assert.EqualValues(t, 1, tables[0].MaxSeq)
	assert.Zero(t, tables[0].Tombstones+tables[0].RangeTombstones)
}
