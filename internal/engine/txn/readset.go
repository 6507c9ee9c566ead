// Package txn holds what a transaction has read and written, and checks whether
// another write has changed what it read. It also has the queue in which contending Updates take turns.
package txn

import (
	"bytes"
	"math"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A ReadSet is the keys and ranges that a transaction has read, whether or not it
// found anything there.
type ReadSet struct {
	// FirstExpiry is when the first of the values that were read expires, or math.MaxInt64.
	FirstExpiry int64

	clockSeq uint64 // see snapshot.Snapshot.SeqBeforeTime
	validSeq uint64 // the sequence number up to which no write has changed what was read

	keys     map[string]struct{}
	sortOnce sync.Once // other Updates check their writes against a frozen ReadSet
	sorted   [][]byte  // the keys again, once ranges have to be checked against them
	scans    []*ScannedRange
	ranges   *rangedel.Set // the scans as a searchable set, made by Freeze
}

// A ScannedRange is the smallest range that covers all the keys that one iterator has passed.
type ScannedRange struct {
	span keys.Range
	used bool
}

// Extend adds span, which it keeps.
func (s *ScannedRange) Extend(span keys.Range) {
	switch {
	case span.Empty():
	case s.used:
		s.span = s.span.Hull(span)
	default:
		s.span, s.used = span, true
	}
}

// Start readies r for a transaction that reads the snapshot s.
func (r *ReadSet) Start(s *snapshot.Snapshot) {
	r.FirstExpiry, r.clockSeq, r.validSeq = math.MaxInt64, s.SeqBeforeTime, s.Seq
}

// AddKey notes that key was read.
func (r *ReadSet) AddKey(key []byte) {
	if r.keys == nil {
		r.keys = make(map[string]struct{})
	}
	r.keys[string(key)] = struct{}{}
}

// AddScan returns the record for a new iterator to extend.
func (r *ReadSet) AddScan() *ScannedRange {
	r.scans = append(r.scans, new(ScannedRange))
	return r.scans[len(r.scans)-1]
}

// Freeze ends the recording of reads. It must be called before the methods below.
// Calling it again changes nothing, so other goroutines may be using those methods by then.
func (r *ReadSet) Freeze() {
	if r.scans == nil {
		return
	}
	var spans []rangedel.Tombstone
	for _, s := range r.scans {
		if s.used {
			spans = append(spans, rangedel.Tombstone{Range: s.span, Seq: entry.MaxSeq})
		}
	}
	r.scans, r.ranges = nil, r.ranges.With(spans...)
}

// ConflictsWith reports whether any of the encoded writes changes what was read.
func (r *ReadSet) ConflictsWith(writes []byte) bool {
	for w := range entry.Writes(writes) {
		if w.Kind == entry.RangeTombstone {
			if r.overlap(w.Range()) {
				return true
			}
		} else if _, read := r.keys[string(w.Key)]; read || r.ranges.Containing(w.Key, 0, entry.MaxSeq) != nil {
			return true
		}
	}
	return false
}

func (r *ReadSet) overlap(span keys.Range) bool {
	sorted := r.sortedKeys()
	first, _ := slices.BinarySearchFunc(sorted, span.Start, bytes.Compare)
	return first < len(sorted) && keys.Before(sorted[first], span.End) || r.ranges.Overlapping(span, 0, entry.MaxSeq) != nil
}

func (r *ReadSet) sortedKeys() [][]byte {
	r.sortOnce.Do(func() {
		for key := range r.keys {
			r.sorted = append(r.sorted, []byte(key))
		}
		slices.SortFunc(r.sorted, bytes.Compare)
	})
	return r.sorted
}

// Validate returns ErrConflict if a write after the snapshot changed what was read.
// Otherwise it remembers how far it has checked, so that the second call, which the
// commit pipeline makes while other writers wait, has little left to check.
//
// It looks for such writes in the memtables and tables, where the transaction's
// snapshot keeps compaction from dropping them. So plain writes need no bookkeeping.
func (r *ReadSet) Validate(t *tree.Tree) error {
	present := t.Snapshots.LastOrdered()
	if present == r.validSeq {
		return nil
	}
	v, err := t.Pin()
	if err != nil {
		return err
	}
	defer v.Unpin()
	for _, m := range v.Memtables {
		if r.changedIn(m) {
			return base.ErrConflict
		}
	}
	for i := 0; v.FlushedSeq > r.validSeq && i < len(v.Runs); i++ {
		for _, table := range v.Runs[i].Tables {
			if err := r.validateTable(table); err != nil {
				return err
			}
		}
	}
	for _, loss := range v.LostEntries().Overlapping(keys.Range{}) {
		if loss.MaxSeq > r.validSeq && r.overlap(loss.Span) { // a lost write may conflict
			return base.ErrConflict
		}
	}
	r.validSeq = present
	return nil
}

// changedIn reports whether m has a write after validSeq to what was read. It looks the reads up, unless
// going through those writes is shorter. So many open transactions do not each check all the others' writes.
func (r *ReadSet) changedIn(m *memtable.Versioned) bool {
	last, deleted := m.LastSeq(), m.RangeTombstones()
	checked := min(last, max(r.validSeq, m.BaseSeq()))
	steps := int(last-checked) - len(r.keys)
	var newest entry.Version
	var sorted iterator.Merging
	if steps > 0 && r.ranges != nil {
		sorted.Init(m.AppendSources(last, nil))
		defer sorted.Close()
	}
	for scanned := range r.ranges.All() {
		steps--
		if steps < 0 {
			break
		}
		if deleted.Overlapping(scanned.Range, r.validSeq, last) != nil {
			return true
		}
		for key := sorted.SeekGE(scanned.Start); steps > 0 && key != nil && keys.Before(key, scanned.End); key = sorted.Step() {
			steps--
			if found, _ := sorted.At(last, &newest); found && newest.Seq > r.validSeq { // only a file can fail to be read
				return true
			}
		}
	}
	if steps <= 0 {
		for seq := checked + 1; seq <= last; seq++ {
			if r.ConflictsWith(m.EncodedWrite(seq)) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(r.sortedKeys(), func(key []byte) bool {
		return m.GetAt(key, last, &newest) && newest.Seq > r.validSeq || deleted.Containing(key, r.validSeq, last) != nil
	})
}

// ValidateExpiry returns ErrConflict if another reader may have seen a value expire that was read as live.
// Otherwise readers that would see that wait until the caller calls done. A nil ReadSet has read nothing.
func (r *ReadSet) ValidateExpiry(clock *snapshot.Clock) (done func(), _ error) {
	if r == nil || r.FirstExpiry == math.MaxInt64 {
		return func() {}, nil
	}
	return clock.CommitBefore(r.clockSeq, r.FirstExpiry)
}

func (r *ReadSet) validateTable(t *tree.Table) error {
	if t.MaxSeq <= r.validSeq || !r.overlap(t.Bounds) {
		return nil
	}
	tombstones, err := t.Sections.RangeTombstones()
	if err != nil {
		return err
	}
	for tombstone := range tombstones.All() {
		if tombstone.Seq > r.validSeq && r.overlap(tombstone.Range) {
			return base.ErrConflict
		}
	}
	var spans []keys.Range
	first, _ := slices.BinarySearchFunc(r.sorted, t.Bounds.Start, bytes.Compare)
	for _, key := range r.sorted[first:] {
		if !t.Bounds.Contains(key) {
			break
		}
		if maybe, err := t.Sections.MayContain(keys.Hash(key)); maybe || err != nil {
			spans = append(spans, keys.Single(key))
		}
	}
	for scanned := range r.ranges.All() {
		if scanned.Overlaps(t.Bounds) {
			spans = append(spans, scanned.Range)
		}
	}
	return r.validateSpans(t, spans)
}

func (r *ReadSet) validateSpans(t *tree.Table, spans []keys.Range) error {
	cursor := read.NewCursor([]*tree.Table{t})
	defer cursor.Close()
	var newest entry.Version
	for _, span := range spans {
		for key := cursor.SeekGE(span.Start); key != nil && keys.Before(key, span.End); key = cursor.Next() {
			if _, err := cursor.At(entry.MaxSeq, &newest); err != nil {
				return err
			}
			if newest.Seq > r.validSeq {
				return base.ErrConflict
			}
		}
	}
	return cursor.Err()
}
