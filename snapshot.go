package siftdb

import (
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/engine/read"
)

// A Snapshot reads the store as it was at one time, and checks expiry against that
// time. It is safe for concurrent use. While it is open, compaction keeps the
// values that it sees. If those of one key come to over 1 GiB, not counting large values,
// flushes and compactions fail with ErrTooLarge until some snapshots close.
type Snapshot struct {
	reader
	held heldSnapshot
}

// A heldSnapshot is the tree's snapshot under a Snapshot or a Tx.
type heldSnapshot struct {
	read.Snapshot
	released atomic.Bool
}

// Snapshot returns a snapshot of the store as it is now. The caller must close it.
func (db *DB) Snapshot() *Snapshot {
	s := new(Snapshot)
	s.reader = reader{db: db, snapshot: &s.held, bucket: &wholeStore}
	s.held.Acquire(db.tree)
	return s
}

// Close releases the snapshot. Iterators made from it stay usable.
func (s *Snapshot) Close() error {
	if !s.release() || s.db.calls.closed() {
		return ErrClosed
	}
	return nil
}

// release releases r's snapshot, and reports false if that was done before.
func (r *reader) release() bool {
	if r.snapshot.released.Swap(true) {
		return false
	}
	r.snapshot.Release()
	return true
}
