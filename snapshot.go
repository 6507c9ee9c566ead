package siftdb

import (
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/snapshot"
)

// A Snapshot reads the store as it was at one moment, and judges expiry as of
// then. It is safe for concurrent use. While it is open, compaction keeps the
// values that it sees.
type Snapshot struct {
	reader
	held hold
}

// A hold keeps one moment readable, for a Snapshot or a Tx.
type hold struct {
	snapshot.Hold
	released atomic.Bool
}

// Snapshot returns a snapshot of the present. The caller must close it.
func (db *DB) Snapshot() *Snapshot {
	s := new(Snapshot)
	s.reader = reader{db: db, hold: &s.held}
	db.tree.Snapshots.Take(&s.held.Hold)
	return s
}

// Close releases the snapshot. Iterators made from it stay usable.
func (s *Snapshot) Close() error {
	if !s.release() || s.db.calls.closed() {
		return ErrClosed
	}
	return nil
}

// release reports whether r's hold was still in place.
func (r *reader) release() bool {
	if r.hold.released.Swap(true) {
		return false
	}
	r.db.tree.Snapshots.Release(&r.hold.Hold)
	return true
}
