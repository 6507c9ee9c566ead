package read

import (
	"cmp"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/liveness"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// An estimator sums up a range from the oldest run to the newest memtable. Each adds its own live
// keys, and takes away those that it replaces, which are as likely to be live as any older key.
type estimator struct {
	version *tree.Version
	span    keys.Range
	now     int64
	// openOnly makes it go by the manifest for the tables that nothing has read yet.
	openOnly bool

	live, distinct, bytes float64
	err                   error // the first
}

// Estimate returns about how many live keys span holds, and how many bytes it takes on disk. It reads
// no data block and, with openOnly, no table that is unread so far. After an error, the figures are rougher.
func Estimate(v *tree.Version, span keys.Range, openOnly bool) (liveKeys, bytes uint64, _ error) {
	if span.Empty() {
		return 0, 0, nil
	}
	e := estimator{version: v, span: span, now: v.Tree.Snapshots.Clock.Peek(), openOnly: openOnly}
	for i := range slices.Backward(v.Runs) {
		e.add(e.runShare(i))
	}
	for i := range v.Memtables {
		e.add(e.memtableShare(i))
	}
	return uint64(e.live + 0.5), uint64(e.bytes + 0.5), e.err
}

func (e *estimator) add(s liveness.Share) {
	if replaced := min(s.Replacing, e.distinct); replaced > 0 {
		e.live -= e.live * replaced / e.distinct
		e.distinct -= replaced
	}
	e.live += s.Live
	e.distinct += s.Keys
	e.bytes += s.Bytes
}

func (e *estimator) mayRead(t *tree.Table) bool { return !e.openOnly || t.Sections.WasRead() }

func (e *estimator) runShare(run int) (sum liveness.Share) {
	for _, t := range e.version.Runs[run].Overlapping(e.span) {
		share := t.Sections.AssumedShare(e.now)
		deleted := e.deletedAbove(run, t.Bounds.Intersect(e.span))
		coversTable := func(s *rangedel.Set) bool { return s.Covers(t.Bounds, 0, entry.MaxSeq) }
		if e.span.Covers(t.Bounds) && slices.ContainsFunc(deleted, coversTable) {
			share = liveness.Share{Bytes: share.Bytes}
		} else if e.mayRead(t) {
			var err error
			share, err = t.Sections.Share(e.span, e.now, deleted)
			e.err = cmp.Or(e.err, err)
		}
		sum.Add(share)
	}
	return sum
}

// deletedAbove returns the sets of range tombstones that are newer than a run, and hold a part of span.
func (e *estimator) deletedAbove(run int, span keys.Range) (sets []*rangedel.Set) {
	for _, mem := range e.version.Memtables {
		sets = append(sets, mem.RangeTombstones())
	}
	for i := 0; i < run && e.version.RangeDeletes; i++ {
		for _, t := range e.version.Runs[i].Overlapping(span) {
			if e.mayRead(t) {
				set, err := t.Sections.RangeTombstones()
				sets, e.err = append(sets, set), cmp.Or(e.err, err)
			}
		}
	}
	return slices.DeleteFunc(sets, func(s *rangedel.Set) bool { return s.Overlapping(span, 0, entry.MaxSeq) == nil })
}

// memtableShare visits each of a memtable's keys in the span or, for the whole store, a sample of them.
func (e *estimator) memtableShare(index int) (sum liveness.Share) {
	mem := e.version.Memtables[index]
	add := func(key []byte, newest *entry.Version, weight float64) {
		for _, newer := range e.version.Memtables[index:] {
			if newer.RangeTombstones().Containing(key, newest.Seq, entry.MaxSeq) != nil {
				return
			}
		}
		sum.Keys += weight
		if newest.Live(e.now) {
			sum.Live += weight
		}
		if e.replaces(index, key, newest.Kind) {
			sum.Replacing += weight
		}
	}
	if e.span.Covers(keys.Range{}) {
		mem.Sample(add)
		sum.Bytes = float64(mem.Size())
		return sum
	}
	seq := e.version.Seq()
	var sorted iterator.Merging
	sorted.Init(mem.AppendSources(seq, nil))
	defer sorted.Close()
	var newest entry.Version
	for key := sorted.SeekGE(e.span.Start); key != nil && keys.Before(key, e.span.End); key = sorted.Step() {
		if found, _ := sorted.At(seq, &newest); found { // only a file can fail to be read
			add(key, &newest, 1)
			sum.Bytes += float64(len(key) + len(newest.Value))
		}
	}
	return sum
}

// replaces is Replaces for a write in one of the memtables.
func (e *estimator) replaces(index int, key []byte, kind entry.Kind) bool {
	var older entry.Version
	for i, mem := range slices.Backward(e.version.Memtables[:index+1]) {
		if mem.RangeTombstones().Containing(key, 0, entry.MaxSeq) != nil {
			return false
		}
		if i < index && mem.GetAt(key, entry.MaxSeq, &older) {
			return true
		}
	}
	return replaces(e.version.Runs, key, kind, e.mayRead)
}

// Replaces reports whether the older runs seem to have an entry for key that no range tombstone hides.
// Where there is no filter to ask, it assumes that they do if the new write is of the kind Tombstone.
func Replaces(older []tree.Run, key []byte, kind entry.Kind) bool {
	return replaces(older, key, kind, func(*tree.Table) bool { return true })
}

func replaces(older []tree.Run, key []byte, kind entry.Kind, mayRead func(*tree.Table) bool) bool {
	hash := keys.Hash(key)
	for i := range older {
		t := older[i].Find(key)
		if t == nil {
			continue
		}
		found := kind == entry.Tombstone && t.Keys > 0
		if t.Sections.Filtered() && mayRead(t) {
			found, _ = t.Sections.MayContain(hash) // an estimate can do without a table that cannot be read
		}
		if found {
			return true
		}
		if t.RangeTombstones > 0 && mayRead(t) {
			if deleted, _ := t.Sections.RangeTombstones(); deleted.Containing(key, 0, entry.MaxSeq) != nil {
				return false
			}
		}
	}
	return false
}
