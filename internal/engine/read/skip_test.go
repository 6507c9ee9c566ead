package read

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

func TestADeadRangeHidesOldValuesInATableThatIsTooNewToSkip(t *testing.T) {
	folder, state := layout.Folder{FS: vfs.NewMem()}, &manifest.State{FlushedSeq: 2}
	for level, version := range map[int]entry.Version{5: {Seq: 2, Kind: entry.Tombstone}, 6: {Seq: 1}} {
		w, err := sstable.NewBuilder(engine.Only, folder.FS, folder.Numbered(layout.Table, uint64(level)), tablefile.WriterOptions{Compression: page.Snappy})
		require.NoError(t, err)
		for key := byte('a'); key < 'z'; key++ {
			require.NoError(t, w.AddVersions([]byte{key}, []entry.Version{version}, false))
		}
		if level == 6 {
			require.NoError(t, w.AddVersions([]byte("z"), []entry.Version{{Seq: 3}}, false))
		}
		table := &manifest.Table{Number: uint64(level)}
		written, err := w.Finish(nil, 0, 0)
		require.NoError(t, err)
		table.Properties, table.Size = written.Properties, written.Size
		state.Tables[level] = []*manifest.Table{table}
	}
	tr := tree.New(tree.Config{Folder: folder, MaxOpenFiles: 2, Cache: cache.New(0), Logger: slog.New(slog.DiscardHandler)}, state, nil)
	defer tr.Close()
	for _, want := range []string{"", "z"} {
		s, err := NewScan(tr, keys.Range{}, &State{})
		require.NoError(t, err)
		s.Seek(nil, nil, true)
		require.NoError(t, s.Err)
		require.Equal(t, want, string(s.Key))
		s.Close()
		tr.Snapshots.Committed.Add(1)
	}
}
