package tree

import (
	"maps"
	"slices"
	"sync"
)

// refCounts counts the pinned versions that hold each memtable or file. The zero refCounts is empty.
type refCounts[T comparable] struct {
	mu     sync.Mutex
	counts map[T]int // guarded by mu
}

// acquire counts one more version that holds item, and reports whether it is the first.
func (r *refCounts[T]) acquire(item T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[T]int{}
	}
	r.counts[item]++
	return r.counts[item] == 1
}

// release undoes acquire, and reports whether no version holds item any more.
func (r *refCounts[T]) release(item T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[item]--
	if r.counts[item] > 0 {
		return false
	}
	delete(r.counts, item)
	return true
}

// held returns all that some pinned version holds.
func (r *refCounts[T]) held() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.counts))
}
