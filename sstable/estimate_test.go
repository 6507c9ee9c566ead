package sstable

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/vfs"
)

func TestAScanFindsCountsThatDoNotMatchTheBlocks(t *testing.T) {
	for miscounted := range uint64(2) {
		disk := vfs.NewMem()
		w, err := NewWriter(engine.Only, disk, "table", WriterOptions{Compression: NoCompression})
		require.NoError(t, err)
		w.counts.tombstones = miscounted
		for i := range 100 {
			require.NoError(t, w.AddVersions(engine.Only, fmt.Appendf(nil, "%03d", i), []entry.Version{{Seq: 1, Value: make([]byte, 100)}}, false))
		}
		_, size, err := w.Finish(engine.Only, nil, 0, 0)
		require.NoError(t, err)
		file, err := layout.ReadFile(disk, "table")
		require.NoError(t, err)
		s, err := ScanFile(engine.Only, t.Context(), bytes.NewReader(file), "table", size, nil)
		require.NoError(t, err)
		require.Len(t, s.Damage, int(miscounted))
	}
}

func TestATableThatRecordsNoLivenessSpreadsItsExpiriesOverItsBlocks(t *testing.T) {
	for recorded, wantInFirstHalf := range map[bool]float64{true: 0, false: 250} {
		disk := vfs.NewMem()
		w, err := NewWriter(engine.Only, disk, "table", WriterOptions{Compression: NoCompression})
		require.NoError(t, err)
		w.standalone = !recorded
		for i := range int64(1000) {
			version := entry.Version{Seq: 1, Kind: entry.Expiring, Expiry: i + 1, Value: make([]byte, 100)}
			require.NoError(t, w.AddVersions(engine.Only, fmt.Appendf(nil, "%03d", i), []entry.Version{version}, false))
		}
		p, size, err := w.Finish(engine.Only, nil, 0, 0)
		require.NoError(t, err)
		file, err := layout.ReadFile(disk, "table")
		require.NoError(t, err)
		r := NewReader(engine.Only, bytes.NewReader(file), "table", size, &p, nil)
		for end, want := range map[string]float64{"": 500, "500": wantInFirstHalf} {
			s, err := r.Share(engine.Only, keys.Range{End: []byte(end)}, 500, nil)
			require.NoError(t, err)
			require.InDelta(t, want, s.Live, 15, "up to %q", end)
		}
	}
}
