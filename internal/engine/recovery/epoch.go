package recovery

import (
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/reserve"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// NextHistory returns the history for a writer of what was loaded. KeepBytes is as in the store's options.
func (l *Loaded) NextHistory(folder layout.Folder, keepBytes int64) *history.History {
	h := l.History
	if h == nil {
		outdated, err := history.Load(folder)
		h = outdated.Restart()
		if errors.Is(err, base.ErrCorrupt) {
			l.HistoryDamage = err
		}
	}
	h = h.Continue(l.LastSeq())
	h.FirstLog = min(h.FirstLog, l.firstLog())
	if keepBytes != 0 {
		h.KeepBytes = max(keepBytes, 0)
	}
	return h
}

// firstLog returns the number of the oldest log that is not flushed, or a lower one than any later log gets.
func (l *Loaded) firstLog() uint64 {
	if len(l.State.Logs) == 0 {
		return l.State.NextNumber
	}
	return l.State.Logs[0].Number
}

// BeginWriting prepares the folder for the writer whose tree is t. It saves the history, a mark and
// the manifest, since after a crash the manifest may have come from the page cache alone. Then it removes the orphans.
func (l *Loaded) BeginWriting(t *tree.Tree, space *reserve.Reserve) error {
	// A change of key may have stopped before its manifest was durable, and the history must not get the new key first.
	if slices.Contains(l.Orphans, layout.NextHistory) {
		if err := t.Folder.Sync(); err != nil {
			return err
		}
	}
	if err := l.removeUnfinished(t); err != nil {
		return err
	}
	// The last writer's mark may name a log that a power cut has taken out of the manifest. Another log can get its number.
	var marked manifest.Log
	if slices.ContainsFunc(l.State.Logs, func(log manifest.Log) bool { return log.Number == l.Mark.Log.Number }) {
		marked = l.Mark.Log
	}
	err := space.Retry(func() error {
		err := t.SaveHistory(t.History)
		if err == nil && l.History == nil { // a manifest must never vouch for an outdated history
			err = t.Folder.Sync()
		}
		if err == nil {
			err = mark.Create(t.Folder, mark.Mark{Epoch: t.Epoch(), Log: marked, Clock: t.Snapshots.Clock.Readings()})
		}
		if err != nil {
			return err
		}
		t.TreeBytesWritten.Add(mark.FileBytes)
		return t.Apply(tree.Edit{})
	})
	if err == nil {
		err = t.SyncManifest()
	}
	if err == nil && !l.Clean && t.History.KeepBytes > 0 { // watchers will read the log after it has been flushed
		err = t.Current().SyncLoaded()
	}
	if err != nil {
		return err
	}
	return l.removeOrphans(t)
}

// removeUnfinished removes the files that were begun after the manifest, which no earlier one can list either.
// The job that wrote them may have borrowed the reserve, and then there is no other room for a new manifest.
func (l *Loaded) removeUnfinished(t *tree.Tree) error {
	var older []string
	for _, name := range l.Orphans {
		if _, number, _ := layout.Parse(name); number < l.State.NextNumber {
			older = append(older, name)
		} else if err := t.Folder.FS.Remove(t.Folder.Path(name)); err != nil {
			return err
		}
	}
	l.Orphans = older
	return nil
}

// removeOrphans removes the files that the manifest does not list, except the flushed logs that are kept or held for watchers.
func (l *Loaded) removeOrphans(t *tree.Tree) error {
	var flushed []uint64
	for _, name := range l.Orphans {
		if kind, number, _ := layout.Parse(name); kind == layout.Log && t.History.FirstLog <= number && number < l.firstLog() {
			flushed = append(flushed, number)
		} else if err := t.Folder.FS.Remove(t.Folder.Path(name)); err != nil {
			return err
		}
	}
	slices.Sort(flushed)
	for _, number := range flushed {
		t.FlushedLogs.Add(number)
	}
	return nil
}
