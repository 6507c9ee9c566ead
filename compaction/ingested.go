package compaction

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// An ingestion joins level 0 as one run, however large it is, so its commit need not know what compactions are running.
// The picker then moves it down unchanged, once the older tables are out of its way. An ingestion of one table is like a flush.

// PlanIngestion returns the output for an ingestion into v of this many keys and bytes. It suits the last level.
func (p *Picker) PlanIngestion(v *tree.Version, keyCount, size uint64) Output {
	after := v.Levels
	ingested := &tree.Table{Table: &manifest.Table{Size: size, Properties: tablefile.Properties{Keys: keyCount}}}
	after[tree.LastLevel] = append(slices.Clip(after[tree.LastLevel]), ingested)
	s := p.shapeOf(&after)
	return Output{
		BitsPerKey:     s.treeBudget().levelBits(tree.LastLevel),
		TableBytes:     s.tableBytes,
		ValueFileBytes: min(p.memtableBytes, maxFileBytes(v.DataBytes()+size)),
	}
}

// lowerIngested returns the next step in moving the oldest ingestion out of level 0, or nil if there is none.
func (s *search) lowerIngested() *Compaction {
	const reason = "ingestion"
	run := oldestIngestion(s.levels[0])
	if run == nil {
		return nil
	}
	span := hull(run)
	isOlder := func(t *tree.Table) bool { return t.MaxSeq < run[0].SeqBase && t.Bounds.Overlaps(span) }
	// A table that reaches over the run from outside may have no key within it. Uncut, it would be merged with all of the run.
	for level, tables := range s.levels {
		for _, t := range tables {
			if isOlder(t) && !span.Covers(t.Bounds) && len(overlapping(run, t.Bounds)) > 1 {
				job := s.rewrite(reason, level, []*tree.Table{t})
				job.Cuts = [][]byte{span.Start, span.End}
				return job
			}
		}
	}
	if older := withOlder(s.levels[0], isOlder); len(older) > 0 {
		return s.push(reason, 0, older)
	}
	level := s.deepestFreeLevel(run[0].Bounds)
	if level == 0 {
		return s.push(reason, 0, run[:1])
	}
	run = slices.DeleteFunc(run, func(t *tree.Table) bool { return s.deepestFreeLevel(t.Bounds) != level })
	return &Compaction{Reason: reason, Inputs: [][]*tree.Table{run}, Level: level, Move: true}
}

// oldestIngestion returns, in key order, the tables of the oldest ingestion that has several in level 0, or nil.
func oldestIngestion(level0 []*tree.Table) (run []*tree.Table) {
	byCommit := map[uint64][]*tree.Table{}
	for _, t := range level0 {
		if t.IsIngested() {
			byCommit[t.SeqBase] = append(byCommit[t.SeqBase], t)
		}
		if len(byCommit[t.SeqBase]) > 1 {
			run = byCommit[t.SeqBase]
		}
	}
	slices.SortFunc(run, func(a, b *tree.Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
	return run
}

// deepestFreeLevel returns the level above the first one after level 0 that overlaps span, or else the last.
func (s *shape) deepestFreeLevel(span keys.Range) (level int) {
	for level < tree.LastLevel && len(overlapping(s.levels[level+1], span)) == 0 {
		level++
	}
	return level
}
