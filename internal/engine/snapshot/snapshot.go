// Package snapshot says what each reader of a store sees: the writes up to a sequence
// number, and the values that have not expired at a time. It holds the clock, the open
// snapshots, and the summary of them by which compaction decides what to keep.
package snapshot

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// A List holds the sequence number of the last committed write, the
// clock, and the open snapshots. The zero List is empty.
type List struct {
	// Committed is the last write that readers see. Ordered, if it is greater, is the last
	// write that is in the log and the memtable, and waits for a sync to become visible.
	// They have a cache line to themselves, since every write changes one.
	_                  [64]byte
	Committed, Ordered atomic.Uint64
	_                  [64]byte

	Clock Clock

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
	Ahead bool
	// Committed, unless nil, is used in place of the list's. Each version of a follower has its own.
	Committed *atomic.Uint64
	element   *list.Element
}

// LastOrdered returns the last write that has its place in the log, whether or not it is visible yet.
func (r *List) LastOrdered() uint64 { return max(r.Ordered.Load(), r.Committed.Load()) }

// Now reads the clock, and waits for the commits that must be seen at that time. A reader calls it before it loads Committed.
func (r *List) Now() Time {
	t := r.Clock.remember(r.LastOrdered, r.Clock.Peek())
	r.Clock.committing.before(t).wait()
	return t
}

// Acquire sets h to the last committed write and the present time, and adds it to the list.
func (r *List) Acquire(h *Snapshot) {
	if earlier := r.acquire(h); earlier != nil {
		earlier.wait()
		r.Move(h, h.Time)
	}
}

// acquire is Acquire without the wait, for which mu must be free. It returns the commits that h has yet to see.
func (r *List) acquire(h *Snapshot) commitWaits {
	r.mu.Lock()
	defer r.mu.Unlock()
	h.SeqBeforeTime = r.LastOrdered()
	h.Time = r.Clock.remember(r.LastOrdered, r.Clock.Peek())
	earlier := r.Clock.committing.before(h.Time)
	r.insert(h)
	return earlier
}

// Move makes h, a writer's snapshot, see the last committed write, and check expiry at t.
// Values that had expired before the call may be gone, however early t is.
func (r *List) Move(h *Snapshot, t Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.Remove(h.element)
	h.Time = t
	r.insert(h)
}

// insert sets h to the last write that it may see, and adds it to the list. The caller holds mu.
func (r *List) insert(h *Snapshot) {
	switch {
	case h.Committed != nil:
		h.Seq = h.Committed.Load()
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
func (r *List) Release(h *Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open.Remove(h.element)
	r.released++
}

// Released returns how many snapshots have been released so far.
func (r *List) Released() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.released
}

// Len returns the number of open snapshots.
func (r *List) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open.Len()
}
