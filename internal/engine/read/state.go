// Package read is the read path through a tree: lookups, scans and estimates.
package read

import (
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A version is a tree.Version, with the steps of the read path as its methods.
type version struct{ *tree.Version }

// TxBaseSeq is where the sequence numbers in State.TxWrites start. It makes
// a transaction's own writes newer than any committed one.
const TxBaseSeq = 1 << 59

// A State says which writes a read sees, and at what time it checks expiry.
// The zero State sees all that is committed when the read starts.
type State struct {
	Snapshot *Snapshot     // unless nil, Seq and Time are its own
	Seq      uint64        // of the last write that the read sees
	Time     snapshot.Time // zero until the clock is needed

	// TxWrites, unless nil, holds a transaction's own writes. The read sees those up to TxSeq.
	TxWrites *memtable.Versioned
	TxSeq    uint64
	// FirstExpiry, unless nil, is lowered to the expiry of each committed value that is read as live.
	FirstExpiry *int64
}

// loadSeq sets Seq to the last committed write, unless a snapshot has fixed it.
//
// The caller must load its version first. In the other order, a compaction could
// run between the two steps and drop a value that Seq still needs, since no
// snapshot protects it. In this order, the version can lack only writes that were
// committed after the read began.
func (s *State) loadSeq(v *tree.Version) {
	if s.Snapshot == nil {
		s.Seq = v.Committed.Load()
	}
}

// lastSeenAbove returns the last write that the read sees of a source whose writes come after baseSeq.
func (s *State) lastSeenAbove(baseSeq uint64) uint64 {
	if baseSeq == TxBaseSeq {
		return s.TxSeq
	}
	return s.Seq
}

// ownVersion returns the version that a follower's snapshot has pinned, or nil.
func (s *State) ownVersion() *tree.Version {
	if s.Snapshot == nil {
		return nil
	}
	return s.Snapshot.version
}

// expired reports whether v, which must be of the kind Expiring, has expired.
func (s *State) expired(t *tree.Tree, v *entry.Version) bool {
	if s.Time.IsZero() { // a Get, which leaves no reading in the clock unless it sees an expiry
		if !t.Snapshots.Clock.Tentative().Expired(v) {
			return false
		}
		s.Time = t.Snapshots.Now()
	}
	if s.Time.Expired(v) {
		if v.Seq < TxBaseSeq && t.Snapshots.Clock.NoteExpired(v) {
			t.MarkDue.Notify()
		}
		return true
	}
	if s.FirstExpiry != nil && v.Seq < TxBaseSeq {
		*s.FirstExpiry = min(*s.FirstExpiry, v.Expiry)
	}
	return false
}

// coveringTombstones returns the range tombstones of the newest source that hides the
// version seq of key from a reader in state, and a sequence number below all of them;
// or nil. It picks tables by their bounds, since filters know nothing of range tombstones.
func (v version) coveringTombstones(key []byte, seq uint64, state *State) (_ *rangedel.Set, baseSeq uint64, _ error) {
	if state.TxWrites != nil {
		if set := state.TxWrites.RangeTombstones(); set.Containing(key, seq, state.TxSeq) != nil {
			return set, TxBaseSeq, nil
		}
	}
	for i := len(v.Memtables) - 1; i >= 0; i-- {
		if set := v.Memtables[i].RangeTombstones(); set != nil && set.Containing(key, seq, state.Seq) != nil {
			return set, v.Memtables[i].BaseSeq(), nil
		}
	}
	for i := 0; v.RangeDeletes && i < len(v.Runs); i++ {
		if table := v.Runs[i].Find(key); table != nil && table.MaxSeq > seq {
			if set, err := table.Sections.RangeTombstones(); err != nil || set.Containing(key, seq, state.Seq) != nil {
				return set, max(table.MinSeq, 1) - 1, err
			}
		}
	}
	return nil, 0, nil
}

// An Outcome is what a lookup learned of its key.
type Outcome uint8

// The outcomes.
const (
	Absent Outcome = iota
	Found
	Deleted
	Expired
	RangeDeleted
)

// outcome says whether the newest visible version of key is a live value, and if not, why.
func (v version) outcome(key []byte, newest *entry.Version, state *State) (Outcome, error) {
	switch {
	case newest.Kind == entry.Tombstone:
		return Deleted, nil
	case newest.Kind == entry.Expiring && state.expired(v.Tree, newest):
		return Expired, nil
	}
	if set, _, err := v.coveringTombstones(key, newest.Seq, state); set != nil || err != nil {
		return RangeDeleted, err
	}
	return Found, nil
}

// pinForRead is Pin for a read of many keys. It also sets the state's time and
// sequence number, unless a snapshot has.
func pinForRead(t *tree.Tree, state *State) (*tree.Version, error) {
	if v := state.ownVersion(); v != nil {
		if t.Current() == nil || !v.TryPin() {
			return nil, base.ErrClosed
		}
		return v, nil
	}
	for {
		v, err := t.Pin()
		if err != nil || state.Snapshot != nil {
			return v, err
		}
		state.Time = t.Snapshots.Now()
		// The version must hold every write that was committed by that time.
		state.loadSeq(v)
		if t.Current() == v {
			return v, nil
		}
		v.Unpin()
	}
}
