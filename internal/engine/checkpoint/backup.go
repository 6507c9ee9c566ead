package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/integrity"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// verifyOpenFiles is how many files of a copy are open while it is verified. They come on top of the store's own limit.
const verifyOpenFiles = 4

// Backup writes an independent, verified store into a folder, or brings an earlier backup there up to date.
func (c *Copy) Backup(ctx context.Context, to layout.Folder, p *Progress) error {
	c.progress = p
	names, err := to.FS.List(to.Dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	if slices.Contains(names, layout.Manifest) {
		return c.update(ctx, to)
	}
	// Once the folder exists, Build works inside it, where the next attempt finds what an interrupted one leaves.
	if err := to.Make(); err != nil {
		return err
	}
	err = Build(c.from, to, func(staging layout.Folder) error { return c.fill(ctx, staging, new(manifest.State)) })
	if isNew && err != nil {
		_ = to.FS.Remove(to.Dir) // fails unless it is empty
	} else if isNew {
		c.from.CopyOwnership(to.Dir) // only now, or the store's owner could change the paths that root writes to
	}
	return err
}

// update changes a backup as a store changes itself: it adds files, replaces the manifest, and then removes files.
func (c *Copy) update(ctx context.Context, dir layout.Folder) (err error) {
	if c.from.Is(dir) {
		return refusal(dir, "is the store itself")
	}
	to, err := recovery.Acquire(dir, recovery.Write)
	if err != nil {
		return refusalFor(dir, err)
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	old, err := recovery.LoadLogs(to.Folder)
	if err != nil {
		return refusalFor(dir, err)
	}
	if err := c.checkEarlier(old, dir); err != nil {
		return err
	}
	// An update that was interrupted may have left a manifest that is not durable yet.
	if err := to.Sync(); err != nil {
		return err
	}
	if err := removeUnlisted(to.Folder, old.State); err != nil {
		return err
	}
	if err := c.fill(ctx, to.Folder, old.State); err != nil {
		// The manifest may be the old one or the new. The next update removes what is left.
		if state, _, loadErr := manifest.Load(to.Folder); loadErr == nil && state.NextNumber == old.State.NextNumber {
			_ = removeUnlisted(to.Folder, state)
		}
		return err
	}
	return removeUnlisted(to.Folder, c.state)
}

func refusal(dir layout.Folder, why string) error {
	return fmt.Errorf("siftdb: cannot update %s, which %s; back up to a new folder: %w", dir.Dir, why, fs.ErrExist)
}

// refusalFor returns the error of opening a backup, as a refusal if only a new folder can help.
func refusalFor(dir layout.Folder, err error) error {
	switch {
	case errors.Is(err, base.ErrKey):
		return fmt.Errorf("%w: %w", refusal(dir, "does not have the store's key"), err)
	case errors.Is(err, base.ErrCorrupt) || errors.Is(err, base.ErrNotStore) || errors.Is(err, base.ErrVersion):
		return fmt.Errorf("%w: %w", refusal(dir, "cannot be opened"), err)
	}
	return err
}

// checkEarlier refuses a backup unless the copy has all of its commits.
func (c *Copy) checkEarlier(old *recovery.Loaded, dir layout.Folder) error {
	switch h, seq := c.Version.History(), old.LastSeq(); {
	case h == nil:
		return refusal(dir, "cannot be compared with the store until this release has opened the store for writing")
	case old.History == nil:
		return refusal(dir, "has no intact record of the store that it came from")
	case old.History.Store != h.Store:
		return refusal(dir, "holds another store")
	case seq > 0 && h.At(seq).Epoch == 0:
		return refusal(dir, "is older than what the store remembers of its history")
	case seq > c.state.FlushedSeq || !h.Has(old.History.At(seq)):
		return refusal(dir, "has commits that are not in this store's history")
	case !old.State.AgreesWith(c.state):
		return refusal(dir, "came from another copy of this store")
	}
	return nil
}

// fill adds files to the backup that old describes, which may be empty, and saves the manifest if they pass their verification.
func (c *Copy) fill(ctx context.Context, to layout.Folder, old *manifest.State) error {
	kept := maps.Collect(old.ImmutableFiles())
	// If old is a checkpoint, it shares its files with the store.
	lacking := func(name string) bool { return kept[name] == 0 || c.from.SharesFile(to, name) }
	if err := c.copyFiles(ctx, to, lacking); err != nil {
		return err
	}
	c.state.NextNumber = max(c.state.NextNumber, old.NextNumber+1)
	if err := c.writeMemtables(ctx, to); err != nil {
		return err
	}
	if damage := c.verifyCopy(ctx, to, c.state); len(damage) > 0 {
		decayed := func(name string) bool { return kept[name] > 0 && mentions(damage, name) }
		if err := c.mend(ctx, to, decayed); err != nil {
			return fmt.Errorf("siftdb: the copy failed its verification, and was not kept: %w", err)
		}
	}
	return c.finish(to)
}

// mend copies again the files that have decayed, if the store's own are intact.
func (c *Copy) mend(ctx context.Context, to layout.Folder, decayed func(name string) bool) error {
	if damage := c.verify(ctx, c.Version); len(damage) > 0 {
		return errors.Join(damage...)
	}
	if err := c.copyFiles(ctx, to, decayed); err != nil {
		return err
	}
	return errors.Join(c.verifyCopy(ctx, to, c.state)...)
}

// verifyCopy reads back the tables and value files that state lists.
func (c *Copy) verifyCopy(ctx context.Context, f layout.Folder, state *manifest.State) []error {
	t := tree.New(tree.Config{Folder: f, MaxOpenFiles: verifyOpenFiles, Logger: c.runner.Tree.Logger}, state, nil)
	defer t.Close()
	return c.verify(ctx, t.Current())
}

func (c *Copy) verify(ctx context.Context, v *tree.Version) []error {
	c.progress.Verifying.Store(true)
	defer c.progress.Verifying.Store(false)
	return integrity.VerifyFiles(ctx, c.runner.Tree.Memory, v)
}

// mentions reports whether a verification has found the named file damaged, or could not read it.
// It ignores the folder, which a file system may report in its own way.
func mentions(damage []error, name string) bool {
	return slices.ContainsFunc(damage, func(err error) bool {
		flaw, damaged := errors.AsType[*base.CorruptError](err)
		failure, failed := errors.AsType[*fs.PathError](err)
		return damaged && filepath.Base(flaw.File) == name || failed && filepath.Base(failure.Path) == name
	})
}

func removeUnlisted(f layout.Folder, state *manifest.State) error {
	names, err := f.FS.List(f.Dir)
	for _, name := range recovery.Unlisted(state, names) {
		if err == nil {
			err = f.FS.Remove(f.Path(name))
		}
	}
	return err
}
