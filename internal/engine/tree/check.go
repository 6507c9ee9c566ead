package tree

import (
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
)

// CheckFiles finds out whether someone has deleted or overwritten the store's
// files. LogReplaced says whether that has happened to a log.
//
// It reports rewrite if the manifest or the log is gone, and the store can write
// both again from memory. If it cannot, the store fails with ErrFailed. Any other
// error means that the check could not be made now.
func (t *Tree) CheckFiles(logReplaced bool) (rewrite bool, err error) {
	if logReplaced {
		t.editMu.Lock()
	} else if !t.editMu.TryLock() { // the edit that is running checks the owner, and saves a new manifest
		return false, nil
	}
	defer t.editMu.Unlock()
	if err := t.checkOwner(); err != nil {
		return false, t.RecordFailure(err)
	}
	replaced, err := t.manifestReplaced()
	if replaced || logReplaced { // otherwise err, if any, says why the manifest was not checked
		err = t.checkTables()
		rewrite = err == nil
	}
	return rewrite, t.RecordFailure(err)
}

// checkOwner fails with ErrFailed if the files in the folder may no longer be the store's own. Another LOCK shows
// that a backup has been restored over them, or that a second writer has come where a folder cannot be locked.
// A LOCK that is only missing does no harm, unless the manifest has gone with it.
func (t *Tree) checkOwner() error {
	if t.Handle == nil {
		return nil
	}
	fate, err := t.Handle.LockFileFate()
	lost := fate == folder.Replaced
	if fate == folder.Missing {
		lost, err = t.manifestReplaced()
	}
	if lost {
		return t.otherWriter()
	}
	return err
}

// manifestReplaced reports whether the manifest is not the one that was saved last. If that one could
// not be identified, the safe answer is yes. Unless the caller holds editMu, an edit may cause a false yes.
func (t *Tree) manifestReplaced() (bool, error) {
	saved := t.manifestFile.Load()
	if saved == nil || *saved == nil {
		return true, nil
	}
	fate, err := folder.Compare(t.Folder.FS, t.Folder.Path(layout.Manifest), *saved)
	return fate != folder.Unchanged, err
}

func (t *Tree) otherWriter() error {
	return base.Failed(fmt.Errorf("another program has removed or replaced the files in %s", t.Folder.Dir))
}

// checkTables fails with ErrFailed if a table or a value file is missing. The caller holds editMu.
func (t *Tree) checkTables() error {
	names, err := t.Folder.FS.List(t.Folder.Dir)
	if err != nil && !layout.IsMissing(err) {
		return err
	}
	for name := range t.Current().State().ImmutableFiles() {
		if _, exists := slices.BinarySearch(names, name); !exists {
			return t.otherWriter()
		}
	}
	return nil
}
