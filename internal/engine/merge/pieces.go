package merge

import (
	"context"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// FlushPieces is Flush for an oldest log whose writes are not in its memtable. Replay must call flush with
// memtables that hold them all, oldest first. Each becomes a run, and one edit adds them together.
func (r Runner) FlushPieces(ctx context.Context, replay func(flush func(*memtable.Versioned) error) error) error {
	v, err := r.Tree.Pin()
	if err != nil {
		return err
	}
	defer v.Unpin()
	all := output{folder: r.Tree.Folder}
	err = replay(func(mem *memtable.Versioned) error {
		// The earlier pieces are in no run yet, so any tombstone may have something to hide.
		m := &merger{upTo: entry.MaxSeq, readers: r.Tree.Snapshots.Readers(), older: v.Runs, keepTombstones: true}
		out := r.startFlush(r.Tree.Folder, v, mem, m)
		if err := m.run(ctx, out); err != nil {
			return err
		}
		all.tables, all.values.files = append(all.tables, out.tables...), append(all.values.files, out.values.files...)
		return nil
	})
	if err != nil {
		all.abandon()
		return err
	}
	return r.apply(tree.Edit{Flushed: true, Written: all.tables, ValueFiles: all.values.files})
}
