package compaction

import (
	"cmp"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// fanout is how many times larger a level is than the one above.
	fanout = 10
	// level0Target is the number of flushes at which level 0 is merged down.
	level0Target = 4
)

// A shape is a tree's levels, with the sizes that a picker derives from them.
type shape struct {
	*Picker
	levels     *tree.Levels
	tableBytes uint64
	// targets holds the weight that each level between the first and the last should
	// stay under. The weights derive from the last level's, so that outdated versions
	// take a fixed share of the store.
	targets [manifest.Levels]uint64
}

func (p *Picker) shapeOf(levels *tree.Levels) *shape {
	s := &shape{Picker: p, levels: levels, tableBytes: max(p.memtableBytes/2, p.leastTableBytes(levels[tree.LastLevel]))}
	s.tableBytes = min(s.tableBytes, maxFileBytes(weight(slices.Concat(levels[:]...))))
	target := weight(levels[tree.LastLevel])
	for level := tree.LastLevel - 1; level > 0; level-- {
		target /= fanout
		s.targets[level] = target
	}
	return s
}

// level0Flushes returns about how many flushes level 0 holds. That is its backlog, or the number of its small tables
// if that is more: those may share no key and so make one run, but each is a flush of its own.
func (s *shape) level0Flushes() int {
	small := 0
	for _, t := range s.levels[0] {
		if t.Size < leastPieceBytes {
			small++
		}
	}
	return max(tree.Level0Backlog(s.levels[0], s.memtableBytes), small)
}

// Debt returns about how many bytes must move down a level before no level is over its target.
func (p *Picker) Debt(levels *tree.Levels) (debt uint64) {
	s := p.shapeOf(levels)
	var arriving uint64
	if s.level0Flushes() >= level0Target {
		arriving = weight(levels[0])
	}
	for level := 1; level < tree.LastLevel; level++ {
		if len(levels[level]) > 0 { // a push passes an empty level
			held := arriving + weight(levels[level])
			debt, arriving = debt+arriving, held-min(held, s.targets[level])
		}
	}
	return debt + arriving
}

// isTrivialMove reports whether a table of level 0 overlaps nothing older, and so
// can move to the last level without being rewritten, as in a load in key order.
// A small table never qualifies, since it would soon be joined with others.
func (s *shape) isTrivialMove(bounds keys.Range, bytes uint64, older []*tree.Table) bool {
	overlaps := func(t *tree.Table) bool { return t.Bounds.Overlaps(bounds) }
	return bytes >= s.tableBytes/4 && !slices.ContainsFunc(older, overlaps) && len(s.below(0, bounds)) == 0
}

// byOverlap returns tables of a level, starting with the one that, for its size, overlaps the fewest bytes of the next.
func (s *shape) byOverlap(level int, tables []*tree.Table) []*tree.Table {
	cost := make(map[*tree.Table]float64, len(tables))
	for _, t := range tables {
		cost[t] = float64(tree.Size(overlapping(s.levels[level+1], t.Bounds))) / float64(t.Size)
	}
	return slices.SortedStableFunc(slices.Values(tables), func(a, b *tree.Table) int { return cmp.Compare(cost[a], cost[b]) })
}

// below returns the tables that overlap span in all the levels after level.
func (s *shape) below(level int, span keys.Range) (tables []*tree.Table) {
	for _, sorted := range s.levels[level+1:] {
		tables = append(tables, overlapping(sorted, span)...)
	}
	return tables
}

func overlapping(sorted []*tree.Table, span keys.Range) []*tree.Table {
	from, to := tree.Overlapping(sorted, span)
	return sorted[from:to]
}

func hull(tables []*tree.Table) keys.Range {
	span := tables[0].Bounds
	for _, t := range tables[1:] {
		span = span.Hull(t.Bounds)
	}
	return span
}

// weight returns the space that the tables take, with the values that they refer to.
func weight(tables []*tree.Table) (bytes uint64) {
	for _, t := range tables {
		bytes += t.Weight()
	}
	return bytes
}

func countKeys(tables []*tree.Table) (count float64) {
	for _, t := range tables {
		count += float64(t.Keys)
	}
	return count
}

func countRanges(tables []*tree.Table) (count uint64) {
	for _, t := range tables {
		count += t.RangeTombstones
	}
	return count
}
