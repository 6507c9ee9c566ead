// Package rangedel finds the range tombstone that hides a key.
package rangedel

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// A Tombstone hides every version in its range whose sequence number is below Seq.
type Tombstone struct {
	keys.Range
	Seq uint64
}

// BytesEach is about what a Set takes for each tombstone, besides its bounds.
const BytesEach = 200

// A Set is an immutable set of tombstones, which may overlap; nil is the empty set.
//
// It is a chain of segment trees, which grow in size like the digits of a binary
// number. New tombstones go into a new tree, together with those of the trees that
// are no larger. So a set of n tombstones has at most log n trees, and a tombstone
// is moved at most log n times.
type Set struct {
	segmentTree
	rest   *Set   // the larger trees
	maxSeq uint64 // of this tree and the rest
}

// New returns the set of the tombstones, which may come in any order. It keeps their bounds.
func New(tombstones []Tombstone) *Set { return (*Set)(nil).With(tombstones...) }

// With returns s and the tombstones together. It keeps their bounds, and is
// quickest if they are newer than those of s.
func (s *Set) With(tombstones ...Tombstone) *Set {
	if len(tombstones) == 0 {
		return s
	}
	l := newList(slices.Clone(tombstones))
	for ; s != nil && bits.Len(uint(len(s.tombstones))) <= bits.Len(uint(len(l.tombstones))); s = s.rest {
		l = s.join(l)
	}
	return &Set{newSegmentTree(l), s, max(s.MaxSeq(), l.lastSeq())}
}

// The searches below consider the tombstones with after < Seq <= upTo.

// Containing returns the newest tombstone that holds key, or nil.
func (s *Set) Containing(key []byte, after, upTo uint64) (newest *Tombstone) {
	for ; s != nil && s.maxSeq > after; s = s.rest {
		if t := s.containing(key, after, upTo); t != nil {
			newest, after = t, t.Seq
		}
	}
	return newest
}

// Extent returns a range around key that the tombstones hold between them, or false
// if none holds key. The range is the widest such one if the set came from New and
// all its tombstones are newer than after.
func (s *Set) Extent(key []byte, after, upTo uint64) (extent keys.Range, found bool) {
	for ; s != nil && s.maxSeq > after; s = s.rest {
		t := s.containing(key, after, upTo)
		if t == nil {
			continue
		}
		span := t.Range
		if s.tombstones[0].Seq > after {
			span = s.extent(key, upTo)
		}
		if found {
			span = span.Hull(extent)
		}
		extent, found = span, true
	}
	return extent, found
}

// Covers reports whether the tombstones hold all of span between them.
func (s *Set) Covers(span keys.Range, after, upTo uint64) bool {
	for rest := span; ; {
		extent, found := s.Extent(rest.Start, after, upTo)
		if !found || extent.Covers(rest) {
			return found
		}
		rest.Start = extent.End
	}
}

// Overlapping returns any tombstone that holds a part of span, or nil. It steps
// over the tombstones within span that are too old or too new.
func (s *Set) Overlapping(span keys.Range, after, upTo uint64) *Tombstone {
	if t := s.Containing(span.Start, after, upTo); t != nil {
		return t
	}
	for ; s != nil && s.maxSeq > after; s = s.rest {
		for t := range s.startingIn(span) {
			if after < t.Seq && t.Seq <= upTo {
				return t
			}
		}
	}
	return nil
}

// MaxSeq returns the sequence number of the newest tombstone, or 0.
func (s *Set) MaxSeq() uint64 {
	if s == nil {
		return 0
	}
	return s.maxSeq
}

// All yields the tombstones in order of their starts.
func (s *Set) All() iter.Seq[Tombstone] {
	return func(yield func(Tombstone) bool) {
		l := s.flatten()
		for t := range l.startingIn(keys.Range{}) {
			if !yield(*t) {
				return
			}
		}
	}
}

// flatten returns the tombstones of all the trees.
func (s *Set) flatten() (l list) {
	for ; s != nil; s = s.rest {
		l = s.join(l)
	}
	return l
}

// Fragments returns the parts of the tombstones that some reader needs, in order
// of their starts. The readers are at upTo and at the snapshots, which ascend.
//
// Of the tombstones between one reader and the next, only the newest over each key
// is needed. So fragments overlap only if a snapshot lies between them, and there
// are at most twice as many fragments as tombstones.
func (s *Set) Fragments(snapshots []uint64, upTo uint64) (fragments []Tombstone) {
	l := s.flatten()
	for rest := l.tombstones[:countUpTo(l.tombstones, upTo)]; len(rest) > 0; {
		count := len(rest)
		if i, _ := slices.BinarySearch(snapshots, rest[0].Seq); i < len(snapshots) {
			count = countUpTo(rest, snapshots[i])
		}
		tree := newSegmentTree(newList(slices.Clone(rest[:count])))
		fragments, rest = tree.appendNewest(fragments), rest[count:]
	}
	slices.SortStableFunc(fragments, func(a, b Tombstone) int { return bytes.Compare(a.Start, b.Start) })
	return fragments
}
