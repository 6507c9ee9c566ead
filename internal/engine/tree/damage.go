package tree

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/sstable"
)

// maxNoted bounds the list of damage that reads have met.
const maxNoted = 100

// notedDamage holds the losses that reads have met. They are not recorded, since the damaged file still speaks for itself.
type notedDamage struct {
	mu     sync.Mutex
	losses []*sstable.Loss // guarded by mu
}

func sameSpan(a, b *sstable.Loss) bool {
	return bytes.Equal(a.Span.Start, b.Span.Start) && bytes.Equal(a.Span.End, b.Span.End)
}

// noteDamage returns err, the error of a read. If that is a loss, Damage will look into it.
func (v *Version) noteDamage(err error) error {
	loss, ok := errors.AsType[*sstable.Loss](err)
	if !ok {
		return err
	}
	// A damaged value may have been moved since. Its record names the file in which it went bad.
	for _, recorded := range v.Losses {
		if recorded == loss || recorded.OnlyValue && loss.OnlyValue && sameSpan(recorded, loss) {
			return &recorded.Cause
		}
	}
	n := &v.tree.noted
	n.mu.Lock()
	defer n.mu.Unlock()
	known := slices.ContainsFunc(n.losses, func(l *sstable.Loss) bool { return sameSpan(l, loss) })
	if !known && len(n.losses) < maxNoted {
		n.losses = append(n.losses, loss)
	}
	return &loss.Cause
}

// Damage repeats the reads that are known to have met damage, and returns the error of the first that still fails.
func (t *Tree) Damage() error {
	v := t.Current()
	if v == nil {
		return nil
	}
	n := &t.noted
	n.mu.Lock()
	suspects := slices.Concat(n.losses, v.Losses)
	n.mu.Unlock()
	for _, loss := range suspects {
		if err := t.readAgain(loss); err != nil {
			return err
		}
		n.mu.Lock()
		n.losses = slices.DeleteFunc(n.losses, func(l *sstable.Loss) bool { return l == loss })
		n.mu.Unlock()
	}
	return nil
}

func (t *Tree) readAgain(loss *sstable.Loss) error {
	if loss.OnlyValue {
		return t.Get(loss.Span.Start, &Lookup{WantValue: true})
	}
	var s Scan
	if err := t.StartScan(&s, loss.Span, ReadState{}); err != nil {
		return err
	}
	defer s.Close()
	for on := s.SeekGE(nil); on; {
		on = s.Step()
	}
	return s.Err
}

// LostWrites returns an error for each recorded loss of entries that the latest reader can meet.
func (v *Version) LostWrites() (damage []error) {
	state := ReadState{Seq: v.Seq()}
	for _, loss := range v.lostEntries.Overlapping(keys.Range{}) {
		if v.affectsRange(loss, loss.Span, &state) {
			damage = append(damage, &loss.Cause)
		}
	}
	return damage
}

// obsoleteLosses returns the recorded losses that flushed writes have replaced for every reader.
func (t *Tree) obsoleteLosses() map[*sstable.Loss]bool {
	v, err := t.Pin()
	if err != nil {
		return nil
	}
	defer v.Unpin()
	if len(v.Losses) == 0 {
		return nil
	}
	readers := t.Snapshots.Readers()
	oldest := ReadState{Seq: min(readers.Oldest(), v.FlushedSeq)}
	obsolete := map[*sstable.Loss]bool{}
	for _, loss := range v.Losses {
		if loss.OnlyValue {
			l := Lookup{ReadState: ReadState{Seq: v.FlushedSeq, Time: readers.latest}, pinned: true}
			err := v.get(loss.Span.Start, keys.Hash(loss.Span.Start), &l)
			obsolete[loss] = err == nil && (l.Outcome != Found || l.foundSeq != loss.MaxSeq)
		} else {
			obsolete[loss] = oldest.Seq > loss.MaxSeq && !v.affectsRange(loss, loss.Span, &oldest)
		}
	}
	return obsolete
}

// editLosses returns the losses of old without the obsolete ones, and with those of found that are new.
func editLosses(old []*sstable.Loss, obsolete map[*sstable.Loss]bool, found []*sstable.Loss) []*sstable.Loss {
	losses := slices.DeleteFunc(slices.Clone(old), func(l *sstable.Loss) bool { return obsolete[l] })
	kept := len(losses)
	for _, loss := range found {
		sameValue := func(l *sstable.Loss) bool { return l.OnlyValue && l.MaxSeq == loss.MaxSeq && sameSpan(l, loss) }
		if !loss.OnlyValue || !slices.ContainsFunc(losses[:kept], sameValue) {
			losses = append(losses, loss)
		}
	}
	return losses
}
