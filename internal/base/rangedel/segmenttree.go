package rangedel

import (
	"bytes"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// A segmentTree indexes a list of tombstones, which it knows by their positions.
//
// The tombstones' distinct bounds cut the keys into segments, which are the leaves
// of a complete binary tree. Node 1 is the root, and the children of node i are 2i
// and 2i+1. Each tombstone is listed in the few nodes whose leaves make up its range.
// So the tombstones that hold a key are those on the path from its leaf to the root.
type segmentTree struct {
	list
	cuts   []endpoint // segment i lies between cuts i-1 and i
	index  keys.Index // of the cuts
	leaves int        // a power of two; segment i is node leaves+i

	listed  []int32 // node i lists listed[offsets[i]:offsets[i+1]], oldest first
	offsets []int32

	// newest holds the newest tombstone over each segment, or -1. It is all that a
	// reader of the latest state needs.
	newest []int32
	// filledBy holds, for each node, the tombstone from which on all its leaves are
	// deleted, or math.MaxInt32.
	filledBy []int32
}

func newSegmentTree(l list) segmentTree {
	t := segmentTree{list: l, cuts: make([]endpoint, 0, len(l.endpoints))}
	segments := make([]int32, 2*len(l.tombstones)) // the one that starts at each endpoint; 0 for an open end
	for i, e := range l.endpoints {
		if i == 0 || !bytes.Equal(l.key(e), l.key(l.endpoints[i-1])) {
			t.cuts = append(t.cuts, e)
		}
		segments[e] = int32(len(t.cuts))
	}
	cuts := make([][]byte, len(t.cuts))
	for i, e := range t.cuts {
		cuts[i] = l.key(e)
	}
	t.index, t.leaves = keys.NewIndex(cuts), 1<<bits.Len(uint(len(t.cuts)))
	t.listTombstones(segments)
	t.summarize()
	return t
}

// listTombstones counts each node's tombstones, and then fills the lists from their ends.
func (t *segmentTree) listTombstones(segments []int32) {
	t.offsets = make([]int32, 2*t.leaves+1)
	for i := range t.tombstones {
		for node := range t.nodesOf(segments[2*i], segments[2*i+1]) {
			t.offsets[node]++
		}
	}
	for node := range 2 * t.leaves {
		t.offsets[node+1] += t.offsets[node]
	}
	t.listed = make([]int32, t.offsets[2*t.leaves])
	for i := len(t.tombstones) - 1; i >= 0; i-- {
		for node := range t.nodesOf(segments[2*i], segments[2*i+1]) {
			t.offsets[node]--
			t.listed[t.offsets[node]] = int32(i)
		}
	}
}

// nodesOf yields the fewest nodes whose leaves are the segments [from, to). If to is 0, the end is open.
func (t *segmentTree) nodesOf(from, to int32) iter.Seq[int] {
	return func(yield func(int) bool) {
		low, high := t.leaves+int(from), t.leaves+int(to)
		if to == 0 {
			high += t.leaves
		}
		for ; low < high; low, high = (low+1)/2, high/2 {
			if low&1 == 1 && !yield(low) || high&1 == 1 && !yield(high-1) {
				return
			}
		}
	}
}

func (t *segmentTree) listedIn(node int) []int32 { return t.listed[t.offsets[node]:t.offsets[node+1]] }

// summarize sets newest and filledBy.
func (t *segmentTree) summarize() {
	newest, oldest := make([]int32, 2*t.leaves), make([]int32, 2*t.leaves) // on the path from each node to the root
	newest[0], oldest[0] = -1, math.MaxInt32
	for node := 1; node < 2*t.leaves; node++ {
		newest[node], oldest[node] = newest[node/2], oldest[node/2]
		if listed := t.listedIn(node); len(listed) > 0 {
			newest[node], oldest[node] = max(newest[node], listed[len(listed)-1]), min(oldest[node], listed[0])
		}
	}
	t.newest, t.filledBy = slices.Clone(newest[t.leaves:][:len(t.cuts)+1]), oldest
	for node := t.leaves - 1; node > 0; node-- {
		t.filledBy[node] = max(t.filledBy[2*node], t.filledBy[2*node+1])
	}
}

// containing returns the newest tombstone with after < Seq <= upTo that holds key, or nil.
func (t *segmentTree) containing(key []byte, after, upTo uint64) *Tombstone {
	if t.tombstones[0].Seq > upTo {
		return nil
	}
	segment := t.index.Rank(key)
	newest := t.newest[segment]
	if newest >= 0 && t.tombstones[newest].Seq > upTo {
		newest = t.newestBefore(segment, int32(countUpTo(t.tombstones, upTo)))
	}
	if newest < 0 || t.tombstones[newest].Seq <= after {
		return nil
	}
	return &t.tombstones[newest]
}

// newestBefore returns the newest of the first count tombstones that holds the segment, or -1.
func (t *segmentTree) newestBefore(segment int, count int32) int32 {
	newest := int32(-1)
	for node := t.leaves + segment; node > 0; node /= 2 {
		listed := t.listedIn(node)
		if i, _ := slices.BinarySearch(listed, count); i > 0 {
			newest = max(newest, listed[i-1])
		}
	}
	return newest
}

// extent returns the widest range around key that is deleted for a reader at upTo. Key must be deleted.
func (t *segmentTree) extent(key []byte, upTo uint64) keys.Range {
	segment, count := t.index.Rank(key), int32(countUpTo(t.tombstones, upTo))
	return t.span(t.nextGap(segment, -1, count)+1, t.nextGap(segment, 1, count))
}

// nextGap returns the nearest segment in a direction, 1 or -1, that none of the first
// count tombstones holds. Segment 0 is always one. Past the last segment it returns leaves.
func (t *segmentTree) nextGap(segment, direction int, count int32) int {
	near := (1 - direction) / 2 // which of two siblings comes first in this direction
	node := t.leaves + segment
	for ; node&1 != near || t.filledBy[node^1] < count; node /= 2 {
		if node == 1 {
			return t.leaves
		}
	}
	for node ^= 1; node < t.leaves; {
		node = 2*node + near
		if t.filledBy[node] < count {
			node ^= 1
		}
	}
	return node - t.leaves
}

// span returns the range of the segments [from, to). From must not be 0.
func (t *segmentTree) span(from, to int) keys.Range {
	span := keys.Range{Start: t.key(t.cuts[from-1])}
	if to <= len(t.cuts) {
		span.End = t.key(t.cuts[to-1])
	}
	return span
}

// appendNewest appends the parts of the tombstones that no newer one covers, in key order.
func (t *segmentTree) appendNewest(dst []Tombstone) []Tombstone {
	for from, to := 0, 1; from < len(t.newest); to++ {
		if to < len(t.newest) && t.newest[to] == t.newest[from] {
			continue
		}
		if newest := t.newest[from]; newest >= 0 {
			dst = append(dst, Tombstone{t.span(from, to), t.tombstones[newest].Seq})
		}
		from = to
	}
	return dst
}
