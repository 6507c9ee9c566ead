package compaction

import (
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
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
func (p *Planner) garbageWorthSyncs() float64 { return float64(min(32<<10, p.memtableBytes/8)) }

// pickCovered returns a job that removes the tables which lie wholly in a newer
// table's range tombstone, or nil if there are none. It loads those tombstones.
// The newer table's CoveredBytes still counts what is removed, which then pays for
// merging it with the tables at its ranges' ends.
func (s *shape) pickCovered(readers *snapshot.Readers) *Compaction {
	covered := map[*tree.Table]bool{}
	job := &Compaction{Reason: "deleted range", Drop: true}
	for level, tables := range s.levels {
		for _, newer := range tables {
			if newer.CoveredBytes == 0 {
				continue
			}
			tombstones, _ := newer.Sections.RangeTombstones() // the merge that next reads the table reports an error
			for _, t := range s.older(level, newer) {
				if !covered[t] && hidesTable(tombstones, t, readers) {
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

// hidesTable reports whether one of the tombstones hides all of t from every reader.
func hidesTable(tombstones *rangedel.Set, t *tree.Table, readers *snapshot.Readers) bool {
	_, oldest := readers.Around(t.MinSeq)
	return tombstones.Covering(t.Bounds, t.MaxSeq, oldest) != nil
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

// pickByGarbage returns the compaction that frees the most garbage for what it reads,
// or nil if none frees enough. Garbage is what no reader can see: deleted, expired and
// overwritten entries. A job that only brings a table closer to what it hides counts
// as freeing that. Idle says that writes have stopped.
func (s *shape) pickByGarbage(readers *snapshot.Readers, idle bool) *Compaction {
	const reason = "garbage"
	var best *Compaction
	bestShare := busyGarbageShare
	if idle {
		bestShare = idleGarbageShare
	}
	for level, tables := range s.levels {
		for _, t := range tables {
			here, below := s.garbage(level, t, readers, idle)
			if share := here / float64(t.Size); share >= bestShare && here >= s.limits.minGarbage {
				best, bestShare = s.rewrite(reason, level, []*tree.Table{t}), share
			}
			if below == 0 || level == tree.LastLevel {
				continue
			}
			pushed, gain := []*tree.Table{t}, here+below
			if level == 0 {
				pushed = withOlder(tables, func(other *tree.Table) bool { return other == t })
				for _, other := range pushed[1:] {
					here, below := s.garbage(0, other, readers, idle)
					gain += here + below
				}
			}
			job := s.push(reason, level, pushed)
			cost := size(slices.Concat(job.Inputs...))
			if job.Level <= level || job.Move { // it frees nothing itself, and the job that does will read another table
				cost += min(s.tableBytes, size(s.below(level, t.Bounds)))
			}
			if share := gain / float64(cost); share >= bestShare && gain >= s.limits.minGarbage {
				best, bestShare = job, share
			}
		}
	}
	return s.sizeFilters(best)
}

// garbage estimates how many bytes rewriting t would free, and how many more
// merging it with the older tables would. It leaves out what snapshots pin.
func (s *shape) garbage(level int, t *tree.Table, readers *snapshot.Readers, idle bool) (here, below float64) {
	expired := t.Expired(readers.ExpiryCutoff(t.MaxSeq))
	if expired == 0 && t.HiddenBytes+t.ReplacedBytes+t.Tombstones+t.RangeTombstones == 0 {
		return 0, 0
	}
	older := s.older(level, t)
	here = max(ownGarbage(t, readers, len(older) == 0)-readers.StillPinned(&t.PinnedHere), 0)
	if len(older) == 0 {
		return here, 0
	}
	hidden := float64(t.ReplacedBytes + t.CoveredBytes)
	below = max(hidden-readers.StillPinned(&t.PinnedBelow), 0)
	unpinned := 1.0
	if hidden > 0 {
		unpinned = below / hidden
	}
	if !idle {
		// Overwrites make their level grow, which leads to a compaction anyway.
		below -= min(below, float64(t.ReplacedBytes), max(float64(t.Weight())-here-tombstoneBytes(t), 0))
	}
	return here, min(below, float64(weight(older))) + unpinned*tombstoneBytes(t)
}

// ownGarbage estimates the bytes of t that the latest reader does not need. Its
// tombstones are among them if it is bottommost, with no older table to hide.
func ownGarbage(t *tree.Table, readers *snapshot.Readers, bottommost bool) float64 {
	dead := float64(t.HiddenBytes) + t.Expired(readers.ExpiryCutoff(t.MaxSeq))*float64(t.ExpiringBytes)
	bytes := dead / float64(max(t.RawBytes, 1)) * float64(t.Weight())
	if bottommost {
		bytes += tombstoneBytes(t)
	}
	return bytes
}

// tombstoneBytes estimates the part of t's size that its tombstones take, supposing
// that their keys are as long as its bounds.
func tombstoneBytes(t *tree.Table) float64 {
	if t.Tombstones == t.Keys {
		return float64(t.Size)
	}
	const tagBytes = 4
	each := uint64(max(len(t.Bounds.Start), len(t.Bounds.End)) + tagBytes)
	ranges := 2 * each * t.RangeTombstones
	return math.Min(float64(each*t.Tombstones+ranges)/float64(t.RawBytes+ranges), 1) * float64(t.Weight())
}

// NextExpiry returns the first time after now at which more of some table will
// count as expired, or math.MaxInt64.
//
// Only the engine can call it.
func NextExpiry(_ engine.Token, levels *tree.Levels, now int64) int64 {
	next := int64(math.MaxInt64)
	for _, t := range slices.Concat(levels[:]...) {
		if i, _ := slices.BinarySearch(t.Deadlines[:], now+1); i < len(t.Deadlines) {
			next = min(next, t.Deadlines[i])
		}
	}
	return next
}
