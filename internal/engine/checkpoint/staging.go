package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/vfs"
)

const innerStaging = "copy.partial"

// Build calls fill to make a synced store in a staging folder, and gives that the name
// to once it is complete. The folder to must be missing or empty.
//
// The copy gets the owner and the modes of the store in from.
func Build(from *folder.Handle, to layout.Folder, fill func(staging layout.Folder) error) error {
	complete := func(staging layout.Folder) error {
		lock, err := staging.FS.Create(staging.Path(layout.Lock)) // which a reader would not create
		if err == nil {
			err = lock.Close()
		}
		if err == nil {
			err = fill(staging)
		}
		if err != nil {
			return err
		}
		from.CopyOwnership(staging.Dir)
		return nil
	}
	switch names, err := to.FS.List(to.Dir); {
	case errors.Is(err, fs.ErrNotExist):
		return buildBeside(to, complete)
	case err != nil:
		return err
	case slices.Contains(names, layout.Manifest):
		return notEmpty(to, layout.Manifest)
	}
	return buildInside(to, complete)
}

func notEmpty(to layout.Folder, occupant string) error {
	return fmt.Errorf("siftdb: cannot make a copy in %s, which is not empty: it holds %q: %w", to.Dir, occupant, fs.ErrExist)
}

// buildBeside fills a folder beside to, and renames it. So there is never an empty folder, which would open as a new store.
func buildBeside(to layout.Folder, fill func(staging layout.Folder) error) error {
	staging, err := makeStaging(to)
	if err != nil {
		return err
	}
	if err = fill(staging); err == nil {
		err = to.FS.Rename(staging.Dir, to.Dir)
	}
	if err != nil {
		_ = discard(staging) // what it leaves keeps no later attempt out
		return err
	}
	return to.Parent().Sync()
}

// buildInside fills a folder inside to, and moves the files up. A folder that exists
// may be a link or a mount point, so it cannot be replaced.
func buildInside(to layout.Folder, fill func(staging layout.Folder) error) error {
	h, err := folder.Open(to)
	if err != nil {
		return err
	}
	defer h.Close()
	if err := h.LockFolder(vfs.Exclusive); err != nil {
		return err
	}
	if err := clearStaging(to); err != nil {
		return err
	}
	names, err := to.FS.List(to.Dir)
	if err != nil {
		return err
	}
	if occupants := slices.DeleteFunc(names, layout.IsHarmless); len(occupants) > 0 {
		return notEmpty(to, occupants[0])
	}

	defer clearStaging(to) //nolint:errcheck // the next attempt clears what is left
	staging := layout.Folder{FS: to.FS, Dir: to.Path(innerStaging), Keys: to.Keys}
	if err := errors.Join(to.FS.Mkdir(staging.Dir), to.Sync()); err != nil {
		return err
	}
	if err := fill(staging); err != nil {
		return err
	}
	return moveUp(staging, to)
}

// makeStaging creates a staging folder beside to. It leaves other staging folders
// alone, since one of them may be in use.
func makeStaging(to layout.Folder) (layout.Folder, error) {
	if err := to.Parent().Make(); err != nil {
		return layout.Folder{}, err
	}
	for n := 1; ; n++ {
		staging := layout.Folder{FS: to.FS, Dir: fmt.Sprintf("%s.%d.partial", to.Dir, n), Keys: to.Keys}
		if err := to.FS.Mkdir(staging.Dir); !errors.Is(err, fs.ErrExist) {
			return staging, err
		}
	}
}

// moveUp moves the manifest last, since without it a folder does not open.
func moveUp(staging, to layout.Folder) error {
	names, err := staging.FS.List(staging.Dir)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == layout.Manifest })
	for _, step := range [][]string{names, {layout.Manifest}} {
		for _, name := range step {
			if err := to.FS.Rename(staging.Path(name), to.Path(name)); err != nil {
				return err
			}
		}
		if err := to.Sync(); err != nil {
			return err
		}
	}
	return to.Make() // the folder's own name may not be synced yet
}

// discard removes as much of a staging folder as it can, the manifest first.
func discard(staging layout.Folder) error {
	_ = staging.FS.Remove(staging.Path(layout.Manifest)) // if it stays, the loop tries again
	names, err := staging.FS.List(staging.Dir)
	for _, name := range names {
		err = errors.Join(err, staging.FS.Remove(staging.Path(name)))
	}
	return cmp.Or(err, staging.FS.Remove(staging.Dir))
}

// clearStaging removes the staging folder inside to, if there is one. Unless the manifest has
// been moved up, it also removes the files that have been.
func clearStaging(to layout.Folder) error {
	names, err := to.FS.List(to.Dir)
	if err != nil || !slices.Contains(names, innerStaging) {
		return err
	}
	if !slices.Contains(names, layout.Manifest) {
		if err := removeMoved(to, names); err != nil {
			return err
		}
	}
	// The staging folder goes last, since it shows whose the other files are.
	return discard(layout.Folder{FS: to.FS, Dir: to.Path(innerStaging)})
}

// removeMoved durably removes those of the names in to that moveUp may have put there.
func removeMoved(to layout.Folder, names []string) error {
	for _, name := range names {
		_, _, numbered := layout.Parse(name)
		if !numbered && name != layout.Lock && name != layout.History {
			continue
		}
		if err := to.FS.Remove(to.Path(name)); err != nil {
			return err
		}
	}
	return to.Sync()
}
