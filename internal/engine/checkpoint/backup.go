package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/integrity"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// verifyOpenFiles is how many files of a copy are open while it is verified. They come on top of the store's own limit.
const verifyOpenFiles = 4

// Progress says how far a backup has got, in bytes. Another goroutine may read it meanwhile.
type Progress struct {
	Copied    atomic.Uint64
	ToCopy    atomic.Uint64 // without the memtables
	Verifying atomic.Bool
}

// Backup makes to an independent, verified store, or brings an earlier backup there up to date.
func (c *Copy) Backup(ctx context.Context, to layout.Folder, p *Progress) error {
	names, err := to.FS.List(to.Dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	if slices.Contains(names, layout.Manifest) {
		err := c.update(ctx, to, p)
		if errors.Is(err, base.ErrKey) {
			return fmt.Errorf("%w: %w", refusal(to, "does not have the store's key"), err)
		}
		return err
	}
	if err := to.Make(); err != nil {
		return err
	}
	if isNew {
		c.from.CopyOwnership(to.Dir)
	}
	if err = c.create(ctx, to, p); err != nil && isNew {
		_ = to.FS.Remove(to.Dir) // fails unless it is empty
	}
	return err
}

// Bytes returns the size of the copy's tables and value files.
func (c *Copy) Bytes() uint64 { return c.state.ImmutableBytes() }

// create makes a first backup. It builds it inside the folder, where the next attempt finds what an interrupted one leaves.
func (c *Copy) create(ctx context.Context, to layout.Folder, p *Progress) error {
	return Build(c.from, to, func(staging layout.Folder) error {
		if err := c.addFiles(ctx, staging, nil, p); err != nil {
			return err
		}
		if err := c.verify(ctx, staging, c.state, p); err != nil {
			return notKept(cmp.Or(c.verifySource(ctx, p), err))
		}
		return c.finishNew(staging)
	})
}

// addFiles writes the copy's files, except those that are kept.
func (c *Copy) addFiles(ctx context.Context, to layout.Folder, kept map[string]uint64, p *Progress) error {
	var lacking []tree.File
	for file := range c.Version.Files() {
		if _, ok := kept[file.Name]; !ok {
			lacking = append(lacking, file)
			p.ToCopy.Add(file.Size)
		}
	}
	for _, file := range lacking {
		if err := c.copyFile(ctx, file, to, file.Name, &p.Copied); err != nil {
			return err
		}
	}
	before := c.state.ImmutableBytes()
	err := c.writeMemtables(ctx, to)
	p.Copied.Add(c.state.ImmutableBytes() - before)
	return err
}

// verify reads back the tables and value files that state lists.
func (c *Copy) verify(ctx context.Context, f layout.Folder, state *manifest.State, p *Progress) error {
	p.Verifying.Store(true)
	defer p.Verifying.Store(false)
	t := tree.New(tree.Config{Folder: f, MaxOpenFiles: verifyOpenFiles, Logger: c.runner.Tree.Logger}, state, nil)
	defer t.Close()
	damage, err := integrity.VerifyFiles(ctx, c.runner.Tree.Memory, t.Current())
	return errors.Join(append(damage, err)...)
}

// verifySource tells whether a copy has failed its verification through the store's fault.
func (c *Copy) verifySource(ctx context.Context, p *Progress) error {
	p.Verifying.Store(true)
	defer p.Verifying.Store(false)
	damage, err := integrity.VerifyFiles(ctx, c.runner.Tree.Memory, c.Version)
	return errors.Join(append(damage, err)...)
}

func notKept(err error) error {
	return fmt.Errorf("siftdb: the copy failed its verification, and was not kept: %w", err)
}

// unreadable returns the names of the files that verify has found damaged, or could not read.
func unreadable(err error) map[string]bool {
	names := map[string]bool{}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if flaw, ok := errors.AsType[*base.CorruptError](err); ok {
				names[filepath.Base(flaw.File)] = true
			} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
				names[filepath.Base(failure.Path)] = true
			}
		}
	}
	return names
}

// update changes a backup as a store changes itself: it adds files, replaces the manifest, and then removes files.
func (c *Copy) update(ctx context.Context, dir layout.Folder, p *Progress) (err error) {
	if c.from.Is(dir) {
		return refusal(dir, "is the store itself")
	}
	to, err := recovery.Acquire(dir, recovery.Write)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	old, err := recovery.LoadLogs(to.Folder)
	if err != nil {
		return err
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
	if err := c.replace(ctx, to, old, p); err != nil {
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
	case seq > c.seq || !h.Has(old.History.At(seq)):
		return refusal(dir, "has commits that are not in this store's history")
	case !old.State.AgreesWith(c.state):
		return refusal(dir, "came from another copy of this store")
	}
	return nil
}

// replace is the part of update that adds files and saves the manifest.
func (c *Copy) replace(ctx context.Context, to *folder.Handle, old *recovery.Loaded, p *Progress) error {
	kept := maps.Collect(old.State.ImmutableFiles())
	// A checkpoint shares its files with the store.
	shared := func(name string) bool { return c.from.SharesFile(to, name) }
	if err := c.renew(ctx, to.Folder, kept, shared, p); err != nil {
		return err
	}
	if old.State.FlushedSeq == c.seq && c.hasSameFiles(old.State) && c.verify(ctx, to.Folder, old.State, p) == nil {
		c.state = old.State // there has been no commit since, and no compaction that may have erased a value
		return nil
	}
	c.state.NextNumber = max(c.state.NextNumber, old.State.NextNumber+1)
	if err := c.addFiles(ctx, to.Folder, kept, p); err != nil {
		return err
	}
	if err := c.verify(ctx, to.Folder, c.state, p); err != nil {
		if err := c.mend(ctx, to.Folder, old.State, p); err != nil {
			return notKept(err)
		}
	}
	return c.finish(to.Folder)
}

// hasSameFiles reports whether the files that an earlier backup has taken from the store are those that the store has now.
func (c *Copy) hasSameFiles(old *manifest.State) bool {
	taken := maps.Collect(old.ImmutableFiles())
	maps.DeleteFunc(taken, func(name string, _ uint64) bool {
		_, number, _ := layout.Parse(name)
		return number >= c.state.NextNumber-numberGap // the backup's own
	})
	return maps.Equal(taken, maps.Collect(c.state.ImmutableFiles()))
}

// mend copies again the files of the earlier backup that have decayed, if the store's own are intact.
func (c *Copy) mend(ctx context.Context, to layout.Folder, old *manifest.State, p *Progress) error {
	if err := c.verifySource(ctx, p); err != nil {
		return err
	}
	decayed := unreadable(c.verify(ctx, to, old, p))
	if err := c.renew(ctx, to, maps.Collect(old.ImmutableFiles()), func(name string) bool { return decayed[name] }, p); err != nil {
		return err
	}
	return c.verify(ctx, to, c.state, p)
}

// renew copies again those of the kept files that need it, each in one atomic step.
func (c *Copy) renew(ctx context.Context, to layout.Folder, kept map[string]uint64, needed func(name string) bool, p *Progress) error {
	for file := range c.Version.Files() {
		if _, ok := kept[file.Name]; !ok || !needed(file.Name) {
			continue
		}
		p.ToCopy.Add(file.Size)
		temporary := layout.Table.Name(c.state.NextNumber + numberGap) // which removeUnlisted clears away
		if err := c.copyFile(ctx, file, to, temporary, &p.Copied); err != nil {
			return err
		}
		if err := to.FS.Rename(to.Path(temporary), to.Path(file.Name)); err != nil {
			return err
		}
	}
	return nil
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
