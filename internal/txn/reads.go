// Package txn holds what a transaction has read and written, and finds out
// whether anyone else has changed the former.
package txn

import (
	"slices"

	"github.com/siftdb/siftdb/internal/entry"
	"github.com/siftdb/siftdb/internal/keys"
	"github.com/siftdb/siftdb/internal/rangedel"
	"github.com/siftdb/siftdb/internal/tree"
)

// Reads is the keys and ranges that a transaction has looked at, whether or
// not it found anything there.
type Reads struct {
	// Seq is the sequence number of the snapshot that they were read from.
	Seq uint64

	keys   map[string]struct{}
	scans  []*Scanned
	ranges *rangedel.Set // of scans, for searching; made by Freeze
}

// Scanned is the least range that covers all that one iterator has passed over.
type Scanned struct {
	span keys.Range
	used bool
}

// Extend adds span, which it keeps.
func (s *Scanned) Extend(span keys.Range) {
	switch {
	case span.Empty():
	case s.used:
		s.span = s.span.Hull(span)
	default:
		s.span, s.used = span, true
	}
}

// AddKey notes that key was read.
func (r *Reads) AddKey(key []byte) {
	if r.keys == nil {
		r.keys = make(map[string]struct{})
	}
	r.keys[string(key)] = struct{}{}
}

// AddScan returns the record for a new iterator to extend.
func (r *Reads) AddScan() *Scanned {
	r.scans = append(r.scans, new(Scanned))
	return r.scans[len(r.scans)-1]
}

// Freeze ends the reading. The methods below need it, and are then safe for concurrent use.
func (r *Reads) Freeze() {
	for _, s := range r.scans {
		if s.used {
			r.ranges = r.ranges.With(rangedel.Tombstone{Range: s.span, Seq: 1})
		}
	}
	r.scans = nil
}

// Empty reports whether nothing was read.
func (r *Reads) Empty() bool { return len(r.keys) == 0 && r.ranges == nil }

// TouchedBy reports whether any of the encoded writes changes what was read.
func (r *Reads) TouchedBy(writes []byte) bool {
	for w := range entry.Writes(writes) {
		if w.Kind == entry.RangeTombstone {
			if r.overlap(w.Range()) {
				return true
			}
		} else if _, read := r.keys[string(w.Key)]; read || r.ranges.Newest(w.Key, 0, 1) != nil {
			return true
		}
	}
	return false
}

func (r *Reads) overlap(span keys.Range) bool {
	for key := range r.keys {
		if span.Contains([]byte(key)) {
			return true
		}
	}
	for scanned := range r.ranges.All() {
		if span.Overlaps(scanned.Range) {
			return true
		}
	}
	return false
}

// Changed reports whether a write after Seq changed what was read. It asks
// the store itself, where the transaction's snapshot keeps every such write
// in evidence, so that writers need keep no record for transactions' sake.
// The view must be pinned, and no write in progress.
func (r *Reads) Changed(v *tree.View) (bool, error) {
	for _, memtable := range v.Memtables {
		if r.TouchedBy(memtable.Since(r.Seq)) {
			return true, nil
		}
	}
	if v.FlushedSeq <= r.Seq {
		return false, nil
	}
	spans := make([]keys.Range, 0, len(r.keys))
	for key := range r.keys {
		spans = append(spans, keys.Only([]byte(key)))
	}
	for scanned := range r.ranges.All() {
		spans = append(spans, scanned.Range)
	}
	for _, t := range slices.Concat(v.Levels[:]...) {
		if t.MaxSeq > r.Seq {
			if changed, err := r.changedIn(t, spans); changed || err != nil {
				return changed, err
			}
		}
	}
	return false, nil
}

func (r *Reads) changedIn(t *tree.Table, spans []keys.Range) (bool, error) {
	tombstones, err := t.Reader.RangeTombstones()
	if err != nil {
		return false, err
	}
	for tombstone := range tombstones.All() {
		if tombstone.Seq > r.Seq && r.overlap(tombstone.Range) {
			return true, nil
		}
	}
	cursor := tree.NewCursor([]*tree.Table{t})
	defer cursor.Close()
	var newest entry.Version
	for _, span := range spans {
		if !span.Overlaps(t.Bounds) {
			continue
		}
		for key := cursor.SeekGE(span.Start); key != nil && keys.Before(key, span.End); key = cursor.Next() {
			if _, err := cursor.At(entry.MaxSeq, &newest); err != nil || newest.Seq > r.Seq {
				return err == nil, err
			}
		}
	}
	return false, cursor.Err()
}
