package tree

import (
	"cmp"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// SaveHistory replaces the history's file. The new one is durable once the folder has been synced.
func (t *Tree) SaveHistory(h *history.History) error {
	return t.saveHistory(h, layout.History, t.Folder.Keys.Current(), t.Folder.Keys.FirstLog())
}

// saveHistory writes h with a key, which the logs have from firstLog on.
func (t *Tree) saveHistory(h *history.History, name string, key *crypt.Key, firstLog uint64) error {
	stored := *h
	stored.FirstLog = max(h.FirstLog, firstLog) // no other process can read a log that has an earlier key
	encoded := key.Seal(stored.Encode())
	t.HistoryBytes.Store(uint64(len(encoded)))
	t.TreeBytesWritten.Add(uint64(len(encoded)))
	return manifest.Replace(t.Folder, name, encoded)
}

// saveHistoryWithBothKeys makes the history durably readable, whether or not the manifest then gets the new key.
// It saves the present one first, since an earlier change that failed may have left that only under the second name.
func (t *Tree) saveHistoryWithBothKeys(r *Restart) error {
	h := t.history.Load()
	if err := cmp.Or(t.SaveHistory(h), manifest.Sync(t.Folder)); err != nil {
		return err
	}
	return cmp.Or(t.saveHistory(h, layout.NextHistory, r.Key, r.Log.Number), manifest.Sync(t.Folder))
}

// Epoch returns the ID of the writer's present epoch.
func (t *Tree) Epoch() uint64 {
	epochs := t.history.Load().Epochs
	return epochs[len(epochs)-1].ID
}

// PositionOf returns the position of the write seq of this process's writer.
func (t *Tree) PositionOf(seq uint64) history.Position { return t.history.Load().At(seq) }

// StartEpoch durably gives the writes that follow positions that no reader has seen yet.
// No write may be ordered meanwhile.
func (t *Tree) StartEpoch() error {
	h := t.history.Load().Continue(t.Current().lastWritten())
	err := t.SaveHistory(h)
	if err == nil {
		err = manifest.Sync(t.Folder)
	}
	if err == nil {
		t.history.Store(h)
	}
	return t.RecordFailure(err)
}
