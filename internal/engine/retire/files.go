// Package retire removes the files that a store no longer needs, as soon as that is safe and nobody wants them.
package retire

import (
	"log/slog"
	"sync"

	"github.com/siftdb/siftdb/internal/base/layout"
)

// Files removes files of a folder, and remembers those that it cannot remove yet. It is safe for concurrent use.
type Files struct {
	Folder layout.Folder
	Logger *slog.Logger
	// Safe reports whether files may be removed now.
	Safe func() bool

	closeMu sync.RWMutex // shared while removing a file, so that none is removed after Close
	closed  bool         // guarded by closeMu

	mu      sync.Mutex
	pending []string // paths; guarded by mu
}

// Remove deletes a file. If that is not possible yet, Retry or the store's next Open deletes it.
func (f *Files) Remove(name string) {
	if err := f.remove([]string{f.Folder.Path(name)}); err != nil {
		f.Logger.Warn("cannot remove an obsolete file yet", "error", err)
	}
}

// Retry tries again to delete the files that Remove could not.
func (f *Files) Retry() error {
	f.mu.Lock()
	paths := f.pending
	f.pending = nil
	f.mu.Unlock()
	return f.remove(paths)
}

// Close waits for the removals that are running, and prevents any more.
func (f *Files) Close() {
	f.closeMu.Lock()
	defer f.closeMu.Unlock()
	f.closed = true
}

// remove deletes files until one fails, and keeps the rest for later.
func (f *Files) remove(paths []string) error {
	f.closeMu.RLock()
	defer f.closeMu.RUnlock()
	if len(paths) == 0 || f.closed {
		return nil
	}
	if !f.Safe() {
		f.postpone(paths...)
		return nil
	}
	for i, path := range paths {
		if err := f.Folder.FS.Remove(path); err != nil && !layout.IsMissing(err) {
			f.postpone(paths[i+1:]...)
			f.postpone(path) // last, so that it cannot block the others for ever
			return err
		}
	}
	return nil
}

func (f *Files) postpone(paths ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = append(f.pending, paths...)
}
