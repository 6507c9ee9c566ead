// Package recovery locks a store's folder and loads what it holds, whether the
// store was closed or crashed.
package recovery

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

// Access says what may be done to a folder.
type Access int

// The kinds of access.
const (
	Follow  Access = iota // read, beside a writer
	Salvage               // read, without the check of what the folder holds
	Read
	Write
	Create // write, and make the store if there is none
)

// Acquire opens the folder, checks that it holds a store or may get one, and locks
// it until the result is closed, unless access is Follow. If it refuses the folder, it has created and changed nothing.
func Acquire(f layout.Folder, access Access) (*folder.Handle, error) {
	h, err := folder.Open(f)
	made := access == Create && errors.Is(err, fs.ErrNotExist)
	if made {
		if err := f.Make(); err != nil {
			return nil, err
		}
		h, err = folder.Open(f)
	}
	if err != nil {
		return nil, notStoreIfMissing(err)
	}
	if err := lock(h, f, access, made); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// lock checks and locks h, which was opened as f. Made says that f.Make has just succeeded.
func lock(h *folder.Handle, f layout.Folder, access Access, made bool) error {
	switch {
	case access == Follow && hasManifest(h.Folder):
		return nil
	case access == Salvage:
		return h.Lock(vfs.Shared)
	}
	names, err := h.FS.List(h.Dir)
	if err != nil {
		return notStoreIfMissing(err)
	}
	if err := checkFolder(h.Folder, names, access); err != nil {
		return err
	}
	if access == Follow { // the store has just been created, or is damaged
		return nil
	}
	if access == Read {
		return h.Lock(vfs.Shared)
	}
	if !made && !slices.Contains(names, layout.Manifest) {
		if err := f.Make(); err != nil { // the folder's name may not be synced yet
			return err
		}
	}
	return h.Lock(vfs.Exclusive)
}

// hasManifest reports whether the folder holds a manifest that can be read.
func hasManifest(f layout.Folder) bool {
	_, _, err := manifest.Load(f)
	return err == nil
}

func notStoreIfMissing(err error) error {
	if layout.IsMissing(err) {
		return fmt.Errorf("%w: %w", base.ErrNotStore, err)
	}
	return err
}

// checkFolder decides whether the folder is a store or may become one. It runs
// before the lock is taken, so that no lock file is left in a folder that is refused.
func checkFolder(folder layout.Folder, names []string, access Access) error {
	if slices.Contains(names, layout.Manifest) {
		if slices.Contains(names, layout.Lock) {
			return nil
		}
		_, _, err := loadManifest(folder, names)
		return err
	}
	if err := checkUnused(folder, names); err != nil {
		return err
	}
	if access != Create {
		return fmt.Errorf("%w: %s holds none: %w", base.ErrNotStore, folder.Dir, fs.ErrNotExist)
	}
	return nil
}

// checkUnused refuses a folder that has no manifest but holds logs, tables or other programs' files.
func checkUnused(folder layout.Folder, names []string) error {
	if slices.ContainsFunc(names, numbered) {
		return layout.MissingIsCorrupt(folder.Path(layout.Manifest), fs.ErrNotExist)
	}
	if i := slices.IndexFunc(names, foreign); i >= 0 {
		return fmt.Errorf("%w: %s holds other files, such as %q", base.ErrNotStore, folder.Dir, names[i])
	}
	return nil
}

func numbered(name string) bool {
	_, _, ok := layout.Parse(name)
	return ok
}

func foreign(name string) bool {
	return !numbered(name) && name != layout.Manifest && !layout.IsHarmless(name)
}

// loadManifest is manifest.Load, except that it reports ErrNotStore rather than
// damage when the file seems to be another program's of the same name.
func loadManifest(folder layout.Folder, names []string) (*manifest.State, uint64, error) {
	state, size, err := manifest.Load(folder)
	if errors.Is(err, base.ErrCorrupt) && !slices.ContainsFunc(names, numbered) {
		if other := checkUnused(folder, names); other != nil {
			err = other
		}
	}
	return state, size, err
}
