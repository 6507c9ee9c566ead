package tree

import (
	"context"

	"github.com/siftdb/siftdb/internal/base/layout"
)

func (t *Tree) removeTable(dead *Table) {
	dead.file.MarkObsolete()
	dead.Sections.Release()
	t.Remove(layout.Table, dead.Number)
}

// Remove deletes a file that the current version does not name. If that is not
// possible yet, RemoveObsolete or the next Open deletes it.
func (t *Tree) Remove(kind layout.Kind, number uint64) { t.RemoveNamed(kind.Name(number)) }

// RemoveNamed is Remove for any file of the folder.
func (t *Tree) RemoveNamed(name string) {
	if !t.Follow {
		t.obsolete.Remove(name)
	}
}

// RemoveObsolete tries again to delete the files that Remove could not, and the logs that followers have held.
func (t *Tree) RemoveObsolete() error {
	if err := t.SyncManifest(); err != nil {
		return err
	}
	t.FlushedLogs.Trim()
	return t.obsolete.Retry()
}

// mayRemove reports whether obsolete files may be removed now. After a failure, the files of those names may belong
// to a store that was restored into the folder. The same is so if the store is about to fail for that
// reason. And while the manifest is unsynced, a crash could bring back one that names them.
func (t *Tree) mayRemove() bool { return t.Err() == nil && t.checkOwner() == nil && !t.unsynced.Load() }

// WithLogs calls work while no other such call runs. Windows cannot remove a file that is open,
// so a call that reads the live logs and one that must remove the flushed ones take turns here.
func (t *Tree) WithLogs(ctx context.Context, work func() error) error {
	select {
	case t.logsInUse <- struct{}{}:
		defer func() { <-t.logsInUse }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
