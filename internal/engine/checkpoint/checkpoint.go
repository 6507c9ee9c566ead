// Package checkpoint copies a live store, with hard links or as a backup.
package checkpoint

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// numberGap is how far a copy's own file numbers are ahead of its source's. So a later update of the copy
// finds the names of the source's new files free, even if the copy has been opened and compacted meanwhile.
const numberGap = 1_000_000_000

// A Copy is a state of a store that is being copied.
type Copy struct {
	Version *tree.Version
	runner  merge.Runner
	from    *folder.Handle
	seq     uint64
	state   *manifest.State // of the copy
}

// Pin returns the present state of the runner's tree, whose folder is from. It leaves out the commits
// of the active log that follow the write last. The caller must unpin its Version.
func Pin(r merge.Runner, from *folder.Handle, last uint64) (*Copy, error) {
	v, err := r.Tree.Pin()
	if err != nil {
		return nil, err
	}
	c := &Copy{v, r, from, max(min(last, v.Seq()), v.ActiveBaseSeq()), v.State()}
	c.state.Logs, c.state.FlushedSeq = nil, c.seq
	c.state.NextNumber += numberGap
	return c, nil
}

// Position returns that of the copy's last write.
func (c *Copy) Position() history.Position { return c.Version.History().At(c.seq) }

// Link makes the new folder to a store. It links the tables and value files, which never change, or else copies them.
func (c *Copy) Link(ctx context.Context, to layout.Folder) error {
	return Build(c.from, to, func(staging layout.Folder) error {
		for file := range c.Version.Files() {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if c.from.FS.Link(c.from.Path(file.Name), staging.Path(file.Name)) != nil {
				if err := c.copyFile(ctx, file, staging, file.Name, new(atomic.Uint64)); err != nil {
					return err
				}
			}
		}
		if err := c.writeMemtables(ctx, staging); err != nil {
			return err
		}
		return c.finishNew(staging)
	})
}

// writeMemtables writes the memtables as new tables. A log cannot be copied, since it is still being written.
func (c *Copy) writeMemtables(ctx context.Context, to layout.Folder) error {
	return c.runner.WriteMemtables(ctx, c.Version, c.seq, to, c.state)
}

// finishNew is finish for a folder that has no lock file yet.
func (c *Copy) finishNew(to layout.Folder) error {
	lock, err := to.FS.Create(to.Path(layout.Lock))
	if err == nil {
		err = lock.Close()
	}
	if err != nil {
		return err
	}
	return c.finish(to)
}

// finish makes the folder open as the copy, once it has the copy's synced files.
func (c *Copy) finish(to layout.Folder) error {
	if h := c.Version.History(); h != nil {
		h = h.UpTo(c.seq)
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
	_, err := manifest.Save(to, c.state)
	return err
}

// copyFile reads through the tree's own descriptor, since a follower's file may have lost its name.
func (c *Copy) copyFile(ctx context.Context, file tree.File, to layout.Folder, name string, copied *atomic.Uint64) error {
	target, err := to.FS.Create(to.Path(name))
	if err != nil {
		return err
	}
	size, work := int64(file.Size), c.runner.Tree.Memory.NewRegion(memory.Work)
	defer work.Free()
	out, chunk := io.NewOffsetWriter(target, 0), work.Alloc(int(min(size, page.WriteBytes)))
	for offset := int64(0); offset < size && err == nil; offset += int64(len(chunk)) {
		chunk = chunk[:min(size-offset, int64(len(chunk)))]
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err = layout.ReadAt(file, c.from.Path(file.Name), chunk, offset); err == nil {
			_, err = out.Write(chunk)
			copied.Add(uint64(len(chunk)))
		}
	}
	if err == nil {
		err = target.Sync()
	}
	return errors.Join(err, target.Close())
}
