package scheduler

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

func TestTheDiskStaysTightUntilItIsKnownToHaveRoom(t *testing.T) {
	const needed = 1000
	mem := memtable.NewAfter(engine.Only, 0, 64<<10, entry.Size{}, nil)
	config := tree.Config{Folder: layout.Folder{FS: vfs.NewMem()}, Logger: slog.New(slog.DiscardHandler), MemtableBytes: needed}
	tr := tree.New(config, new(manifest.State), []*memtable.Table{mem})
	defer tr.Close()
	s := New(compaction.NewRunner(engine.Only, tr, needed))
	tight := func() bool { return s.planner() != s.Planner }

	require.False(t, tight())
	s.noteFullDisk(&compaction.Compaction{Move: true})
	require.NoError(t, s.compactWhile(context.Background(), func(*tree.Version) *compaction.Compaction { return nil }))
	require.True(t, tight(), "that no job is due says nothing of the disk")
	require.NoError(t, mem.Put([]byte("a"), make([]byte, needed/2)))
	require.True(t, tight())
	require.NoError(t, mem.Put([]byte("b"), make([]byte, needed/2)))
	require.False(t, tight(), "the store has grown by what the job needed")

	full := fullDisk{storeBytes: 5000, neededBytes: needed}
	require.False(t, full.hasRoom(4001))
	require.True(t, full.hasRoom(4000))
}
