package compaction

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	requestReason = "requested"
	// requestTables bounds the tables that one requested compaction takes from a level.
	// That bounds the free disk space it needs, and how long other compactions wait.
	requestTables = 8
)

// A Request asks that a range be merged into the last level, and rewritten
// there. It covers only what existed when it was made, so that it ends even while
// writes continue.
//
// Only the engine can use it.
type Request struct {
	Span       keys.Range
	Seq        uint64 // of the last write that it covers
	NextNumber uint64 // files from this number on were begun after the request
	Settings   *manifest.Settings
	// ValueFiles asks for the second half of the work, which empties value files once the tables are done.
	ValueFiles bool
}

func (r *Request) covers(t *tree.Table) bool {
	return t.MinSeq <= r.Seq && t.Bounds.Overlaps(r.Span)
}

// serveRequest returns the next compaction for the request, or nil when none is left.
func (s *search) serveRequest() *Compaction {
	r := s.Request
	if r.ValueFiles {
		return s.emptyRequestedValueFiles()
	}
	job := s.nextRequested(r)
	if job == nil || job.Move {
		return job
	}
	if job.Level < tree.LastLevel { // so that only what lies in the range goes further
		job.Cuts = [][]byte{r.Span.Start, r.Span.End}
	}
	// Filters are sized for the tree that the request will leave.
	var final tree.Levels
	for level, tables := range s.levels {
		for _, t := range tables {
			if r.covers(t) {
				final[tree.LastLevel] = append(final[tree.LastLevel], t)
			} else {
				final[level] = append(final[level], t)
			}
		}
	}
	slices.SortFunc(final[tree.LastLevel], func(a, b *tree.Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
	job.BitsPerKey = s.shapeOf(&final).treeBudget().levelBits(tree.LastLevel)
	return job
}

func (s *shape) nextRequested(r *Request) *Compaction {
	if tables := withOlder(s.levels[0], r.covers); len(tables) > 0 {
		return s.push(requestReason, 0, tables)
	}
	for level := 1; level < tree.LastLevel; level++ {
		tables := s.firstFew(s.levels[level], r.covers)
		for i, t := range tables {
			// A table that reaches over other tables outside the range is cut at its ends first.
			if len(s.below(level, t.Bounds)) > len(s.below(level, t.Bounds.Intersect(r.Span))) {
				return s.rewrite(requestReason, level, tables[i:i+1])
			}
		}
		if len(tables) > 0 {
			return s.push(requestReason, level, tables)
		}
	}
	stale := func(t *tree.Table) bool { return t.Number < r.NextNumber && t.Bounds.Overlaps(r.Span) }
	if tables := s.firstFew(s.levels[tree.LastLevel], stale); len(tables) > 0 {
		return s.rewrite(requestReason, tree.LastLevel, tables)
	}
	return nil
}

// firstFew returns the first few neighbouring tables that are wanted, and that fit into one job.
func (s *shape) firstFew(tables []*tree.Table, wanted func(*tree.Table) bool) []*tree.Table {
	from := slices.IndexFunc(tables, wanted)
	if from < 0 {
		return nil
	}
	to := from + 1
	for to < len(tables) && to-from < requestTables && wanted(tables[to]) && tree.Size(tables[from:to+1]) <= s.limits.bytes {
		to++
	}
	return tables[from:to]
}
