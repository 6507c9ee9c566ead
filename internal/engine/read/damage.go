package read

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Damage repeats the reads that are known to have met damage, and returns the error of the first that still fails.
func Damage(t *tree.Tree) error {
	v := t.Current()
	if v == nil {
		return nil
	}
	for _, loss := range slices.Concat(t.Suspects.All(), v.Losses) {
		if err := readAgain(t, loss); err != nil {
			return err
		}
		t.Suspects.Remove(loss)
	}
	return nil
}

func readAgain(t *tree.Tree, loss *damage.Loss) error {
	if loss.OnlyValue {
		return Get(t, loss.Span.Start, &Lookup{WantValue: true})
	}
	s, err := NewScan(t, loss.Span, &State{})
	if err != nil {
		return err
	}
	defer s.Close()
	for on := s.Seek(nil, nil, true); on; {
		on = s.Step()
	}
	return s.Err
}

// LostWrites returns an error for each recorded loss of entries that the latest reader can meet.
func LostWrites(v *tree.Version) (damage []error) {
	state := State{Seq: v.Seq()}
	for _, loss := range v.LostEntries().Overlapping(keys.Range{}) {
		if (version{v}).affectsRange(loss, loss.Span, &state) {
			damage = append(damage, &loss.Cause)
		}
	}
	return damage
}

// ObsoleteLosses returns the recorded losses that flushed writes have replaced for every reader.
func ObsoleteLosses(t *tree.Tree) map[*damage.Loss]bool {
	v, err := t.Pin()
	if err != nil {
		return nil
	}
	defer v.Unpin()
	if len(v.Losses) == 0 {
		return nil
	}
	readers := t.Snapshots.Readers()
	oldest := State{Seq: min(readers.Oldest(), v.FlushedSeq)}
	obsolete := map[*damage.Loss]bool{}
	for _, loss := range v.Losses {
		if loss.OnlyValue {
			l := Lookup{State: State{Seq: v.FlushedSeq, Time: readers.Latest()}}
			err := version{v}.get(loss.Span.Start, keys.Hash(loss.Span.Start), &l)
			obsolete[loss] = err == nil && (l.Outcome != Found || l.foundSeq != loss.MaxSeq)
		} else {
			obsolete[loss] = oldest.Seq > loss.MaxSeq && !(version{v}).affectsRange(loss, loss.Span, &oldest)
		}
	}
	return obsolete
}
