package tree

import (
	"sync"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
)

// obsoleteFiles holds the files that the current version does not name, until they are removed.
type obsoleteFiles struct {
	mu    sync.Mutex
	paths []string // guarded by mu
}

func (o *obsoleteFiles) add(paths ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.paths = append(o.paths, paths...)
}

func (o *obsoleteFiles) take() (paths []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	paths, o.paths = o.paths, nil
	return paths
}

func (t *Tree) removeTable(dead *Table) {
	dead.file.MarkObsolete()
	dead.Reader.ForgetBlocks(engine.Only)
	t.Remove(layout.Table, dead.Number)
}

// Remove deletes a file that the current version does not name. If that is not
// possible yet, RemoveObsolete or the next Open deletes it.
func (t *Tree) Remove(kind layout.Kind, number uint64) { t.RemoveNamed(kind.Name(number)) }

// RemoveNamed is Remove for any file of the folder.
func (t *Tree) RemoveNamed(name string) {
	if err := t.remove([]string{t.Folder.Path(name)}); err != nil {
		t.Logger.Warn("cannot remove an obsolete file yet", "error", err)
	}
}

// RemoveObsolete tries again to delete the files that Remove could not, and the logs that followers have held.
func (t *Tree) RemoveObsolete() error {
	if err := t.SyncManifest(); err != nil {
		return err
	}
	t.trimLogs(0)
	return t.remove(t.obsolete.take())
}

func (t *Tree) ownsLock() bool {
	if t.Handle == nil {
		return true
	}
	replaced, err := t.Handle.LockFileReplaced()
	return !replaced && err == nil
}

// remove deletes files until one fails, and keeps the rest for later.
func (t *Tree) remove(paths []string) error {
	t.removeMu.RLock()
	defer t.removeMu.RUnlock()
	// After a failure, the files of these names may belong to a store that was restored into the folder.
	if len(paths) == 0 || t.Follow || t.Current() == nil || t.Err() != nil {
		return nil
	}
	// The same may be so if LOCK is not the store's own, until a check has settled that.
	// And while the manifest is unsynced, a crash could bring back one that names them.
	if !t.ownsLock() || t.unsynced.Load() {
		t.obsolete.add(paths...)
		return nil
	}
	for i, path := range paths {
		if err := t.Folder.FS.Remove(path); err != nil && !layout.IsMissing(err) {
			t.obsolete.add(paths[i+1:]...)
			t.obsolete.add(path) // last, so that it cannot block the others for ever
			return err
		}
	}
	return nil
}
