package compaction

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// maxMergeRatio is how many times larger than the tables that come down a level's
	// part may be, if they could stop above that level instead. Beyond it, stopping and
	// later going on a table at a time writes less.
	maxMergeRatio = fanout / 2
	// maxPieces is about how many tables one split makes, since each costs a sync.
	maxPieces = 8
)

// jobLimits bound one compaction, and so the time and the free space that it needs.
type jobLimits struct {
	tables int
	bytes  uint64
	// overlap is how many tables of the next level an output may overlap. One table
	// with no more overlap than this may always be merged down.
	overlap int
	// minGarbage is the least garbage for which a job is started.
	minGarbage float64
}

var (
	usualLimits = jobLimits{tables: 40, bytes: math.MaxUint64, overlap: 16}
	noLimits    = jobLimits{tables: math.MaxInt, bytes: math.MaxUint64, overlap: math.MaxInt32}
)

func (l jobLimits) allow(tables int, bytes uint64) bool {
	return tables <= l.tables && bytes <= l.bytes
}

// within returns a picker that cuts the same work into jobs of at most this many
// bytes, or else of one table and the one below it. It leaves small amounts of garbage alone.
func (p *Picker) within(bytes uint64) *Picker {
	small := *p
	small.limits.bytes, small.limits.overlap, small.limits.minGarbage = bytes, 1, p.garbageWorthSyncs()
	return &small
}

// push returns the next step in moving tables down from their level. They must be neighbours in a
// deeper level, or tables of level 0 that include all older ones which they overlap.
func (s *shape) push(reason string, from int, tables []*tree.Table) *Compaction {
	next := func() []*tree.Table { return overlapping(s.levels[from+1], hull(tables)) }
	fits := func() bool { return s.limits.allow(len(tables)+len(next()), tree.Size(tables)+tree.Size(next())) }
	for len(tables) > 1 && !fits() { // in level 0, this leaves the newest behind
		tables = tables[1:]
	}
	switch {
	case fits() || len(next()) <= s.limits.overlap:
		return s.mergeDown(reason, from, tables)
	case from == 0: // the table's pieces would only fill level 0, so level 1 makes room instead
		return s.push(reason, 1, s.byOverlap(1, next())[:1])
	}
	// The one table that is left overlaps too many, so it is split first.
	split := s.rewrite(reason, from, tables)
	split.MaxOverlap = max(s.limits.overlap, (len(next())+maxPieces-1)/maxPieces)
	return split
}

// mergeDown returns a job that merges tables with what they overlap in each level on their
// way. It stops above the first level, after the next one, that would make it too large or too costly.
func (s *shape) mergeDown(reason string, from int, tables []*tree.Table) *Compaction {
	job := &Compaction{Reason: reason, Inputs: [][]*tree.Table{tables}, Level: from, firstLevel: from}
	if from == 0 {
		job.Inputs = tree.Level0Runs(tables)
	}
	span, count, bytes := hull(tables), len(tables), tree.Size(tables)
	for ; job.Level < tree.LastLevel; job.Level++ {
		lower := overlapping(s.levels[job.Level+1], span)
		if len(lower) == 0 {
			continue
		}
		if job.Level > from && (tree.Size(lower) >= maxMergeRatio*bytes || !s.limits.allow(count+len(lower), bytes+tree.Size(lower))) {
			break
		}
		job.Inputs = append(job.Inputs, lower)
		span, count, bytes = span.Hull(hull(lower)), count+len(lower), bytes+tree.Size(lower)
	}
	job.Move = count == 1
	if !job.Move {
		job.TableBytes, job.MaxOverlap = s.tableBytes, usualLimits.overlap
	}
	return job
}

// rewrite returns the compaction that rewrites neighbouring tables within their level.
func (s *shape) rewrite(reason string, level int, tables []*tree.Table) *Compaction {
	job := &Compaction{Reason: reason, Inputs: [][]*tree.Table{tables}, Level: level, firstLevel: level}
	if level > 0 {
		job.TableBytes = s.tableBytes
	}
	return job
}

// withOlder returns the wanted tables of level 0, and the older ones that must leave
// it with them. Otherwise an older version of a key could end up above a newer one.
func withOlder(level0 []*tree.Table, wanted func(*tree.Table) bool) (taken []*tree.Table) {
	var span keys.Range
	for _, t := range level0 {
		if wanted(t) || len(taken) > 0 && t.Bounds.Overlaps(span) {
			taken = append(taken, t)
			span = hull(taken)
		}
	}
	return taken
}
