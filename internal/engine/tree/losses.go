package tree

import (
	"bytes"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Damaged bytes are described by an tablefile.Loss: a range of keys and of sequence numbers in
// which writes may be missing. A read learns of one from the table that it reads. A compaction
// that meets one goes on without those writes, and records the loss in the manifest, from which
// later reads learn of it. Either way the same rule holds: a read fails if a lost write could
// change its result. None can once a newer write has replaced the key or deleted the range.
//
// What lies under a loss stays in the tables, so that Repair can offer it as out of date.
// A damaged value keeps its entry and goes on failing its checksum, so its loss is only for read.Damage.

// Losses is a set of losses of entries, ordered for searching.
type Losses struct {
	sorted []*tablefile.Loss // by their starts
	reach  [][]byte          // reach[i] is the latest end in sorted[:i+1]
}

// LostEntries returns those of the version's losses that are of more than a value, or nil.
func (v *Version) LostEntries() *Losses { return v.lostEntries }

func newLosses(list []*tablefile.Loss) *Losses {
	s := &Losses{sorted: slices.DeleteFunc(slices.Clone(list), func(l *tablefile.Loss) bool { return l.OnlyValue })}
	if len(s.sorted) == 0 {
		return nil
	}
	slices.SortFunc(s.sorted, func(a, b *tablefile.Loss) int { return bytes.Compare(a.Span.Start, b.Span.Start) })
	reach := s.sorted[0].Span.End
	for _, l := range s.sorted {
		reach = keys.LaterEnd(reach, l.Span.End)
		s.reach = append(s.reach, reach)
	}
	return s
}

// Overlapping returns the losses that overlap span. A nil set has none.
func (s *Losses) Overlapping(span keys.Range) (found []*tablefile.Loss) {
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

// editLosses returns the losses of old without the obsolete ones, and with those of found that are new.
func editLosses(old []*tablefile.Loss, obsolete map[*tablefile.Loss]bool, found []*tablefile.Loss) []*tablefile.Loss {
	losses := slices.DeleteFunc(slices.Clone(old), func(l *tablefile.Loss) bool { return obsolete[l] })
	kept := len(losses)
	for _, loss := range found {
		sameValue := func(l *tablefile.Loss) bool { return l.OnlyValue && l.MaxSeq == loss.MaxSeq && sameSpan(l, loss) }
		if !loss.OnlyValue || !slices.ContainsFunc(losses[:kept], sameValue) {
			losses = append(losses, loss)
		}
	}
	return losses
}

func sameSpan(a, b *tablefile.Loss) bool {
	return bytes.Equal(a.Span.Start, b.Span.Start) && bytes.Equal(a.Span.End, b.Span.End)
}

// maxNoted bounds the list of damage that reads have met.
const maxNoted = 100

// Suspects holds the losses that reads have met. They are not recorded, since the damaged file still speaks for itself.
type Suspects struct {
	mu     sync.Mutex
	losses []*tablefile.Loss // guarded by mu
}

// NoteDamage returns err, the error of a read. If that is a loss, it joins the Suspects.
func (v *Version) NoteDamage(err error) error {
	loss, ok := errors.AsType[*tablefile.Loss](err)
	if !ok {
		return err
	}
	// A damaged value may have been moved since. Its record names the file in which it went bad.
	for _, recorded := range v.Losses {
		if recorded == loss || recorded.OnlyValue && loss.OnlyValue && sameSpan(recorded, loss) {
			return &recorded.Cause
		}
	}
	n := &v.Tree.Suspects
	n.mu.Lock()
	defer n.mu.Unlock()
	known := slices.ContainsFunc(n.losses, func(l *tablefile.Loss) bool { return sameSpan(l, loss) })
	if !known && len(n.losses) < maxNoted {
		n.losses = append(n.losses, loss)
	}
	return &loss.Cause
}

// All returns the suspects.
func (s *Suspects) All() []*tablefile.Loss {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.losses)
}

// Remove forgets a loss that reads no longer meet.
func (s *Suspects) Remove(loss *tablefile.Loss) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.losses = slices.DeleteFunc(s.losses, func(l *tablefile.Loss) bool { return l == loss })
}
