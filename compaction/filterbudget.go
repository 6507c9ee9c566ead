package compaction

import (
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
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
	picker       *Picker
	mean         float64 // bits a key
	keys, logSum float64
}

// meanBits returns the filters' bits a key over the whole tree: the store's setting, or what its memory limit leaves.
// The filters then fit even when they are over the budget by its slack.
func (p *Picker) meanBits(levels *tree.Levels) float64 {
	if !p.memory.Limited() {
		return p.bitsPerKey
	}
	tables := slices.Concat(levels[:]...)
	usable := memory.Usable(p.memory.FilterRoom(), len(tables))
	return min(p.bitsPerKey, 8*usable/(1+budgetSlack)/countKeys(tables))
}

// LostBits returns how far the memory limit holds meanBits under the setting.
func (p *Picker) LostBits(levels *tree.Levels) float64 { return p.bitsPerKey - p.meanBits(levels) }

// slope returns how much the logarithm of a new filter's rate falls for each further bit a key.
func (p *Picker) slope() float64 {
	if p.ribbon {
		return ribbon.Slope
	}
	return math.Ln2 * math.Ln2
}

func (b *filterBudget) add(keys float64) {
	b.keys += keys
	b.logSum += keys * math.Log(max(keys, 1))
}

// bits returns the bits a key for one of the runs, which holds keys.
func (b filterBudget) bits(keys float64) float64 {
	if b.picker.uniform || b.mean == 0 || b.keys == 0 {
		return b.mean
	}
	extra := (b.logSum/b.keys - math.Log(max(keys, 1))) / b.picker.slope()
	return max(b.mean+min(extra, maxExtraBits), b.mean/2)
}

// FilterBits is Planner.FilterBits.
func (p *Picker) FilterBits(runKeys ...uint64) []float64 {
	budget := filterBudget{picker: p, mean: p.bitsPerKey}
	for _, count := range runKeys {
		budget.add(float64(count))
	}
	bits := make([]float64, len(runKeys))
	for i, count := range runKeys {
		bits[i] = budget.bits(float64(count))
	}
	return bits
}

// A treeBudget is the budget of a tree as it will be once compaction has caught
// up. A filter lasts longer than the backlog during which it is written, so it is
// sized as if that backlog had already reached the last level.
type treeBudget struct {
	filterBudget
	levelKeys [manifest.Levels]float64
	level0    [][]*tree.Table // its runs
}

func (s *shape) treeBudget() *treeBudget {
	b, levels := &treeBudget{filterBudget: filterBudget{picker: s.Picker, mean: s.meanBits(s.levels)}, level0: tree.Level0Runs(s.levels[0])}, s.levels
	last := countKeys(levels[tree.LastLevel])
	var staying []*tree.Table
	full := s.level0Flushes() >= level0Target
	for i, t := range levels[0] {
		if full || s.isTrivialMove(t.Bounds, t.Size, levels[0][i+1:]) {
			last += float64(t.Keys)
		} else {
			staying = append(staying, t)
		}
	}
	for _, run := range tree.Level0Runs(staying) {
		b.add(countKeys(run))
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

// sizeFilters sets the BitsPerKey of job for the tree that it will leave, unless it is set already.
func (s *shape) sizeFilters(job *Compaction) {
	if job.Move || job.Drop || job.BitsPerKey > 0 {
		return
	}
	inputs, after := job.Tables(), *s.levels
	if !slices.Contains(after[job.Level], inputs[0]) {
		for level, tables := range after {
			after[level] = slices.DeleteFunc(slices.Clone(tables), func(t *tree.Table) bool { return slices.Contains(inputs, t) })
		}
		after[job.Level] = append(after[job.Level], inputs...)
	}
	job.BitsPerKey = s.shapeOf(&after).treeBudget().tableBits(job.Level, inputs[0])
}

func (b *treeBudget) levelBits(level int) float64 { return b.bits(b.levelKeys[level]) }

func (b *treeBudget) tableBits(level int, t *tree.Table) float64 {
	if level == 0 {
		run := slices.IndexFunc(b.level0, func(run []*tree.Table) bool { return slices.Contains(run, t) })
		return b.bits(countKeys(b.level0[run]))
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

// resizeFilters returns a compaction that brings the filters' total size closer
// to the budget, or nil if it is close enough. The total drifts as the tree
// changes shape, and when the options change.
func (s *search) resizeFilters() *Compaction {
	var used, allowed, rounding float64
	mean := s.meanBits(s.levels)
	for _, tables := range s.levels {
		for _, t := range tables {
			used += float64(t.Filter.Lines * lineBits)
			allowed += float64(t.Keys) * mean
			rounding += lineBits / 2
		}
	}
	if s.bitsPerKey == 0 || math.Abs(used-allowed) <= budgetSlack*allowed+rounding {
		return nil
	}
	// Rewrite the table whose bits a key are furthest from what they should be, in
	// the direction of the total's error. An error of one line is only rounding.
	var worst *tree.Table
	b, worstLevel, furthest := s.treeBudget(), 0, mean/100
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
	return s.rewrite("filter budget", worstLevel, []*tree.Table{worst})
}

// resizeRangeFilters returns a compaction of a table that was written with another setting for range filters, or nil if there is none.
func (s *search) resizeRangeFilters() *Compaction {
	for level, tables := range s.levels {
		for _, t := range tables {
			if s.bitsPerKey > 0 && t.Keys > 0 && t.RangeBitsPerKey != s.rangeBits {
				return s.rewrite("range filters", level, []*tree.Table{t})
			}
		}
	}
	return nil
}
