package tree

import (
	"bytes"
	"errors"
	"slices"
	"sort"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/sstable"
)

// Damaged bytes are described by an sstable.Loss: a range of keys and of sequence numbers in
// which writes may be missing. A read learns of one from the table that it reads. A compaction
// that meets one goes on without those writes, and records the loss in the manifest, from which
// later reads learn of it. Either way the same rule holds: a read fails if a lost write could
// change its result. None can once a newer write has replaced the key or deleted the range.
//
// What lies under a loss stays in the tables, so that Repair can offer it as out of date.
// A damaged value keeps its entry and goes on failing its checksum, so its loss is only for Damage.

// Losses is a set of losses of entries, ordered for searching.
type Losses struct {
	sorted []*sstable.Loss // by their starts
	reach  [][]byte        // reach[i] is the latest end in sorted[:i+1]
}

// LostEntries returns those of the version's losses that are of more than a value, or nil.
func (v *Version) LostEntries() *Losses { return v.lostEntries }

func newLosses(list []*sstable.Loss) *Losses {
	s := &Losses{sorted: slices.DeleteFunc(slices.Clone(list), func(l *sstable.Loss) bool { return l.OnlyValue })}
	if len(s.sorted) == 0 {
		return nil
	}
	slices.SortFunc(s.sorted, func(a, b *sstable.Loss) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	reach := s.sorted[0].Span.End
	for _, l := range s.sorted {
		reach = keys.LaterEnd(reach, l.Span.End)
		s.reach = append(s.reach, reach)
	}
	return s
}

// Overlapping returns the losses that overlap span. A nil set has none.
func (s *Losses) Overlapping(span keys.Range) (found []*sstable.Loss) {
	if s == nil {
		return nil
	}
	first := sort.Search(len(s.reach), func(i int) bool { return keys.Before(span.Start, s.reach[i]) })
	for _, l := range s.sorted[first:] {
		if !keys.Before(l.Span.Start, span.End) {
			break
		}
		if l.Span.Overlaps(span) {
			found = append(found, l)
		}
	}
	return found
}

// affectsRange reports whether a write of the loss may count in span, for a reader in state.
func (v *Version) affectsRange(loss *sstable.Loss, span keys.Range, state *ReadState) bool {
	rest := span.Intersect(loss.Span)
	if state.Seq < loss.MinSeq || rest.Empty() {
		return false
	}
	for {
		set, baseSeq, err := v.coveringTombstones(rest.Start, loss.MaxSeq, state)
		if set == nil || err != nil {
			return true
		}
		deleted := set.Containing(rest.Start, loss.MaxSeq, state.lastSeenAbove(baseSeq))
		if deleted.Covers(rest) {
			return false
		}
		rest.Start = deleted.End
	}
}

// affectsKey is affectsRange for a key whose newest readable version is seq, or 0 if there is none.
func (v *Version) affectsKey(loss *sstable.Loss, key []byte, seq uint64, state *ReadState) bool {
	return seq <= loss.MaxSeq && loss.MayHold(key) && v.affectsRange(loss, keys.Single(key), state)
}

// checkLookup returns a recorded loss that may make the result in l wrong, or nil.
func (v *Version) checkLookup(key []byte, l *Lookup) error {
	for _, loss := range v.lostEntries.Overlapping(keys.Single(key)) {
		if v.affectsKey(loss, key, l.foundSeq, &l.ReadState) {
			return loss
		}
	}
	return nil
}

// checkBlockError returns err, which came from reading the block of key, unless the lookup can do without that block.
func (v *Version) checkBlockError(err error, key []byte, l *Lookup) error {
	if loss, ok := errors.AsType[*sstable.Loss](err); ok && !v.affectsKey(loss, key, 0, &l.ReadState) {
		return nil
	}
	return err
}

// lossesIn returns the losses in span that are recorded, or that the cursors have passed since the last seek.
func (s *Scan) lossesIn(span keys.Range) []*sstable.Loss {
	found := s.version.lostEntries.Overlapping(span)
	for _, loss := range s.skipped {
		if loss.Span.Overlaps(span) {
			found = append(found, loss)
		}
	}
	return found
}

// checked returns on, the result of a move, unless that move may have passed a lost write.
func (s *Scan) checked(on bool) bool {
	if s.version.lostEntries == nil && len(s.skipped) == 0 {
		return on
	}
	return s.checkMove()
}

func (s *Scan) checkMove() bool {
	if s.Err != nil {
		return false
	}
	passed := s.passedSinceCheck()
	onlyKey := s.Key != nil && keys.Single(s.Key).Covers(passed)
	for _, loss := range s.lossesIn(passed) {
		if onlyKey && !s.version.affectsKey(loss, s.Key, s.Newest.Seq, &s.state) {
			continue
		}
		if s.version.affectsRange(loss, passed, &s.state) {
			s.Key, s.Err = nil, s.version.noteDamage(loss)
			return false
		}
	}
	return s.Key != nil
}

// passedSinceCheck returns the range from checkedTo through the key that s is on, and moves checkedTo past it.
func (s *Scan) passedSinceCheck() keys.Range {
	passed := s.Span
	if s.Forward {
		passed.Start = s.checkedTo
	} else {
		passed.End = s.checkedTo
	}
	switch {
	case s.Key == nil:
	case s.Forward:
		passed.End = keys.After(s.Key)
		s.checkedTo = passed.End
	default:
		passed.Start = bytes.Clone(s.Key)
		s.checkedTo = passed.Start
	}
	return passed
}
