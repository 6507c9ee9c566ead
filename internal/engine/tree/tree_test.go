package tree

import (
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/vfs"
)

func tableOf(start, end string) *Table {
	bounds := keys.Range{Start: []byte(start), End: []byte(end)}
	return &Table{Table: &manifest.Table{Properties: tablefile.Properties{Bounds: bounds}}}
}

// newTree returns an empty tree, and a table whose file is in its folder.
func newTree(t *testing.T, disk vfs.FS) (*Tree, *Table) {
	config := Config{Folder: layout.Folder{FS: disk, Dir: "."}, Logger: slog.New(slog.DiscardHandler)}
	tr, table := New(config, &manifest.State{NextNumber: 1}, nil), tableOf("a", "b")
	table.Number = tr.NewNumber()
	file, err := disk.Create(tr.Folder.Numbered(layout.Table, table.Number))
	require.NoError(t, err)
	require.NoError(t, file.Close())
	return tr, table
}

func exists(tr *Tree, table *Table) bool {
	_, err := tr.Folder.FS.Stat(tr.Folder.Numbered(layout.Table, table.Number))
	return err == nil
}

func TestADroppedTableGoesWithTheLastPinOfAVersionThatHoldsIt(t *testing.T) {
	tr, table := newTree(t, vfs.NewMem())
	require.NoError(t, tr.Apply(Edit{Written: []*Table{table}}))
	pinned, err := tr.Pin()
	require.NoError(t, err)
	require.NoError(t, tr.Apply(Edit{Removed: []*Table{table}}))
	require.Empty(t, tr.Current().Runs)
	require.Same(t, table, pinned.Runs[0].Find([]byte("a")))
	require.True(t, exists(tr, table))
	pinned.Unpin()
	require.False(t, exists(tr, table))
	require.False(t, pinned.TryPin())
}

func TestAnEditWithoutAManifestChangesNothingAndRemovesItsFiles(t *testing.T) {
	disk := vfs.NewMem()
	tr, table := newTree(t, disk)
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpCreate {
			return syscall.ENOSPC
		}
		return nil
	})
	require.ErrorIs(t, tr.Apply(Edit{Written: []*Table{table}}), syscall.ENOSPC)
	require.Empty(t, tr.Current().Runs)
	require.False(t, exists(tr, table))
	require.NoError(t, tr.Err())
}

func TestLevel0StartsANewRunAtEachTableThatOverlapsTheLast(t *testing.T) {
	newest, beside, older, oldest := tableOf("m", "p"), tableOf("a", "m"), tableOf("c", "d"), tableOf("x", "")
	require.Equal(t, [][]*Table{{beside, newest}, {older, oldest}}, Level0Runs([]*Table{newest, beside, older, oldest}))
}

func TestARunFindsItsTablesWithoutCopyingLongBounds(t *testing.T) {
	for _, length := range []int{0, 60_000} {
		key := func(start string) string { return start + strings.Repeat("x", length) }
		tables := []*Table{tableOf(key("b"), key("d")), tableOf(key("d"), key("f")), tableOf(key("h"), "")}
		run := newRun(1, tables)
		require.Less(t, run.bounds.Bytes(), 1000)
		for start, want := range map[string]*Table{"a": nil, "b": tables[0], "c": tables[0], "d": tables[1], "f": nil, "h": tables[2], "z": tables[2]} {
			require.True(t, want == run.Find([]byte(key(start))), start)
		}
		require.Len(t, run.Overlapping(keys.Range{Start: []byte(key("d")), End: []byte(key("h"))}), 1)
	}
}
