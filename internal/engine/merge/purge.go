package merge

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// newerWrites tells a merge what newer writes, which are not among its inputs, hide of them. What cannot be read of them hides nothing.
type newerWrites struct {
	iterator.Merging
	tombstones *rangedel.Set
	maxSeq     uint64
	key        []byte // on which the iterator is, or nil at its end
	versions   []entry.Version
}

func newNewerWrites(v *tree.Version, purged *tree.Table) *newerWrites {
	n := new(newerWrites)
	var sources []iterator.Source
	for age, run := range v.Runs[:runOf(v, purged)] {
		tables := run.Overlapping(purged.Bounds)
		for _, t := range tables {
			set, _ := t.Sections.RangeTombstones()
			n.tombstones = n.tombstones.With(slices.Collect(set.All())...)
			n.maxSeq = max(n.maxSeq, t.MaxSeq)
		}
		sources = append(sources, iterator.Source{Cursor: read.NewCursor(tables), Age: age})
	}
	n.Init(sources)
	n.key = n.SeekGE(purged.Bounds.Start)
	return n
}

// sealedDeletions returns the range deletions that hide parts of v's oldest memtable from the memtables which were sealed
// after it, or nil if there are none. A flush that has no room for that memtable may have room for what those leave.
// The active memtable does not count, since its log may not be durable.
func sealedDeletions(v *tree.Version) *newerWrites {
	var tombstones *rangedel.Set
	for i := 1; i < v.Sealed(); i++ {
		tombstones = tombstones.With(slices.Collect(v.Memtables[i].RangeTombstones().All())...)
	}
	if tombstones == nil {
		return nil
	}
	return &newerWrites{tombstones: tombstones}
}

// first returns the sequence number of the first newer write of key, or of a later one
// that the oldest reader sees too. Each key must be greater than the one before.
func (n *newerWrites) first(key []byte, oldestReader uint64) (seq uint64, found bool) {
	if n.key != nil && bytes.Compare(n.key, key) < 0 {
		n.key = n.SeekGE(key)
	}
	if n.key == nil || !bytes.Equal(n.key, key) {
		return 0, false
	}
	versions, err := n.AppendVersions(n.versions[:0], oldestReader)
	if err != nil {
		return 0, false
	}
	n.versions = versions
	return versions[len(versions)-1].Seq, true
}
