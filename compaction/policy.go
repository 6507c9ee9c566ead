package compaction

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// fanout is how many times larger a level is than the one above.
	fanout = 10
	// level0CompactionTables is the number of tables at which level 0 is merged down.
	level0CompactionTables = 4
)

// A Compaction replaces some tables with tables in Level. It is a Job that holds
// the store's tables, where a Job holds indexes.
//
// Only the engine can use it.
type Compaction struct {
	Reason string
	// Inputs holds runs, newest first. They include every table of Level that overlaps them.
	Inputs [][]*tree.Table
	Level  int
	// Move says that the one input can join Level as it is.
	Move bool
	// Drop says that the inputs are removed, and nothing replaces them.
	Drop bool

	// Relocate holds the numbers of the value files out of which the inputs' values are moved.
	Relocate        map[uint64]bool
	relocatedBytes  uint64
	smallValueBytes uint64 // how much may also move out of small value files

	BitsPerKey float64
	TableBytes uint64   // the size at which to start another output; 0 means never
	Cuts       [][]byte // keys at which an output must end
	MaxOverlap int      // how many tables of the next level an output may overlap; 0 means any number
}

// Cost returns about how many bytes the compaction reads.
func (c *Compaction) Cost() uint64 {
	if c.Move || c.Drop {
		return 0
	}
	return size(slices.Concat(c.Inputs...)) + c.relocatedBytes
}

// A shape is a tree's levels, with the sizes that a planner derives from them.
type shape struct {
	*Planner
	levels     *tree.Levels
	tableBytes uint64
	// targets holds the weight that each level between the first and the last should
	// stay under. The weights derive from the last level's, so that outdated versions
	// take a fixed share of the store.
	targets [manifest.Levels]uint64
}

func (p *Planner) shape(levels *tree.Levels) *shape {
	s := &shape{Planner: p, levels: levels, tableBytes: max(p.memtableBytes/2, p.leastTableBytes(levels[tree.LastLevel]))}
	target := weight(levels[tree.LastLevel])
	for level := tree.LastLevel - 1; level > 0; level-- {
		target /= fanout
		s.targets[level] = target
	}
	return s
}

// pickBySize returns a trivial move if there is one, or else a compaction of the
// level that is furthest over its target size. It returns nil if none is over.
func (s *shape) pickBySize() *Compaction {
	levels := s.levels
	for i, t := range slices.Backward(levels[0]) {
		if s.isTrivialMove(t.Bounds, t.Size, levels[0][i+1:]) {
			return &Compaction{Reason: "no overlap", Inputs: [][]*tree.Table{{t}}, Level: tree.LastLevel, Move: true}
		}
	}
	fullest, fullness := 0, float64(len(levels[0]))/level0CompactionTables
	for level := 1; level < tree.LastLevel; level++ {
		if f := float64(weight(levels[level])) / float64(max(s.targets[level], 1)); f > fullness {
			fullest, fullness = level, f
		}
	}
	switch {
	case fullness < 1:
		return nil
	case fullest == 0:
		return s.sizeFilters(s.push("level 0 is full", 0, levels[0]))
	}
	return s.sizeFilters(s.push("a level is full", fullest, s.leastOverlapping(fullest, levels[fullest])))
}

// Debt returns about how many bytes must move down a level before no level is over its target.
//
// Only the engine can call it.
func (p *Planner) Debt(_ engine.Token, levels *tree.Levels) (debt uint64) {
	s := p.shape(levels)
	var arriving uint64
	if len(levels[0]) >= level0CompactionTables {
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

// leastOverlapping returns the one of tables that, for its size, overlaps the fewest bytes of the next level.
func (s *shape) leastOverlapping(level int, tables []*tree.Table) []*tree.Table {
	best, least := 0, -1.0
	for i, t := range tables {
		if cost := float64(size(overlapping(s.levels[level+1], t.Bounds))) / float64(t.Size); least < 0 || cost < least {
			best, least = i, cost
		}
	}
	return tables[best : best+1]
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

// size returns the bytes of the tables' own files, which are what a merge of them costs.
func size(tables []*tree.Table) (bytes uint64) {
	for _, t := range tables {
		bytes += t.Size
	}
	return bytes
}

func countKeys(tables []*tree.Table) (count float64) {
	for _, t := range tables {
		count += float64(t.Keys)
	}
	return count
}
