// Package rangedel finds the range tombstone that hides a key.
package rangedel

import (
	"bytes"
	"iter"
	"math/rand/v2"

	"github.com/siftdb/siftdb/internal/keys"
)

// A Tombstone hides every version in its range whose sequence number is below Seq.
type Tombstone struct {
	keys.Range
	Seq uint64
}

// A Set is an immutable set of tombstones, which may overlap; nil is the empty
// set. It is a treap ordered by start. Each node knows how far its subtree
// reaches, in keys and in time, so that a search can pass most of them by.
type Set struct {
	tombstone   Tombstone
	left, right *Set
	priority    uint32
	lastEnd     []byte
	maxSeq      uint64
}

// With returns s and t together, sharing most nodes with s. It keeps t's bounds.
func (s *Set) With(t Tombstone) *Set {
	if s == nil {
		return (&Set{tombstone: t, priority: rand.Uint32()}).summarize()
	}
	node := *s
	if order := bytes.Compare(t.Start, s.tombstone.Start); order < 0 || order == 0 && t.Seq < s.tombstone.Seq {
		node.left = s.left.With(t)
		if top := node.left; top.priority > node.priority {
			node.left, top.right = top.right, &node
			node.summarize()
			return top.summarize()
		}
	} else {
		node.right = s.right.With(t)
		if top := node.right; top.priority > node.priority {
			node.right, top.left = top.left, &node
			node.summarize()
			return top.summarize()
		}
	}
	return node.summarize()
}

func (s *Set) summarize() *Set {
	s.lastEnd, s.maxSeq = s.tombstone.End, s.tombstone.Seq
	for _, child := range [...]*Set{s.left, s.right} {
		if child != nil {
			s.lastEnd, s.maxSeq = keys.LaterEnd(s.lastEnd, child.lastEnd), max(s.maxSeq, child.maxSeq)
		}
	}
	return s
}

// Newest returns the newest tombstone that holds key and has after < Seq <= upTo, or nil.
func (s *Set) Newest(key []byte, after, upTo uint64) *Tombstone {
	var newest *Tombstone
	for ; s != nil && s.maxSeq > after && keys.Before(key, s.lastEnd); s = s.left {
		t := &s.tombstone
		if bytes.Compare(key, t.Start) < 0 {
			continue
		}
		if later := s.right.Newest(key, after, upTo); later != nil {
			newest, after = later, later.Seq
		}
		if after < t.Seq && t.Seq <= upTo && keys.Before(key, t.End) {
			newest, after = t, t.Seq
		}
	}
	return newest
}

// All yields the tombstones in order of their starts.
func (s *Set) All() iter.Seq[Tombstone] {
	return func(yield func(Tombstone) bool) { s.walk(yield) }
}

func (s *Set) walk(yield func(Tombstone) bool) bool {
	return s == nil || s.left.walk(yield) && yield(s.tombstone) && s.right.walk(yield)
}
