// Package checkpoint copies a live store, with hard links or as a backup.
package checkpoint

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/vfs"
)

// numberGap is how far a copy's own file numbers are ahead of its source's. So a later update of the copy
// finds the names of the source's new files free, even if the copy has been opened and compacted meanwhile.
const numberGap = 1_000_000_000

// A Copy is a state of a store that is being copied.
type Copy struct {
	Version  *tree.Version
	progress *Progress
	runner   merge.Runner
	from     *folder.Handle
	state    *manifest.State // of the copy, whose last write is its FlushedSeq
}

// Progress says how far a copy has got, in bytes. Another goroutine may read it meanwhile.
type Progress struct {
	Copied    atomic.Uint64
	ToCopy    atomic.Uint64 // without the memtables
	Verifying atomic.Bool
}

// Pin returns the present state of the runner's tree, whose folder is from. It leaves out the commits
// of the active log that follow the write last. The caller must unpin its Version.
func Pin(r merge.Runner, from *folder.Handle, last uint64) (*Copy, error) {
	v, err := r.Tree.Pin()
	if err != nil {
		return nil, err
	}
	state := v.State()
	state.Logs, state.FlushedSeq = nil, max(min(last, v.Seq()), v.ActiveBaseSeq())
	state.NextNumber += numberGap
	return &Copy{Version: v, progress: new(Progress), runner: r, from: from, state: state}, nil
}

// Position returns that of the copy's last write.
func (c *Copy) Position() history.Position { return c.Version.History().At(c.state.FlushedSeq) }

// Bytes returns the size of the copy's tables and value files.
func (c *Copy) Bytes() uint64 { return c.state.ImmutableBytes() }

// Link writes the copy into a new folder. It links the tables and value files, which never change, or else copies them.
func (c *Copy) Link(ctx context.Context, to layout.Folder) error {
	return Build(c.from, to, func(staging layout.Folder) error {
		linkFails := func(name string) bool { return c.from.FS.Link(c.from.Path(name), staging.Path(name)) != nil }
		if err := c.copyFiles(ctx, staging, linkFails); err != nil {
			return err
		}
		if err := c.writeMemtables(ctx, staging); err != nil {
			return err
		}
		return c.finish(staging)
	})
}

// writeMemtables writes the memtables as new tables. A log cannot be copied, since it is still being written.
func (c *Copy) writeMemtables(ctx context.Context, to layout.Folder) error {
	before := c.Bytes()
	err := c.runner.WriteMemtables(ctx, c.Version, c.state.FlushedSeq, to, c.state)
	c.progress.Copied.Add(c.Bytes() - before)
	return err
}

// finish makes the folder open as the copy, once it has the copy's synced files.
func (c *Copy) finish(to layout.Folder) error {
	if h := c.Version.History(); h != nil {
		h = h.UpTo(c.state.FlushedSeq)
		h.FirstLog = c.state.NextNumber
		if err := manifest.Replace(to, layout.History, to.Keys.Current().Seal(h.Encode())); err != nil {
			return err
		}
	} else if _, err := history.Load(c.from.Folder); err != nil {
		c.runner.Tree.Logger.Warn("the copy has no history, so watchers and backups must start again", "error", err)
	}
	if err := to.Sync(); err != nil {
		return err
	}
	_, err := manifest.Save(to, c.state, c.runner.Tree.Memory)
	return err
}

// copyFiles copies those of the tables and value files that are needed. Each replaces any file of its name in one step.
func (c *Copy) copyFiles(ctx context.Context, to layout.Folder, needed func(name string) bool) error {
	var files []tree.File
	for _, file := range c.Version.Files() {
		if needed(file.Name) {
			files = append(files, file)
			c.progress.ToCopy.Add(file.Size)
		}
	}
	temporary := to.Numbered(layout.Table, 0) // no manifest lists it, so it is cleared away like any orphan
	for _, file := range files {
		if err := c.copyFile(ctx, file, to.FS, temporary); err != nil {
			return err
		}
		if err := to.FS.Rename(temporary, to.Path(file.Name)); err != nil {
			return err
		}
	}
	return nil
}

// copyFile reads through the tree's own descriptor, since a follower's file may have lost its name.
func (c *Copy) copyFile(ctx context.Context, file tree.File, fsys vfs.FS, path string) error {
	target, err := fsys.Create(path)
	if err != nil {
		return err
	}
	size, work := int64(file.Size), c.runner.Tree.Memory.NewRegion(memory.Work)
	defer work.Free()
	chunk := work.Alloc(int(min(size, page.WriteBytes)))
	for offset := int64(0); offset < size && err == nil; offset += int64(len(chunk)) {
		chunk = chunk[:min(size-offset, int64(len(chunk)))]
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err = layout.ReadAt(file, c.from.Path(file.Name), chunk, offset); err == nil {
			_, err = target.WriteAt(chunk, offset)
			c.progress.Copied.Add(uint64(len(chunk)))
		}
	}
	if err == nil {
		err = target.Sync()
	}
	return errors.Join(err, target.Close())
}
