// Package checkpoint copies a live store.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/siftdb/siftdb/internal/compact"
	"github.com/siftdb/siftdb/internal/layout"
	"github.com/siftdb/siftdb/internal/manifest"
	"github.com/siftdb/siftdb/vfs"
)

// Write makes to a store that holds the present state of the runner's tree.
func Write(ctx context.Context, r compact.Runner, to layout.Folder) error {
	return Build(to, func(draft layout.Folder) error { return fill(ctx, r, draft) })
}

// Build has fill make a synced store in a draft folder, which becomes to only
// once it is whole.
func Build(to layout.Folder, fill func(draft layout.Folder) error) error {
	names, err := to.FS.List(to.Dir)
	exists := err == nil
	switch base := filepath.Base(to.Dir); {
	case len(names) > 0:
		return fmt.Errorf("siftdb: cannot make a copy in %s, which is not empty: %w", to.Dir, fs.ErrExist)
	case base == "." || base == "..":
		return fmt.Errorf("siftdb: a copy needs a folder with a name, not %q: %w", to.Dir, fs.ErrInvalid)
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	draft, err := makeDraft(to)
	if err != nil {
		return err
	}
	if err = fill(draft); err == nil && exists {
		err = to.FS.Remove(to.Dir)
	}
	if err == nil {
		err = to.FS.Rename(draft.Dir, to.Dir)
	}
	if err != nil {
		discard(draft)
		return err
	}
	return to.Parent().Sync()
}

// makeDraft creates a folder beside to. It leaves other drafts alone, since
// one of them may be in use.
func makeDraft(to layout.Folder) (layout.Folder, error) {
	if err := to.Parent().Make(); err != nil {
		return layout.Folder{}, err
	}
	for n := 1; ; n++ {
		draft := layout.Folder{FS: to.FS, Dir: fmt.Sprintf("%s.%d.partial", to.Dir, n)}
		if err := to.FS.Mkdir(draft.Dir); !errors.Is(err, fs.ErrExist) {
			return draft, err
		}
	}
}

// discard removes as much of a failed draft as it can, the manifest first.
func discard(draft layout.Folder) {
	_ = draft.FS.Remove(draft.Path(layout.Manifest))
	names, _ := draft.FS.List(draft.Dir)
	for _, name := range names {
		_ = draft.FS.Remove(draft.Path(name))
	}
	_ = draft.FS.Remove(draft.Dir)
}

// fill shares the tables, which never change, and writes the memtables as new
// ones. The log is no use, as it is still being written.
func fill(ctx context.Context, r compact.Runner, draft layout.Folder) error {
	v, err := r.Tree.Pin()
	if err != nil {
		return err
	}
	defer v.Unpin()
	seq := r.Tree.Snapshots.Committed.Load()
	fresh, err := r.Export(ctx, v, seq, draft)
	if err != nil {
		return err
	}
	for _, t := range slices.Concat(v.Levels[:]...) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		from, to := r.Tree.Folder.Numbered(layout.Table, t.Number), draft.Numbered(layout.Table, t.Number)
		if draft.FS.Link(from, to) != nil {
			if err := copyTable(draft.FS, from, to, int64(t.Size)); err != nil {
				return err
			}
		}
	}
	lock, err := draft.FS.Create(draft.Path(layout.Lock))
	if err != nil {
		return err
	}
	if err := errors.Join(lock.Close(), draft.Sync()); err != nil {
		return err
	}
	state := v.State()
	state.Logs, state.FlushedSeq, state.Tables[0] = nil, seq, append(fresh, state.Tables[0]...)
	_, err = manifest.Save(draft, state)
	return err
}

func copyTable(fsys vfs.FS, from, to string, size int64) error {
	source, err := fsys.Open(from)
	if err != nil {
		return layout.Required(from, err)
	}
	defer source.Close()
	target, err := fsys.Create(to)
	if err != nil {
		return err
	}
	out, chunk := io.NewOffsetWriter(target, 0), make([]byte, min(size, 1<<20))
	for offset := int64(0); offset < size && err == nil; offset += int64(len(chunk)) {
		chunk = chunk[:min(size-offset, int64(len(chunk)))]
		if err = layout.ReadAt(source, from, chunk, offset); err == nil {
			_, err = out.Write(chunk)
		}
	}
	if err == nil {
		err = target.Sync()
	}
	return errors.Join(err, target.Close())
}
