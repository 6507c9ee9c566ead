package tree

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/engine/history"
)

// A SnapshotList holds the sequence number of the last committed write, the
// clock, and the open snapshots. The zero SnapshotList is empty.
type SnapshotList struct {
	// Committed is the last write that readers see. Ordered, if it is greater, is the last
	// write that is in the log and the memtable, and waits for a sync to become visible.
	// They have a cache line to themselves, since every write changes one.
	_                  [64]byte
	Committed, Ordered atomic.Uint64
	_                  [64]byte

	Clock Clock
	dead  deadRangeCache

	mu       sync.Mutex
	open     list.List // of *Snapshot, by rising Seq; guarded by mu
	released uint64    // guarded by mu
}

// A Snapshot keeps compaction from dropping what a reader at Seq and Time sees.
type Snapshot struct {
	Seq  uint64
	Time Time
	// SeqBeforeTime is what was ordered just before Time was read. Every later
	// reading of the clock has at least this sequence number.
	SeqBeforeTime uint64
	// Transaction also keeps a trace of every later write, by which the reader detects conflicts.
	Transaction bool
	// Ahead makes the snapshot see the writes that still wait for their sync. Its holder
	// must not let anything that it has read be known until Committed reaches Seq.
	Ahead   bool
	element *list.Element
	history *atomic.Pointer[history.History]
	version *Version       // pinned, in a follower; otherwise nil
	dead    deadRangeCache // starts as a copy of the list's, whose later ranges are too new for it
}

// Position returns that of the last write that the snapshot sees.
func (h *Snapshot) Position() history.Position { return h.history.Load().At(h.Seq) }

// Acquire is SnapshotList.Acquire, and gives a follower's snapshot its version.
func (t *Tree) Acquire(h *Snapshot) {
	if h.history = &t.history; t.Follow {
		if v, err := t.Pin(); err == nil { // otherwise each read fails with ErrClosed
			h.version, h.history = v, v.history
		}
	}
	t.Snapshots.Acquire(h)
}

// Release undoes Acquire.
func (t *Tree) Release(h *Snapshot) {
	if t.Snapshots.Release(h); h.version != nil {
		h.version.Unpin()
	}
}

// LastOrdered returns the last write that has its place in the log, whether or not it is visible yet.
func (r *SnapshotList) LastOrdered() uint64 { return max(r.Ordered.Load(), r.Committed.Load()) }

// now reads the clock, and waits for the commits that must be seen at that time. A reader calls it before it loads Committed.
func (r *SnapshotList) now() Time {
	t := r.Clock.remember(r.LastOrdered, r.Clock.Peek())
	r.Clock.committing.before(t).wait()
	return t
}

// Acquire sets h to the last committed write and the present time, and adds it to the list.
func (r *SnapshotList) Acquire(h *Snapshot) {
	if earlier := r.acquire(h); earlier != nil {
		earlier.wait()
		r.Move(h, h.Time)
	}
}

// acquire is Acquire without the wait, for which mu must be free. It returns the commits that h has yet to see.
func (r *SnapshotList) acquire(h *Snapshot) commitWaits {
	r.mu.Lock()
	defer r.mu.Unlock()
	dead := &r.dead
	if h.version != nil {
		dead = h.version.dead
	}
	h.dead.Store(dead.Load())
	h.SeqBeforeTime = r.LastOrdered()
	h.Time = r.Clock.remember(r.LastOrdered, r.Clock.Peek())
	earlier := r.Clock.committing.before(h.Time)
	r.insert(h)
	return earlier
}

// Move makes h, a writer's snapshot, see the last committed write, and check expiry at t.
// Values that had expired before the call may be gone, however early t is.
func (r *SnapshotList) Move(h *Snapshot, t Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.Remove(h.element)
	h.Time = t
	r.insert(h)
}

// insert sets h to the last write that it may see, and adds it to the list. The caller holds mu.
func (r *SnapshotList) insert(h *Snapshot) {
	switch {
	case h.version != nil:
		h.Seq = h.version.committed.Load()
	case h.Ahead:
		h.Seq = r.LastOrdered()
	default:
		h.Seq = r.Committed.Load()
	}
	h.element = r.open.PushBack(h)
	for e := h.element.Prev(); e != nil && e.Value.(*Snapshot).Seq > h.Seq; e = h.element.Prev() {
		r.open.MoveBefore(h.element, e)
	}
}

// Release undoes Acquire.
func (r *SnapshotList) Release(h *Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.Remove(h.element)
	r.released++
}

// Released returns how many snapshots have been released so far.
func (r *SnapshotList) Released() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.released
}

// Len returns the number of open snapshots.
func (r *SnapshotList) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open.Len()
}
