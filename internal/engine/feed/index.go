package feed

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// A rangeIndex finds the watchers whose ranges a write touches, in a logarithm of steps for each.
// It is an interval tree in a sorted slice: the root of any stretch of it is the element in the middle.
// The zero rangeIndex is empty.
type rangeIndex struct {
	sorted []*Watcher // by the starts of their ranges
	// reach has, for each element of sorted, the latest end in the subtree whose
	// root it is. A change empties it, and the next search fills it again.
	reach [][]byte
}

func (x *rangeIndex) len() int { return len(x.sorted) }

func (x *rangeIndex) add(w *Watcher) {
	i, _ := slices.BinarySearchFunc(x.sorted, w, func(a, b *Watcher) int { return bytes.Compare(a.span.Start, b.span.Start) })
	x.sorted = slices.Insert(x.sorted, i, w)
	x.reach = x.reach[:0]
}

func (x *rangeIndex) remove(w *Watcher) {
	i := slices.Index(x.sorted, w)
	x.sorted = slices.Delete(x.sorted, i, i+1)
	x.reach = x.reach[:0]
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
	if len(x.reach) < x.len() {
		x.reach = slices.Grow(x.reach, x.len())[:x.len()]
		x.setReach(0, x.len())
	}
	x.search(0, x.len(), write, visit)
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
