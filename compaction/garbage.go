package compaction

import (
	"slices"

	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Garbage is what no reader can see. A table's properties say how much of it is dead, when its keys expire, and how
// much it hides in older tables. Snapshots pin some garbage, and a transaction also pins the tombstones and expired
// values that came after it, because it detects conflicts by them. Each table notes in memory which snapshots pin its
// garbage, and that counts again when they have closed.

// A job that only frees space must free at least this share of what it reads. While
// writes continue the share is higher, since waiting may let one job free more.
const idleGarbageShare, busyGarbageShare = 0.1, 0.25

// garbageWorthSyncs returns the least garbage for which a caller should wait for the syncs of a flush or a compaction.
func (p *Picker) garbageWorthSyncs() float64 { return float64(min(32<<10, p.memtableBytes/8)) }

// dropCovered returns a job that removes the tables which lie wholly in a newer
// run's range tombstones, or nil if there are none. It loads those tombstones.
// The newer table's CoveredBytes still counts what is removed, which then pays for
// merging it with the tables at its ranges' ends.
func (s *search) dropCovered() *Compaction {
	covered := map[*tree.Table]bool{}
	job := &Compaction{Reason: "deleted range", Level: tree.LastLevel, Drop: true}
	level0 := tree.Level0Runs(s.levels[0])
	for i, run := range append(level0, s.levels[1:]...) {
		for _, newer := range run {
			// What an ingestion covers may have been written after its estimate.
			mayCover := newer.CoveredBytes > 0 || newer.IsIngested() && newer.RangeTombstones > 0
			if !mayCover {
				continue
			}
			for _, t := range s.older(max(i+1-len(level0), 0), newer) {
				if !covered[t] && t.HiddenByRun(overlapping(run, t.Bounds), s.readers) {
					covered[t], job.Inputs = true, append(job.Inputs, []*tree.Table{t})
				}
			}
		}
	}
	if len(covered) == 0 {
		return nil
	}
	return job
}

// older returns the tables that overlap t, which is in level, and are older than it.
func (s *shape) older(level int, t *tree.Table) []*tree.Table {
	tables := s.below(level, t.Bounds)
	if level == 0 {
		for _, other := range s.levels[0][slices.Index(s.levels[0], t)+1:] {
			if other.Bounds.Overlaps(t.Bounds) {
				tables = append(tables, other)
			}
		}
	}
	return tables
}

// collectGarbage returns the compaction that frees the most garbage for what it reads,
// or nil if none frees enough. Garbage is what no reader can see: deleted, expired and
// overwritten entries. A job that only brings a table closer to what it hides counts
// as freeing that.
func (s *search) collectGarbage() *Compaction {
	const reason = "garbage"
	var best *Compaction
	bestShare := busyGarbageShare
	if s.Idle {
		bestShare = idleGarbageShare
	}
	consider := func(job *Compaction, gain float64, cost uint64) {
		if share := gain / float64(cost); share >= bestShare && gain >= s.limits.minGarbage && s.mayRun(job) {
			best, bestShare = job, share
		}
	}
	for level, tables := range s.levels {
		for _, t := range tables {
			here, below := s.garbage(level, t)
			if here > 0 {
				consider(s.rewrite(reason, level, []*tree.Table{t}), here, t.Size)
			}
			if below == 0 || level == tree.LastLevel {
				continue
			}
			pushed, gain := []*tree.Table{t}, here+below
			if level == 0 {
				pushed = withOlder(tables, func(other *tree.Table) bool { return other == t })
				for _, other := range pushed[1:] {
					here, below := s.garbage(0, other)
					gain += here + below
				}
			}
			job := s.push(reason, level, pushed)
			cost := tree.Size(job.Tables())
			if job.Level <= level || job.Move { // it frees nothing itself, and the job that does will read another table
				cost += min(s.tableBytes, tree.Size(s.below(level, t.Bounds)))
			}
			consider(job, gain, cost)
		}
	}
	return best
}

// garbage estimates how many bytes rewriting t would free, and how many more
// merging it with the older tables would. It leaves out what snapshots pin.
// Under a memory limit, the memory of its range tombstones counts too, since they end in the last level.
func (s *search) garbage(level int, t *tree.Table) (here, below float64) {
	readers := s.readers
	expired := t.Expired(readers.ExpiryCutoff(t.MaxSeq))
	if expired == 0 && t.HiddenBytes+t.ReplacedBytes+t.Tombstones+t.RangeTombstones == 0 {
		return 0, 0
	}
	older := s.older(level, t)
	here = max(t.OwnGarbage(readers, len(older) == 0)-readers.StillPinned(&t.PinnedHere), 0)
	if len(older) == 0 {
		return here, 0
	}
	hidden := float64(t.ReplacedBytes + t.CoveredBytes)
	below = max(hidden-readers.StillPinned(&t.PinnedBelow), 0)
	unpinned := 1.0
	if hidden > 0 {
		unpinned = below / hidden
	}
	if !s.Idle {
		// What t's values overwrite does not count yet, as far as they are as large. They
		// make their level grow, which leads to a compaction anyway.
		liveValues := max(float64(t.Weight())-here-t.TombstoneBytes(), 0)
		overwritten := min(float64(t.ReplacedBytes), liveValues)
		below = max(below-overwritten, 0)
	}
	return here, min(below, float64(weight(older))) + unpinned*(t.TombstoneBytes()+s.memory.TombstoneCost(t.RangeTombstones))
}

// WorthFlushing reports whether the active memtable of v should be flushed before it is full, if that would free
// so much garbage. It must be a tenth of the store, or as much as a full memtable. On a full disk it need only
// be worth the syncs, and the whole memtable counts, since the flush also frees the reserve that is kept for it.
func (p *Picker) WorthFlushing(v *tree.Version, garbage float64, b Budget) bool {
	if b.DiskFull {
		return max(garbage, float64(v.Active().Size())) >= p.garbageWorthSyncs()
	}
	return garbage >= max(p.garbageWorthSyncs(), min(idleGarbageShare*float64(v.DataBytes()), float64(p.memtableBytes)))
}
