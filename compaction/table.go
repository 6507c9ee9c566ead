package compaction

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Table describes one table of a tree.
type Table struct {
	Level       int    // 0 to LastLevel
	First, Last []byte // its least and its greatest key
	Keys        uint64
	Bytes       uint64 // on disk; above 0
}

// arrange returns the tables as the policy sees them, each numbered by its index.
func arrange(tables []Table) (*tree.Levels, error) {
	levels := new(tree.Levels)
	for i, t := range tables {
		switch {
		case t.Level < 0 || t.Level > LastLevel:
			return nil, fmt.Errorf("compaction: table %d is in level %d, and the levels are 0 to %d", i, t.Level, LastLevel)
		case bytes.Compare(t.First, t.Last) > 0:
			return nil, fmt.Errorf("compaction: table %d has its First key after its Last", i)
		case t.Bytes == 0:
			return nil, fmt.Errorf("compaction: table %d has no Bytes", i)
		}
		p := tablefile.Properties{Bounds: keys.Range{Start: t.First, End: keys.After(t.Last)}, Keys: t.Keys, RawBytes: t.Bytes}
		levels[t.Level] = append(levels[t.Level], &tree.Table{Table: &manifest.Table{Number: uint64(i), Size: t.Bytes, Properties: p}})
	}
	for _, run := range levels[1:] {
		slices.SortStableFunc(run, func(a, b *tree.Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
		for i := 1; i < len(run); i++ {
			if run[i-1].Bounds.Overlaps(run[i].Bounds) {
				return nil, fmt.Errorf("compaction: tables %d and %d overlap, as only those of level 0 may", run[i-1].Number, run[i].Number)
			}
		}
	}
	return levels, nil
}
