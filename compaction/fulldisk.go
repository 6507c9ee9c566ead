package compaction

import (
	"slices"

	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A deletion usually frees space once it has been pushed down to what it hides, which takes room for all the
// tables on the way. A full disk has room for one. So its jobs purge a table instead: they rewrite
// it in its place, without its own garbage and without what any newer table hides of it.

// blockBytes is the least that a job must free, since files take whole blocks of a disk.
const blockBytes = 4 << 10

// purgeGarbage returns a job that purges the table with the largest share of garbage.
func (s *search) purgeGarbage() *Compaction {
	hidden := map[*tree.Table]float64{}
	for level, tables := range s.levels {
		for _, t := range tables {
			if s.readers.AllSee(t.MaxSeq) {
				addHidden(hidden, t, s.older(level, t))
			}
		}
	}
	return s.purgeBest(func(level int, t *tree.Table) float64 {
		own, _ := s.garbage(level, t)
		return own + hidden[t]
	})
}

// purgeTombstones returns a job that purges a table of the tombstones which have nothing
// left to hide, because the older tables have been purged since it was written.
func (s *search) purgeTombstones() *Compaction {
	return s.purgeBest(func(level int, t *tree.Table) float64 {
		older := s.older(level, t)
		all := max(weight(older), 1)
		// A purge gives t a higher number than those tables, so it is not purged for them twice.
		purged := slices.DeleteFunc(older, func(o *tree.Table) bool { return o.PurgedSeq < t.MaxSeq || o.Number < t.Number })
		return t.TombstoneBytes() * float64(weight(purged)) / float64(all)
	})
}

// purgeBest returns a job that purges the table of which it frees the largest share, or nil if none is worth it.
func (s *search) purgeBest(gainOf func(level int, t *tree.Table) float64) (best *Compaction) {
	var bestShare float64
	for level, tables := range s.levels {
		for _, t := range tables {
			gain := gainOf(level, t)
			share := gain / float64(t.Weight())
			if gain < blockBytes || share <= bestShare {
				continue
			}
			if job := s.rewrite("full disk", level, []*tree.Table{t}); s.mayRun(job) {
				job.Purge = true
				best, bestShare = job, share
			}
		}
	}
	return best
}

// addHidden adds to gains about how many bytes newer hides in each of the older tables, unless a purge has removed them.
// Its keys are taken to hide the same share of each.
func addHidden(gains map[*tree.Table]float64, newer *tree.Table, older []*tree.Table) {
	share := float64(newer.ReplacedBytes) / float64(max(weight(older), 1))
	tombstones, _ := newer.Sections.RangeTombstones() // a table that cannot be read hides nothing
	for _, t := range older {
		if t.PurgedSeq >= newer.MaxSeq {
			continue
		}
		gains[t] += share * float64(t.Weight())
		for tombstone := range tombstones.All() {
			if tombstone.Overlaps(t.Bounds) {
				covered, _ := t.Sections.BytesIn(tombstone.Range)
				gains[t] += float64(covered)
			}
		}
	}
}

// emptyOneValueFile returns the next step in emptying the value file with the largest share of garbage.
func (s *search) emptyOneValueFile() *Compaction {
	for _, f := range worstFirst(s.version.ValueFiles, func(f tree.ValueFile) bool { return f.Garbage() >= blockBytes }) {
		file := []tree.ValueFile{f}
		newFiles := len(referringTables(s.levels, numbersOf(file))) // each of those tables moves its values into one
		if job := s.relocation(file); job != nil && f.Garbage() >= uint64(newFiles)*blockBytes && s.mayRun(job) {
			return job
		}
	}
	return nil
}
