package compaction

import (
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/cpu/ribbon"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// maxExtraBits is how far above the budget a small run's filter may go.
	// By then it lets through one key in hundreds of thousands.
	maxExtraBits = 16
	// budgetSlack is how far, as a share, the filters' total size may differ from
	// the budget before tables are rewritten only to resize their filters.
	budgetSlack = 0.07
	lineBits    = probe.LineBits
)

// A filterBudget divides a fixed number of filter bits among runs.
//
// A lookup of an absent key wastes, on average, the sum of the runs'
// false-positive rates in reads. For a given number of bits that sum is least
// when each rate is in proportion to its run's key count (Dayan, Athanassoulis
// and Idreos, "Monkey", SIGMOD 2017). A rate is about exp(-bits × slope), so a
// run's bits a key differ from the mean by how far the logarithm of its size
// is from the mean over all keys, divided by the slope.
type filterBudget struct {
	planner      *Planner
	keys, logSum float64
}

// slope returns how much the logarithm of a new filter's rate falls for each further bit a key.
func (p *Planner) slope() float64 {
	if p.ribbon {
		return ribbon.Slope
	}
	return math.Ln2 * math.Ln2
}

// filterBudget returns the budget of a tree whose runs hold these numbers of keys.
func (p *Planner) filterBudget(runs ...float64) filterBudget {
	b := filterBudget{planner: p}
	for _, keys := range runs {
		b.add(keys)
	}
	return b
}

func (b *filterBudget) add(keys float64) {
	b.keys += keys
	b.logSum += keys * math.Log(max(keys, 1))
}

// bits returns the bits a key for one of the runs, which holds keys.
func (b filterBudget) bits(keys float64) float64 {
	mean := b.planner.bitsPerKey
	if b.planner.uniform || mean == 0 || b.keys == 0 {
		return mean
	}
	extra := (b.logSum/b.keys - math.Log(max(keys, 1))) / b.planner.slope()
	return max(mean+min(extra, maxExtraBits), mean/2)
}

// A treeBudget is the budget of a tree as it will be once compaction has caught
// up. A filter lasts longer than the backlog during which it is written, so it is
// sized as if that backlog had already reached the last level.
type treeBudget struct {
	filterBudget
	levelKeys [manifest.Levels]float64
}

func (s *shape) treeBudget() *treeBudget {
	b, levels := &treeBudget{filterBudget: s.filterBudget()}, s.levels
	last := countKeys(levels[tree.LastLevel])
	for i, t := range levels[0] {
		if len(levels[0]) >= level0CompactionTables || s.isTrivialMove(t.Bounds, t.Size, levels[0][i+1:]) {
			last += float64(t.Keys)
		} else {
			b.add(float64(t.Keys))
		}
	}
	for level := 1; level < tree.LastLevel; level++ {
		held := countKeys(levels[level])
		b.levelKeys[level] = held * min(1, float64(s.targets[level])/float64(max(weight(levels[level]), 1)))
		b.add(b.levelKeys[level])
		last += held - b.levelKeys[level]
	}
	b.levelKeys[tree.LastLevel] = last
	b.add(last)
	return b
}

// sizeFilters sets the BitsPerKey of job, which may be nil, for the tree that it will leave. It returns job.
func (s *shape) sizeFilters(job *Compaction) *Compaction {
	if job == nil || job.Move {
		return job
	}
	inputs, after := slices.Concat(job.Inputs...), *s.levels
	if !slices.Contains(after[job.Level], inputs[0]) {
		for level, tables := range after {
			after[level] = slices.DeleteFunc(slices.Clone(tables), func(t *tree.Table) bool { return slices.Contains(inputs, t) })
		}
		after[job.Level] = append(after[job.Level], inputs...)
	}
	job.BitsPerKey = s.shape(&after).treeBudget().tableBits(job.Level, inputs[0])
	return job
}

func (b *treeBudget) levelBits(level int) float64 { return b.bits(b.levelKeys[level]) }

func (b *treeBudget) tableBits(level int, t *tree.Table) float64 {
	if level == 0 {
		return b.bits(float64(t.Keys))
	}
	return b.levelBits(level)
}

// flushBits returns the bits a key for a new table of level 0. A table that will
// make a trivial move gets the last level's, since it keeps its filter when it moves.
func (s *shape) flushBits(bounds keys.Range, keyCount float64, rawBytes uint64) float64 {
	b := s.treeBudget()
	if s.isTrivialMove(bounds, rawBytes, s.levels[0]) {
		return b.levelBits(tree.LastLevel)
	}
	b.add(keyCount)
	return b.bits(keyCount)
}

// pickForFilters returns a compaction that brings the filters' total size closer
// to the budget, or nil if it is close enough. The total drifts as the tree
// changes shape, and when the options change.
func (s *shape) pickForFilters() *Compaction {
	var used, allowed, rounding float64
	for _, tables := range s.levels {
		for _, t := range tables {
			used += float64(t.Filter.Lines * lineBits)
			allowed += float64(t.Keys) * s.bitsPerKey
			rounding += lineBits / 2
		}
	}
	if s.bitsPerKey == 0 || math.Abs(used-allowed) <= budgetSlack*allowed+rounding {
		return nil
	}
	// Rewrite the table whose bits a key are furthest from what they should be, in
	// the direction of the total's error. An error of one line is only rounding.
	var worst *tree.Table
	b, worstLevel, furthest := s.treeBudget(), 0, s.bitsPerKey/100
	for level, tables := range s.levels {
		for _, t := range tables {
			excess := float64(t.Filter.Lines*lineBits) - b.tableBits(level, t)*float64(t.Keys)
			if used < allowed {
				excess = -excess
			}
			if out := (excess - lineBits) / float64(max(t.Keys, 1)); out > furthest {
				worst, worstLevel, furthest = t, level, out
			}
		}
	}
	if worst == nil {
		return nil
	}
	return s.sizeFilters(s.rewrite("filter budget", worstLevel, []*tree.Table{worst}))
}
