package memtable

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// runRatio is how many times more writes a sorted run must span than the next
	// newer one. It bounds both the number of runs that a scan merges, and how often
	// a key is copied into another run.
	runRatio = 8
	// fanOut is how many entries of a run's level one entry of the next level sums up.
	fanOut = 32
)

// A run lists, in key order, the last write to each key among the writes in
// (after, upTo]. Its list never changes. A key may be in several runs.
type run struct {
	after, upTo writeIndex
	sorted      []writeIndex
	// newest is a tree over sorted, lowest level first. Each entry is the greatest of
	// fanOut entries of the level below.
	newest [][]writeIndex

	lastBoundary atomic.Uint32 // a hint: see cursor.boundary
}

// A sortedOrder holds the keys that have been sorted so far. Only readers use it.
type sortedOrder struct {
	mu   sync.Mutex
	runs []*run // oldest first; guarded by mu; its elements never change
}

// sortedRuns returns runs that span at least the writes up to last. If it needs a
// new run for that, it merges that with any recent runs that are not much larger.
func (t *Versioned) sortedRuns(last writeIndex) []*run {
	o := &t.order
	o.mu.Lock()
	defer o.mu.Unlock()
	kept, after, upTo := len(o.runs), writeIndex(0), t.count.Load()
	if kept > 0 {
		after = o.runs[kept-1].upTo
	}
	if after >= min(last, upTo) {
		return o.runs
	}
	x, replaced := t.index.Load(), 0
	sorted := x.newestWrites(after, upTo)
	x.sortByKey(sorted)
	for ; kept > 0 && (after-o.runs[kept-1].after)/runRatio < upTo-after; kept-- {
		older := o.runs[kept-1]
		after, sorted = older.after, x.merge(older.sorted, sorted)
		replaced += cap(older.sorted)
	}
	o.runs = append(append(make([]*run, 0, kept+1), o.runs[:kept]...), newRun(after, upTo, sorted))
	t.region.AddHeap(4 * (cap(sorted) - replaced))
	return o.runs
}

func newRun(after, upTo writeIndex, sorted []writeIndex) *run {
	r := &run{after: after, upTo: upTo, sorted: sorted}
	for level := sorted; len(level) > fanOut; {
		above := make([]writeIndex, 0, (len(level)+fanOut-1)/fanOut)
		for group := range slices.Chunk(level, fanOut) {
			above = append(above, slices.Max(group))
		}
		level, r.newest = above, append(r.newest, above)
	}
	return r
}

// nextAbove returns the first position from i on, in direction, at which level holds
// more than floor, or else a position outside level. The levels above speed it up.
func nextAbove(level []writeIndex, above [][]writeIndex, i, direction int, floor writeIndex) int {
	for uint(i) < uint(len(level)) && level[i] <= floor {
		if len(above) == 0 || above[0][i/fanOut] > floor {
			i += direction
		} else if i = fanOut * nextAbove(above[0], above[1:], i/fanOut, direction, floor); direction < 0 {
			i += fanOut - 1
		}
	}
	return i
}

// merge returns the writes of two runs in key order. Of a key that is in both, it keeps newer's.
func (x *index) merge(older, newer []writeIndex) []writeIndex {
	merged := make([]writeIndex, 0, len(older)+len(newer))
	for i, r := range newer {
		if len(older) == 0 {
			return append(merged, newer[i:]...)
		}
		before, found := x.gallop(older, x.key(r))
		merged = append(append(merged, older[:before]...), r)
		older = older[before:]
		if found {
			older = older[1:]
		}
	}
	return append(merged, older...)
}

// gallop is search for a key that is likely to be near the front.
func (x *index) gallop(sorted []writeIndex, key []byte) (before int, found bool) {
	probe := 0
	for ; probe < len(sorted); before, probe = probe+1, 2*probe+1 {
		if order := bytes.Compare(x.key(sorted[probe]), key); order == 0 {
			return probe, true
		} else if order > 0 {
			break
		}
	}
	more, found := x.search(sorted[before:min(probe, len(sorted))], key)
	return before + more, found
}

// search returns how many of the sorted writes have a key before key, and whether the next has key itself.
func (x *index) search(sorted []writeIndex, key []byte) (before int, found bool) {
	for end := len(sorted); before < end; {
		middle := (before + end) / 2
		switch order := bytes.Compare(x.key(sorted[middle]), key); {
		case order < 0:
			before = middle + 1
		case order > 0:
			end = middle
		default:
			return middle, true
		}
	}
	return before, false
}
