package reserve

import (
	"log/slog"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/vfs"
)

// newReserve returns the empty reserve of a store whose tables have these sizes.
func newReserve(disk vfs.FS, tableBytes ...uint64) *Reserve {
	var state manifest.State
	for i, size := range tableBytes {
		p := tablefile.Properties{Bounds: keys.Single([]byte{byte(i)})}
		state.Tables[tree.LastLevel] = append(state.Tables[tree.LastLevel], &manifest.Table{Number: uint64(i), Size: size, Properties: p})
	}
	config := tree.Config{Folder: layout.Folder{FS: disk, Dir: "."}, Logger: slog.New(slog.DiscardHandler), MemtableBytes: 1 << 20}
	return New(tree.New(config, &state, nil), 0)
}

func fileBytes(t *testing.T, r *Reserve) uint64 {
	info, err := r.tree.Folder.FS.Stat(r.path())
	if layout.IsMissing(err) {
		return 0
	}
	require.NoError(t, err)
	return uint64(info.Size())
}

func TestTheWorkingRoomHoldsTheLargestTableUpToAnEighthOfTheStore(t *testing.T) {
	require.Zero(t, newReserve(vfs.NewMem(), 100<<10).Need(0).Total)
	for largest, room := range map[uint64]uint64{2 << 20: 2 << 20, 18 << 20: 4 << 20} {
		const other = 2 << 20
		need := newReserve(vfs.NewMem(), largest, other, other, other, other, other, other, other).Need(0)
		require.Equal(t, room+smallFilesBytes, need.Work)
		require.Greater(t, need.Total, need.Work+need.Step)
	}
}

func TestWorkThatFindsTheDiskFullGetsTheReserveWhichThenComesBack(t *testing.T) {
	r := newReserve(vfs.NewMem(), 1<<20)
	r.Trim()
	held := fileBytes(t, r)
	require.GreaterOrEqual(t, held, r.Need(0).Total)
	require.NoError(t, r.Retry(func() error {
		if fileBytes(t, r) > 0 {
			return syscall.ENOSPC
		}
		return nil
	}))
	require.Equal(t, held, fileBytes(t, r))
}

func TestSpendingStopsAtTheFloor(t *testing.T) {
	r := newReserve(vfs.NewMem())
	require.NoError(t, r.Hold(100<<10))
	require.True(t, r.Spend(1<<20, 40<<10))
	require.False(t, r.Spend(1, 40<<10))
	require.EqualValues(t, 40<<10, fileBytes(t, r))
}
