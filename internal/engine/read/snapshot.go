package read

import (
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Snapshot is a snapshot of a tree, with what its reads share.
type Snapshot struct {
	snapshot.Snapshot
	tree    *tree.Tree
	version *tree.Version   // pinned, in a follower; otherwise nil
	dead    deadrange.Cache // starts as a copy of the tree's, whose later ranges are too new for it
}

// Acquire sets h to the last committed write of t and the present time. The caller must Release it.
func (h *Snapshot) Acquire(t *tree.Tree) {
	h.tree = t
	dead := &t.Dead
	if t.Follow {
		if v, err := t.Pin(); err == nil { // otherwise each read fails with ErrClosed
			h.version, h.Committed, dead = v, v.Committed, v.Dead
		}
	}
	h.dead.Store(dead.Load())
	t.Snapshots.Acquire(&h.Snapshot)
}

// Move makes h, a writer's snapshot, see the last committed write, and check expiry at t.
func (h *Snapshot) Move(t snapshot.Time) { h.tree.Snapshots.Move(&h.Snapshot, t) }

// Release undoes Acquire.
func (h *Snapshot) Release() {
	h.tree.Snapshots.Release(&h.Snapshot)
	if h.version != nil {
		h.version.Unpin()
	}
}

// Position returns that of the last write that the snapshot sees.
func (h *Snapshot) Position() history.Position {
	if h.version != nil {
		return h.version.History().At(h.Seq)
	}
	return h.tree.PositionOf(h.Seq)
}
