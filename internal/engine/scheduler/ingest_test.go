package scheduler

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

// No file is touched between an ingestion's installation and its publication, so a test of the whole store cannot stop there.
func TestCompactionsKeepWhatAnIngestionHidesUntilItIsVisible(t *testing.T) {
	const memtableBytes, lastSeq = 1 << 10, 7
	config := tree.Config{Folder: layout.Folder{FS: vfs.NewMem(), Dir: "."}, Logger: slog.New(slog.DiscardHandler)}
	state := &manifest.State{Logs: []manifest.Log{{Number: 1}}}
	store := tree.New(config, state, []*memtable.Versioned{memtable.NewAfter(engine.Only, nil, lastSeq, memtableBytes)})
	store.Snapshots.Committed.Store(lastSeq)
	oldestReader := func() uint64 {
		readers := store.Snapshots.Readers()
		return readers.Oldest()
	}

	var whenInstalled uint64
	restart := &tree.Restart{
		Memtable:  memtable.NewAfter(engine.Only, nil, lastSeq+manifest.IngestionSeqs, memtableBytes),
		Log:       manifest.Log{Number: 2},
		Installed: func() { whenInstalled = oldestReader() },
	}
	s := New(merge.NewRunner(store, memtableBytes))
	require.NoError(t, s.FlushAll(t.Context(), tree.Edit{Logs: new(tree.LogEdit), Restart: restart}))
	require.EqualValues(t, lastSeq, whenInstalled)
	require.Equal(t, uint64(entry.MaxSeq), oldestReader())
}
