package siftdb

import (
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
)

// A Snapshot reads the store as it was at one time, and checks expiry against that
// time. It is safe for concurrent use. While it is open, compaction keeps the
// values that it sees.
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

// SnapshotAt is Snapshot with expiry checked at t. If t is in the past, compaction may have dropped some of the values.
//
// Only the engine can call it.
func (db *DB) SnapshotAt(_ engine.Token, t time.Time) *Snapshot {
	s := db.Snapshot()
	s.held.Move(snapshot.TimeAt(t.UnixMilli()))
	return s
}

// Contemporary returns a snapshot of the store as it is now, which checks expiry as s does. Until it returns, s must stay open.
//
// Only the engine can call it.
func (s *Snapshot) Contemporary(engine.Token) *Snapshot {
	other := s.db.Snapshot()
	other.held.Move(s.held.Time)
	return other
}

// Time returns the time against which the snapshot checks expiry.
//
// Only the engine can call it.
func (s *Snapshot) Time(engine.Token) time.Time { return time.UnixMilli(s.held.Time.UnixMilli) }

// Advance makes the snapshot see the commits since it was taken. Its Time stays the same.
//
// Only the engine can call it.
func (s *Snapshot) Advance(engine.Token) {
	s.held.Move(s.held.Time)
}

// ReadInto returns the size of key's value, or ErrNotFound. It reads the value into buffer if it fits, and otherwise leaves it unread.
//
// Only the engine can call it.
func (s *Snapshot) ReadInto(_ engine.Token, buffer, key []byte) (size int, _ error) {
	l := read.Lookup{WantValue: true, InPlace: true, Value: buffer[:0:len(buffer)]}
	err := s.lookup(key, &l)
	return l.Size, err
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
