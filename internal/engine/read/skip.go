package read

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
)

// When a scan steps over many deleted, expired or too new keys in a row, the tree keeps that range and the scan's
// sequence number in memory. For later scans, this dead range acts as a range tombstone with that sequence number:
// they pass every table and every memtable entry in it that is no newer. They visit only what was written there
// since, and then extend the range.
//
// A reader takes the set of dead ranges when it begins, so none is newer than the reader. A snapshot keeps its own
// set from then on. A range that is dead only by a transaction's own writes stays in that transaction's set.

// skipState is what a Scan needs to use the dead ranges that are known, and to find more.
type skipState struct {
	known *deadrange.Set
	ahead *deadrange.Range // the next known range as of the last seek or dead key, or nil
	// inside is ahead while the scan is in that range, or else nil. Once some sources
	// have skipped it, the others may show versions that those would have hidden.
	inside  *deadrange.Range
	expired deadrange.Expired // all that the scan has relied on

	// The dead keys in a row that the present move has passed. In a transaction,
	// committed starts anew after each key that is dead only by the transaction's own writes.
	committed, own stretch
	ownWrites      bool // own has such a key
}

// A stretch is dead keys in a row.
type stretch struct {
	from  []byte // where it begins: its start, or going backwards its end
	begun bool
	steps int
}

func (r *stretch) begin(from []byte) { r.from, r.begun = append(r.from[:0], from...), true }

func (r *stretch) extend(key []byte, forward bool) {
	r.steps++
	if !r.begun {
		r.begin(key)
		if !forward {
			r.from = append(r.from, 0)
		}
	}
}

// seek moves to the first live key from the bound from on, in the scan's direction.
func (s *Scan) seek(from []byte) bool {
	d := iterator.Deletion{Direction: 1}
	if s.Forward {
		s.ahead = s.known.FirstAfter(from)
	} else {
		s.ahead, d.Direction = s.known.LastBefore(from), -1
	}
	s.inside = nil
	if s.ahead != nil && s.startsIn(from, s.ahead) {
		s.enterAhead()
	}
	if s.inside != nil {
		d = s.deletion(s.inside.Range, s.inside.Seq)
	}
	s.ownWrites = d.Seq >= TxBaseSeq
	if !s.ownWrites {
		s.committed.begin(from)
	}
	if s.state.TxWrites != nil {
		s.own.begin(from)
	}
	s.checkedTo, s.skipped = append(s.checkedTo[:0], from...), nil
	on := s.checked(s.advanceToLive(s.merged.SeekPast(from, d)))
	s.committed.begun, s.own.begun, s.ownWrites = false, false, false
	return on
}

// startsIn reports whether a seek to from starts in r, which does not lie behind it.
func (s *Scan) startsIn(from []byte, r *deadrange.Range) bool {
	if s.Forward {
		return bytes.Compare(r.Start, from) <= 0
	}
	return r.Covers(keys.Range{Start: r.Start, End: from})
}

// passed reports whether r lies behind key.
func (s *Scan) passed(r *deadrange.Range, key []byte) bool {
	if s.Forward {
		return !keys.Before(key, r.End)
	}
	return bytes.Compare(key, r.Start) < 0
}

// enterAhead sets inside to ahead, if that holds at the scan's time.
func (s *Scan) enterAhead() {
	if r := s.ahead; s.state.Time.Expired(&entry.Version{Seq: r.Expired.Seq, Expiry: r.Expired.Expiry}) {
		s.inside = r
		s.expired.Add(r.Expired)
	}
}

// followRanges brings ahead and inside up to date for a scan that is on key.
func (s *Scan) followRanges(key []byte) {
	if s.ahead != nil && s.passed(s.ahead, key) {
		s.inside = nil
		if s.Forward {
			s.ahead = s.known.FirstAfter(key)
		} else {
			s.ahead = s.known.LastBefore(keys.After(key))
		}
	}
	if s.inside == nil && s.ahead != nil && s.ahead.Contains(key) {
		s.enterAhead()
	}
}

