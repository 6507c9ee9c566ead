package read

import (
	"bytes"
	"errors"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// A read fails if a lost write could change its result. See package damage.

// affectsRange reports whether a write of the loss may count in span, for a reader in state.
func (v version) affectsRange(loss *damage.Loss, span keys.Range, state *State) bool {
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
func (v version) affectsKey(loss *damage.Loss, key []byte, seq uint64, state *State) bool {
	return seq <= loss.MaxSeq && loss.MayHold(key) && v.affectsRange(loss, keys.Single(key), state)
}

// checkLookup returns a recorded loss that may make the result in l wrong, or nil.
func (v version) checkLookup(key []byte, l *Lookup) error {
	for _, loss := range v.LostEntries().Overlapping(keys.Single(key)) {
		if v.affectsKey(loss, key, l.foundSeq, &l.State) {
			return loss
		}
	}
	return nil
}

// checkBlockError returns err, which came from reading the block of key, unless the lookup can do without that block.
func (v version) checkBlockError(err error, key []byte, l *Lookup) error {
	if loss, ok := errors.AsType[*damage.Loss](err); ok && !v.affectsKey(loss, key, 0, &l.State) {
		return nil
	}
	return err
}

// lossesIn returns the losses in span that are recorded, or that the cursors have passed since the last seek.
func (s *Scan) lossesIn(span keys.Range) []*damage.Loss {
	found := s.version.LostEntries().Overlapping(span)
	for _, loss := range s.skipped {
		if loss.Span.Overlaps(span) {
			found = append(found, loss)
		}
	}
	return found
}

// checked returns on, the result of a move, unless that move may have passed a lost write.
func (s *Scan) checked(on bool) bool {
	if s.mayMeetLoss() {
		return s.checkMove()
	}
	return on
}

func (s *Scan) mayMeetLoss() bool { return s.version.LostEntries() != nil || len(s.skipped) > 0 }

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
			s.Key, s.Err = nil, s.version.NoteDamage(loss)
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
