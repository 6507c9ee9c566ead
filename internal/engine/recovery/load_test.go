package recovery

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
	"github.com/siftdb/siftdb/wal"
)

// writeLog writes a log that puts each key, counting on from baseSeq. It returns
// the log as a manifest would record it after each of the keys.
func writeLog(t *testing.T, folder layout.Folder, number, baseSeq uint64, keys ...string) (after []manifest.Log) {
	w, err := wal.Create(folder.Numbered(layout.Log, number), wal.Config{FS: folder.FS, Number: number})
	require.NoError(t, err)
	require.NoError(t, w.Append(binary.LittleEndian.AppendUint64(nil, baseSeq)))
	for _, key := range keys {
		var b entry.Batch
		require.NoError(t, b.Add(&entry.Write{Key: []byte(key)}))
		require.NoError(t, errors.Join(w.Append(b.Data), w.Sync()))
		after = append(after, manifest.Log{Number: number, Synced: w.Size()})
	}
	require.NoError(t, w.Close())
	return after
}

func saveAndLoad(t *testing.T, folder layout.Folder, state manifest.State) (*Loaded, error) {
	state.Settings, state.NextNumber = manifest.Defaults, 10
	_, err := manifest.Save(folder, &state, nil)
	require.NoError(t, err)
	return Load(folder, LogOptions{})
}

func TestALogMustContinueTheSequenceNumbersBeforeIt(t *testing.T) {
	for _, c := range []struct {
		first, second uint64
		want          error
	}{{5, 7, nil}, {4, 7, base.ErrCorrupt}, {6, 7, base.ErrCorrupt}, {5, 6, base.ErrCorrupt}, {5, 8, base.ErrCorrupt}} {
		folder := layout.Folder{FS: vfs.NewMem(), Dir: "."}
		logs := []manifest.Log{writeLog(t, folder, 1, c.first, "a", "b")[1], writeLog(t, folder, 2, c.second, "c")[0]}
		_, err := saveAndLoad(t, folder, manifest.State{FlushedSeq: 5, Logs: logs})
		assert.ErrorIs(t, err, c.want, "logs after %d and %d", c.first, c.second)
	}
}

func TestOnlyTheLastLogIsReadPastItsRecordedLength(t *testing.T) {
	folder := layout.Folder{FS: vfs.NewMem(), Dir: "."}
	logs := []manifest.Log{writeLog(t, folder, 1, 0, "a", "ignored")[0], writeLog(t, folder, 2, 1, "b", "recovered")[0]}
	loaded, err := saveAndLoad(t, folder, manifest.State{Logs: logs})
	require.NoError(t, err)
	assert.Equal(t, 1, loaded.Memtables[0].Writes())
	assert.Equal(t, 2, loaded.Memtables[1].Writes())
}