// deletion returns what lets the sources skip the versions in span up to seq.
func (s *Scan) deletion(span keys.Range, seq uint64) iterator.Deletion {
	if seq >= s.state.Seq { // the scan sees no later committed write either
		seq = max(seq, TxBaseSeq-1)
	}
	if s.Forward {
		return iterator.Deletion{Seq: seq, Bound: span.End, Direction: 1}
	}
	return iterator.Deletion{Seq: seq, Bound: span.Start, Direction: -1}
}

// hiddenBy returns the range that hides the version Newest of key, which is a
// known dead range or a range tombstone. If there is none, the result's Seq is 0.
func (s *Scan) hiddenBy(key []byte) (iterator.Deletion, error) {
	if s.inside != nil && s.passed(s.inside, key) {
		s.inside = nil
	}
	if s.inside != nil && s.Newest.Seq <= s.inside.Seq {
		return s.deletion(s.inside.Range, s.inside.Seq), nil
	}
	if !s.rangeDeletes {
		return iterator.Deletion{}, nil
	}
	set, baseSeq, err := s.version.coveringTombstones(key, s.Newest.Seq, &s.state)
	if set == nil || err != nil {
		return iterator.Deletion{}, err
	}
	upTo := s.state.lastSeenAbove(baseSeq)
	if s.Newest.Seq <= baseSeq { // every tombstone of the set hides what is this old
		extent, _ := set.Extent(key, 0, upTo)
		return s.deletion(extent, baseSeq), nil
	}
	t := set.Containing(key, s.Newest.Seq, upTo)
	return s.deletion(t.Range, t.Seq), nil
}

// passDead moves on from key, which is dead, and returns the next key that may be
// live. Found says that Newest is a version of key, and d is what hides that, if anything.
func (s *Scan) passDead(key []byte, found bool, d iterator.Deletion) []byte {
	s.DeadKeys++
	s.followRanges(key)
	if s.inside != nil && s.inside.Seq >= d.Seq {
		d = s.deletion(s.inside.Range, s.inside.Seq)
	}
	if s.state.TxWrites != nil {
		s.own.extend(key, s.Forward)
	}
	if d.Seq >= TxBaseSeq || found && s.Newest.Seq > TxBaseSeq {
		s.ownWrites = true
		s.finish(&s.committed, key, s.state.Seq)
	} else {
		s.committed.extend(key, s.Forward)
	}
	if d.Seq == 0 {
		return s.merged.Step()
	}
	return s.merged.Skip(d)
}

// endStretches ends the move's dead keys before key, or at the end of the span if key is nil.
func (s *Scan) endStretches(key []byte) {
	s.finish(&s.committed, key, s.state.Seq)
	if s.ownWrites {
		s.finish(&s.own, key, s.state.TxSeq)
	}
	s.own.begun, s.own.steps, s.ownWrites = false, 0, false
}

// finish ends r before key, and remembers it as dead at seq if it took many steps.
func (s *Scan) finish(r *stretch, key []byte, seq uint64) {
	steps := r.steps
	r.begun, r.steps = false, 0
	if s.Err != nil || !s.known.WorthAdding(steps) {
		return
	}
	span := keys.Range{Start: r.from, End: key}
	if !s.Forward {
		span = (keys.Range{End: r.from})
		if key != nil {
			span.Start = keys.After(key)
		}
	}
	if span = span.Intersect(s.Span); span.Empty() { // only a damaged table has keys out of order
		return
	}
	if len(s.lossesIn(span)) > 0 { // it may hold live keys that cannot be read
		return
	}
	dead, before := &deadrange.Range{Range: span.Clone(), Seq: seq, Expired: s.expired}, s.known
	s.known = before.With(dead)
	if s.state.Snapshot != nil {
		s.state.Snapshot.dead.Add(dead, before, s.known)
	}
	if v := s.version; seq <= v.Committed.Load() { // every later reader sees those writes
		v.Dead.Add(dead, before, s.known)
	}
}
