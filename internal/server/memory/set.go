package memory

import (
	"iter"
	"maps"
)

// A Set takes memory in proportion to its size, whereas a map keeps that of its greatest size. The zero Set is empty.
type Set[T comparable] struct {
	members map[T]struct{}
	peak    int // the greatest size of the present map
}

// Len returns the number of members.
func (s *Set[T]) Len() int { return len(s.members) }

// Has reports whether member is one.
func (s *Set[T]) Has(member T) bool {
	_, has := s.members[member]
	return has
}

// All yields the members in any order. The loop may remove the one that it has been given.
func (s *Set[T]) All() iter.Seq[T] { return maps.Keys(s.members) }

// Add makes member one.
func (s *Set[T]) Add(member T) {
	if s.members == nil {
		s.members = map[T]struct{}{}
	}
	s.members[member] = struct{}{}
	s.peak = max(s.peak, s.Len())
}

// Remove removes member, if it is one.
func (s *Set[T]) Remove(member T) {
	delete(s.members, member)
	if 2*s.Len() < s.peak {
		s.members, s.peak = maps.Collect(maps.All(s.members)), s.Len()
	}
}
