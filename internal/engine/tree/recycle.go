package tree

import (
	"maps"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/memtable"
)

// memtableRefs counts how many pinned versions hold each memtable.
type memtableRefs struct {
	mu     sync.Mutex
	counts map[*memtable.Table]int // guarded by mu
}

func (s *memtableRefs) acquire(memtables []*memtable.Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = make(map[*memtable.Table]int)
	}
	for _, m := range memtables {
		s.counts[m]++
	}
}

// release undoes acquire, and returns the memtables that no pinned version holds any more.
func (s *memtableRefs) release(memtables []*memtable.Table) (unheld []*memtable.Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range memtables {
		if s.counts[m]--; s.counts[m] == 0 {
			delete(s.counts, m)
			unheld = append(unheld, m)
		}
	}
	return unheld
}

func (s *memtableRefs) held() []*memtable.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.counts))
}

// recycle returns to the pool the arena of a memtable that no pinned version
// holds. A Get pins nothing, so if any Get is reading a memtable at this moment,
// the arena is left to the garbage collector. A Get that starts to read one later
// notices that its version is out of date, and retries.
func (t *Tree) recycle(m *memtable.Table) {
	if t.Follow { // its memtables never come from the pool
		return
	}
	for i := range t.Counters {
		if t.Counters[i].InMemtable.Load() != 0 {
			return
		}
	}
	m.Release(engine.Only)
}
