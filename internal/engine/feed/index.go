package feed

import (
	"bytes"
	"maps"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// A rangeIndex finds the watchers whose ranges a write touches, in a logarithm of steps for each.
// It is an interval tree in a sorted slice: the root of any stretch of it is the element in the middle.
// The zero rangeIndex is empty.
type rangeIndex struct {
	members map[*Watcher]struct{}
	// sorted is in the order of the ranges' starts. A change sets it to nil, and the next search builds it again.
	sorted []*Watcher
	reach  [][]byte // for each element of sorted, the latest end in the subtree whose root it is
}

func (x *rangeIndex) len() int { return len(x.members) }

func (x *rangeIndex) add(w *Watcher) {
	if x.members == nil {
		x.members = map[*Watcher]struct{}{}
	}
	x.members[w] = struct{}{}
	x.sorted = nil
}

func (x *rangeIndex) remove(w *Watcher) {
	delete(x.members, w)
	x.sorted = nil
}

// all returns the watchers. There must be no change while the result is in use.
func (x *rangeIndex) all() []*Watcher {
	if x.sorted == nil && len(x.members) > 0 {
		x.sorted = slices.SortedFunc(maps.Keys(x.members), func(a, b *Watcher) int { return bytes.Compare(a.span.Start, b.span.Start) })
		x.reach = make([][]byte, len(x.sorted))
		x.setReach(0, len(x.sorted))
	}
	return x.sorted
}

// setReach returns the reach of the subtree sorted[from:to], which must not be empty.
func (x *rangeIndex) setReach(from, to int) []byte {
	root := (from + to) / 2
	reach := x.sorted[root].span.End
	if from < root {
		reach = keys.LaterEnd(reach, x.setReach(from, root))
	}
	if root+1 < to {
		reach = keys.LaterEnd(reach, x.setReach(root+1, to))
	}
	x.reach[root] = reach
	return reach
}

// visitTouched calls visit with each watcher whose range the write touches.
func (x *rangeIndex) visitTouched(write *entry.Write, visit func(*Watcher)) {
	x.search(0, len(x.all()), write, visit)
}

func (x *rangeIndex) search(from, to int, write *entry.Write, visit func(*Watcher)) {
	root := (from + to) / 2
	if from == to || !keys.Before(write.Key, x.reach[root]) {
		return
	}
	x.search(from, root, write, visit)
	w := x.sorted[root]
	if endsBefore(write, w.span.Start) {
		return
	}
	if keys.Before(write.Key, w.span.End) {
		visit(w)
	}
	x.search(root+1, to, write, visit)
}

// endsBefore reports whether all that the write touches is less than key.
func endsBefore(write *entry.Write, key []byte) bool {
	if write.Kind == entry.RangeTombstone {
		return !keys.Before(key, write.Range().End)
	}
	return bytes.Compare(write.Key, key) < 0
}
