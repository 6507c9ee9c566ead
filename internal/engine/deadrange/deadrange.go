// Package deadrange remembers the ranges in which scans have found no live key, so that later scans can pass them.
package deadrange

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// maxBytes bounds the memory of a set of dead ranges. It holds several thousand with short keys.
const maxBytes = 1 << 20

// A Range is a range in which a scan at Seq found no live key. For a later
// reader it acts as a range tombstone that is never stored: every version in it
// up to Seq is dead. So no write has to invalidate it.
type Range struct {
	keys.Range
	Seq     uint64
	Expired Expired // it holds only for a reader to whom these have expired
}

// Expired sums up some expired values by their greatest sequence number and
// expiry. If a value with both has expired at some Time, all of them have.
type Expired struct {
	Seq    uint64
	Expiry int64
}

// Add makes e cover more values.
func (e *Expired) Add(more Expired) {
	e.Seq, e.Expiry = max(e.Seq, more.Seq), max(e.Expiry, more.Expiry)
}

func (r *Range) bytes() int {
	const overhead = 100
	return overhead + len(r.Start) + len(r.End)
}

// A Set is an immutable set of ranges that do not overlap; nil is the empty set.
type Set struct {
	sorted []*Range
	bytes  int
}

func (s *Set) all() []*Range {
	if s == nil {
		return nil
	}
	return s.sorted
}

// WorthAdding reports whether a range that took so many steps to pass should join
// s. The number grows with s, since adding a range copies the list.
func (s *Set) WorthAdding(steps int) bool { return steps >= 8+len(s.all())/32 }

// endingAfter returns the index of the first range that ends after key.
func (s *Set) endingAfter(key []byte) int {
	all := s.all()
	return sort.Search(len(all), func(i int) bool { return keys.Before(key, all[i].End) })
}

// startingBefore returns how many ranges start before end, which may be open.
func (s *Set) startingBefore(end []byte) int {
	all := s.all()
	return sort.Search(len(all), func(i int) bool { return !keys.Before(all[i].Start, end) })
}

// FirstAfter returns the first range that ends after key, or nil.
func (s *Set) FirstAfter(key []byte) *Range {
	if i := s.endingAfter(key); i < len(s.all()) {
		return s.sorted[i]
	}
	return nil
}

// LastBefore returns the last range that starts before end, or nil.
func (s *Set) LastBefore(end []byte) *Range {
	if i := s.startingBefore(end); i > 0 {
		return s.sorted[i-1]
	}
	return nil
}

// With returns s and r together. Where two ranges overlap, the newer one stays.
// If the set is then too large, it drops ranges at random, because dropping the
// oldest would leave none for readers that go round more ranges than fit.
func (s *Set) With(r *Range) *Set {
	old, from, to := s.all(), s.endingAfter(r.Start), s.startingBefore(r.End)
	next := &Set{sorted: append(make([]*Range, 0, len(old)+2), old[:from]...)}
	if s != nil {
		next.bytes = s.bytes
	}
	rest, done := r.Start, false // r has been added up to rest, or wholly
	for _, o := range old[from:to] {
		next.bytes -= o.bytes()
		if o.Seq <= r.Seq {
			next.addPart(o, o.Start, r.Start)
			continue
		}
		next.addPart(r, rest, o.Start)
		next.add(o)
		rest, done = o.End, len(o.End) == 0
	}
	if !done {
		next.addRest(r, rest)
	}
	if from < to && old[to-1].Seq <= r.Seq && len(r.End) > 0 {
		next.addRest(old[to-1], r.End)
	}
	for next.sorted = append(next.sorted, old[to:]...); next.bytes > maxBytes; {
		i := rand.IntN(len(next.sorted))
		next.bytes -= next.sorted[i].bytes()
		next.sorted = slices.Delete(next.sorted, i, i+1)
	}
	return next
}

func (s *Set) add(r *Range) { s.sorted, s.bytes = append(s.sorted, r), s.bytes+r.bytes() }

// addPart appends the part of r from start to end, if any. An empty end is the least key.
func (s *Set) addPart(r *Range, start, end []byte) {
	if bytes.Compare(start, end) < 0 {
		s.add(&Range{keys.Range{Start: start, End: end}, r.Seq, r.Expired})
	}
}

// addRest appends the part of r from start on, if any.
func (s *Set) addRest(r *Range, start []byte) {
	if keys.Before(start, r.End) {
		s.add(&Range{keys.Range{Start: start, End: r.End}, r.Seq, r.Expired})
	}
}

// A Cache holds the dead ranges that the scans of a tree, or of one
// snapshot, have found. A reader must load the tree's before it takes its version
// and its sequence number. Then it sees all that the scans which found them saw.
type Cache struct{ atomic.Pointer[Set] }

// Add adds r. If the cache still holds before, it takes after, which is before with r.
func (c *Cache) Add(r *Range, before, after *Set) {
	for !c.CompareAndSwap(before, after) {
		before = c.Load()
		after = before.With(r)
	}
}
