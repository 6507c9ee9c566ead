package tree

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// An Edit is one change to the tree. The zero Edit only rewrites the manifest.
type Edit struct {
	Logs *LogEdit // may be nil
	// Flushed drops the oldest memtable and its log.
	Flushed bool
	// Restart, unless nil, takes their place. They must be the only ones.
	Restart *Restart

	Removed []*Table // tables that leave their levels
	Moved   []*Table // tables of Removed that join Level unchanged
	Written []*Table // new tables, already synced and without a Reader yet, that join Level
	Level   int
	// ValueFiles are new, already synced, and referred to by Written. A value
	// file leaves the tree when the last table that refers to it does.
	ValueFiles []manifest.ValueFile
	// Losses is the damage that was met in Removed.
	Losses []*damage.Loss
	// ObsoleteLosses are recorded losses that no reader can meet any more.
	ObsoleteLosses map[*damage.Loss]bool
}

// Apply makes the edit durable, and then visible to readers. If it fails, it
// removes the edit's new files, unless the manifest on disk may name them. If it succeeds,
// the files that the edit drops are gone by the time that it returns, unless a pinned version holds them.
// In the rare case that this is the version before a simultaneous flush, a lookup may be left to remove them.
//
// The edit also succeeds if only the last sync of the folder could not be started.
// Files that it makes obsolete are then kept until SyncManifest succeeds.
func (t *Tree) Apply(e Edit) error {
	old, err := t.install(&e)
	switch {
	case err == nil:
		if e.Restart != nil {
			e.Restart.Installed()
		}
		if e.Flushed {
			t.FlushedLogs.Add(old.Logs[0].Number)
		}
		if e.Logs != nil && old.NextLog != 0 {
			t.Remove(layout.Log, old.NextLog)
		}
		t.Changed.Notify()
		t.retireVersion(old, len(e.Removed) > 0)
	case !errors.Is(err, base.ErrFailed):
		for _, written := range e.Written {
			t.Remove(layout.Table, written.Number)
		}
		for _, written := range e.ValueFiles {
			t.Remove(layout.Values, written.Number)
		}
	}
	return err
}

// retireVersion ends the tree's pin of a replaced version, once the lookups that may read it have left. In a busy process
// that takes a round of the scheduler, so it waits only if files are to be removed, which is too slow for a lookup to do.
func (t *Tree) retireVersion(old *Version, dropsFiles bool) {
	if dropsFiles {
		t.Lookups.Wait()
		old.Unpin()
	} else {
		t.Lookups.Defer(old.Unpin)
	}
}

func (t *Tree) install(e *Edit) (old *Version, err error) {
	e.loadReferences()
	if len(e.Written) > 0 || e.Restart != nil || e.Logs != nil && e.Logs.Next != 0 {
		if err := t.Folder.Sync(); err != nil {
			return nil, t.RecordFailure(err)
		}
	}
	t.editMu.Lock()
	defer t.editMu.Unlock()
	if err := t.Err(); err != nil {
		return nil, err
	}
	if err := t.checkOwner(); err != nil {
		return nil, t.RecordFailure(err)
	}
	old = t.Current()
	next := t.edited(old, e)
	next.Losses = damage.Edit(old.Losses, e.ObsoleteLosses, e.Losses)
	if err := t.editValueFiles(old, next, e); err != nil {
		return nil, err
	}
	to, rekeys := t.Folder, e.Restart != nil && e.Restart.Key != nil
	if rekeys {
		if err := t.saveHistoryWithBothKeys(e.Restart); err != nil {
			return nil, t.RecordFailure(err)
		}
		to = to.WithKey(e.Restart.Key)
	}
	size, err := manifest.Save(to, next.State(), t.Memory)
	if err != nil && !errors.Is(err, manifest.ErrUnsynced) {
		return nil, t.RecordFailure(err)
	}
	if rekeys {
		t.Folder.Keys.Change(e.Restart.Key, e.Restart.Log.Number)
	}
	file, _ := folder.Identify(t.Folder.FS, t.Folder.Path(layout.Manifest))
	t.manifestFile.Store(&file)
	t.unsynced.Store(err != nil)
	t.ManifestBytes.Store(size)
	t.TreeBytesWritten.Add(size)
	t.chooseFilters(next)
	t.swapMu.Lock()
	defer t.swapMu.Unlock()
	old = t.Current() // a rotation may have come meanwhile, which the saved manifest allows for
	next.editLogs(old, e)
	next.init()
	t.current.Store(next)
	return old, nil
}

// SyncManifest makes the last edit durable, if Apply could not. No write may be
// acknowledged until it succeeds, since a crash could forget the log that holds it.
func (t *Tree) SyncManifest() error {
	if !t.unsynced.Load() {
		return nil
	}
	return t.syncManifest()
}

// syncManifest is a function of its own so that SyncManifest, which every commit calls, is inlined.
func (t *Tree) syncManifest() error {
	t.editMu.Lock()
	defer t.editMu.Unlock()
	if err := t.Err(); err != nil {
		return err
	}
	err := t.RecordFailure(manifest.Sync(t.Folder))
	t.unsynced.Store(err != nil)
	return err
}

func (t *Tree) edited(old *Version, e *Edit) *Version {
	v := &Version{Tree: t, history: old.history}
	v.editLogs(old, e)

	removed := make(map[*Table]bool, len(e.Removed))
	for _, gone := range e.Removed {
		removed[gone] = true
	}
	for level, tables := range old.Levels {
		v.Levels[level] = slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return removed[t] })
	}
	joined := slices.Concat(v.Levels[e.Level], e.Moved)
	for _, written := range e.Written {
		joined = append(joined, t.openTable(written))
	}
	if e.Level == 0 {
		slices.SortFunc(joined, func(a, b *Table) int { return cmp.Compare(b.MaxSeq, a.MaxSeq) })
	} else {
		slices.SortFunc(joined, func(a, b *Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
	}
	v.Levels[e.Level] = joined
	return v
}

// LoadManifest reads the manifest back. It holds off edits meanwhile, since
// Windows cannot replace a file that is open.
func (t *Tree) LoadManifest() (*manifest.State, error) {
	t.editMu.Lock()
	defer t.editMu.Unlock()
	state, _, err := manifest.Load(t.Folder)
	return state, layout.MissingIsCorrupt(t.Folder.Path(layout.Manifest), err)
}

// State returns the manifest's form of the version.
func (v *Version) State() *manifest.State {
	s := &manifest.State{Settings: v.Tree.CurrentSettings(), NextNumber: v.Tree.nextNumber.Load(), FlushedSeq: v.FlushedSeq, Losses: v.Losses, Logs: v.ListedLogs()}
	s.Clock = v.Tree.Snapshots.Clock.Readings()
	for level, tables := range v.Levels {
		for _, t := range tables {
			s.Tables[level] = append(s.Tables[level], t.Table)
		}
	}
	for _, f := range v.ValueFiles {
		s.ValueFiles = append(s.ValueFiles, f.ValueFile)
	}
	return s
}
