package damage

import (
	"bytes"
	"slices"
	"sort"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// A Set holds losses of entries, ordered for searching.
type Set struct {
	sorted []*Loss  // by their starts
	reach  [][]byte // reach[i] is the latest end in sorted[:i+1]
}

// NewSet returns those of the losses that are of more than a value, or nil.
func NewSet(list []*Loss) *Set {
	s := &Set{sorted: slices.DeleteFunc(slices.Clone(list), func(l *Loss) bool { return l.OnlyValue })}
	if len(s.sorted) == 0 {
		return nil
	}
	slices.SortFunc(s.sorted, func(a, b *Loss) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	reach := s.sorted[0].Span.End
	for _, l := range s.sorted {
		reach = keys.LaterEnd(reach, l.Span.End)
		s.reach = append(s.reach, reach)
	}
	return s
}

// Overlapping returns the losses that overlap span. A nil set has none.
func (s *Set) Overlapping(span keys.Range) (found []*Loss) {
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

// Edit returns the losses of old without the obsolete ones, and with those of found that are new.
func Edit(old []*Loss, obsolete map[*Loss]bool, found []*Loss) []*Loss {
	losses := slices.DeleteFunc(slices.Clone(old), func(l *Loss) bool { return obsolete[l] })
	kept := len(losses)
	for _, loss := range found {
		sameValue := func(l *Loss) bool { return l.OnlyValue && l.MaxSeq == loss.MaxSeq && sameSpan(l, loss) }
		if !loss.OnlyValue || !slices.ContainsFunc(losses[:kept], sameValue) {
			losses = append(losses, loss)
		}
	}
	return losses
}

func sameSpan(a, b *Loss) bool {
	return bytes.Equal(a.Span.Start, b.Span.Start) && bytes.Equal(a.Span.End, b.Span.End)
}
