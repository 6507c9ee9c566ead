package compact

import (
	"slices"

	"github.com/siftdb/siftdb/internal/buffer"
	"github.com/siftdb/siftdb/internal/snapshot"
	"github.com/siftdb/siftdb/internal/tree"
)

const (
	// worthRewriting is the share of garbage at which tables are merged for its sake.
	worthRewriting = 0.1
	// longStreak is the number of dead keys in a row that slows a scan noticeably.
	longStreak = 1024
	// tombstoneBytes is about what a tombstone takes on disk.
	tombstoneBytes = 16
)

// Reclaim returns a job that frees the space of deleted or expired entries, or
// nil if none would repay its cost.
func (p Policy) Reclaim(levels *tree.Levels, readers *snapshot.Readers) *Job {
	const reason = "dead entries"
	if len(levels[0]) > 0 && wasteful(levels, 0, levels[0], readers) {
		return p.push(reason, levels, 0, levels[0], p.below(levels, 0))
	}
	for level := 1; level <= tree.LastLevel; level++ {
		for one := range slices.Chunk(levels[level], 1) {
			switch {
			case !wasteful(levels, level, one, readers):
			case level == tree.LastLevel:
				return p.rewrite(reason, levels, level, one)
			default:
				return p.push(reason, levels, level, one, p.below(levels, level))
			}
		}
	}
	return nil
}

// wasteful reports whether merging tables of level, all the way down, would
// drop enough of what it reads.
func wasteful(levels *tree.Levels, level int, tables []*tree.Table, readers *snapshot.Readers) bool {
	var garbage, deadKeys float64
	var streak bool
	for _, t := range tables {
		if !readers.AllSee(t.MaxSeq) {
			continue // a snapshot may need what t hides
		}
		expired := t.Expired(readers.Horizon)
		deadShare := (float64(t.HiddenBytes) + expired*float64(t.ExpiringBytes)) / float64(max(t.RawBytes, 1))
		garbage += deadShare*float64(t.Size) + float64(t.CoveredBytes+tombstoneBytes*(t.Tombstones+t.RangeTombstones))
		deadKeys += float64(t.Tombstones) + expired*float64(t.ExpiringKeys)
		streak = streak || t.TombstoneStreak >= longStreak
	}
	if garbage == 0 {
		return false
	}
	var beneath []*tree.Table
	for _, sorted := range levels[level+1:] {
		beneath = append(beneath, overlapping(sorted, hull(tables))...)
	}
	return streak || garbage+hiddenBy(deadKeys, beneath) >= worthRewriting*float64(size(tables)+size(beneath))
}

// hiddenBy returns the bytes of tables that so many dead keys above them hide,
// taking each to hide one entry of average size.
func hiddenBy(deadKeys float64, tables []*tree.Table) float64 {
	return float64(size(tables)) * min(1, deadKeys/max(countKeys(tables), 1))
}

// WorthFlushing reports whether the view's active memtable should be flushed
// before it is full, because much of it is dead or it hides much of the tree.
func (p Policy) WorthFlushing(v *tree.View, census buffer.Census) bool {
	memtable, tables := v.Active(), slices.Concat(v.Levels[:]...)
	total := float64(size(tables))
	dead, hidden := float64(memtable.Bytes()-census.LiveBytes), hiddenBy(float64(census.DeadKeys), tables)
	for t := range memtable.RangeTombstones().All() {
		if hidden += float64(tree.BytesIn(v.Runs, t.Range)); hidden >= total {
			break
		}
	}
	trifle := float64(min(32<<10, p.MemtableBytes/8))
	return dead+hidden >= trifle && (dead >= float64(memtable.Bytes())/3 || hidden > worthRewriting*total)
}
