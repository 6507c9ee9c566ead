package compaction

import (
	"cmp"
	"slices"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Picker plans the flushes and compactions of a store. It holds only the store's settings, and is safe for concurrent use.
//
// Only the engine can use it.
type Picker struct {
	memtableBytes uint64
	bitsPerKey    float64         // the filter budget; 0 means that no filters are written
	rangeBits     float64         // for each key of a range filter
	memory        *memory.Account // may be nil
	uniform       bool
	ribbon        bool // new tables get Ribbon filters
	limits        jobLimits
}

// NewPicker returns a picker that plans by the tree's settings.
//
// Only the engine can call it.
func NewPicker(_ engine.Token, t *tree.Tree, memtableBytes uint64) *Picker {
	p := &Picker{memtableBytes: memtableBytes, memory: t.Memory, uniform: t.Settings.Uniform, ribbon: t.Settings.Ribbon, limits: usualLimits}
	if !t.NoFilters {
		p.bitsPerKey, p.rangeBits = t.Settings.BitsPerKey, t.Settings.RangeBitsPerKey
	}
	return p
}

// A Budget says which jobs Pick may choose. The zero Budget allows only the required ones, at their
// usual size. Those drop deleted tables, lower ingestions, and keep the levels' sizes, the number of
// tables and the value files' garbage in bounds.
//
// Only the engine can use it.
type Budget struct {
	// Garbage also allows the jobs that only free space, if they free much for their cost.
	Garbage bool
	// Idle says that writes have stopped. It lowers what a job must free, and also allows the jobs that resize filters.
	Idle bool
	// MaxBytes, unless 0, bounds what a job reads, and so the time and the free space that it needs. Work is cut into
	// smaller jobs to fit, but the smallest is one table with the one below it, or with one value file, whatever
	// their size. Small amounts of garbage, and filters, are left alone.
	MaxBytes uint64
	// DiskFull allows only dropping tables, and rewriting one table to free some space, however little for the cost.
	DiskFull bool
	// Request, unless nil, takes the place of the jobs that the store would choose by itself.
	Request *Request
	// KeepCuts says that a request is running, so the tables that it has cut apart must not be joined again.
	KeepCuts bool
	// Key, unless nil, is the store's. Files that do not have it are rewritten.
	Key *crypt.Key
}

// A search holds the arguments of one Pick.
type search struct {
	*shape
	Budget
	version *tree.Version
	readers *snapshot.Readers
	running []*Compaction
}

// Pick returns the most urgent job that the budget allows and that can run beside the running ones, or nil
// if there is none. The store chooses every compaction here. Pick changes nothing, and gives the same answer
// for the same arguments. It may load the range tombstones, indexes and references of tables.
func (p *Picker) Pick(v *tree.Version, readers *snapshot.Readers, running []*Compaction, b Budget) *Compaction {
	if b.MaxBytes > 0 {
		p = p.within(b.MaxBytes)
	}
	s := &search{p.shapeOf(&v.Levels), b, v, readers, running}
	for _, propose := range s.kinds() {
		if job := propose(); job != nil && s.mayRun(job) {
			s.sizeFilters(job)
			s.sizeValueFiles(&job.Output, v)
			if !b.DiskFull { // moving values out of small files frees nothing
				job.SmallValueBytes = min(sweepMemtables*p.memtableBytes, p.limits.bytes)
			}
			return job
		}
	}
	return nil
}

// kinds returns a function for each kind of job that the budget allows, the most urgent first.
// Each returns the best job of its kind, or nil if none is due. Some ignore the running jobs, so Pick passes
// over their kind while that job is blocked.
func (s *search) kinds() []func() *Compaction {
	kinds := []func() *Compaction{s.dropCovered} // it costs nothing but a manifest
	switch {
	case s.DiskFull:
		return append(kinds, s.purgeGarbage, s.purgeTombstones, s.emptyOneValueFile)
	case s.Request != nil:
		return append(kinds, s.serveRequest)
	}
	kinds = append(kinds, s.lowerIngested)
	// When level 0 is twice over its target, it cannot wait for small tables to be joined. The cuts
	// that make way for an ingestion must stay until it has passed, or two jobs would undo each other for ever.
	if !s.KeepCuts && s.fullness(0) < 2 && oldestIngestion(s.levels[0]) == nil {
		kinds = append(kinds, s.joinSmallTables)
	}
	if s.Key != nil && s.fullness(0) < 2 {
		kinds = append(kinds, s.rekey)
	}
	kinds = append(kinds, s.moveToLastLevel, s.pushFullLevel)
	if s.Garbage {
		kinds = append(kinds, s.collectGarbage)
	}
	kinds = append(kinds, s.emptyValueFiles)
	if s.Idle && s.MaxBytes == 0 {
		kinds = append(kinds, s.resizeFilters, s.resizeRangeFilters)
	}
	return kinds
}

// mayRun reports whether job can run beside the running ones. A job keeps for
// itself the span of its inputs, in every level from its first down to its last.
func (s *search) mayRun(job *Compaction) bool {
	return !slices.ContainsFunc(s.running, func(other *Compaction) bool {
		return job.firstLevel <= other.Level && other.firstLevel <= job.Level && hull(job.Tables()).Overlaps(hull(other.Tables()))
	})
}

// moveToLastLevel returns a job that moves a table of level 0 to the last level unchanged.
func (s *search) moveToLastLevel() *Compaction {
	for i, t := range slices.Backward(s.levels[0]) {
		job := &Compaction{Reason: "no overlap", Inputs: [][]*tree.Table{{t}}, Level: tree.LastLevel, Move: true}
		if s.isTrivialMove(t.Bounds, t.Size, s.levels[0][i+1:]) && s.mayRun(job) {
			return job
		}
	}
	return nil
}

// pushFullLevel returns a job for the level that is furthest over its target.
// It takes as much of level 0 as fits, and of a deeper level the table that overlaps the least.
func (s *search) pushFullLevel() *Compaction {
	var fullness [tree.LastLevel]float64
	var full []int
	for level := range fullness {
		if fullness[level] = s.fullness(level); fullness[level] >= 1 {
			full = append(full, level)
		}
	}
	slices.SortStableFunc(full, func(a, b int) int { return cmp.Compare(fullness[b], fullness[a]) })
	for _, level := range full {
		reason, choices := "level 0 is full", [][]*tree.Table{s.levels[0]}
		if level > 0 {
			reason, choices = "a level is full", slices.Collect(slices.Chunk(s.byOverlap(level, s.levels[level]), 1))
		}
		for _, tables := range choices {
			if job := s.push(reason, level, tables); s.mayRun(job) {
				return job
			}
		}
	}
	return nil
}

// fullness returns a level's size as a multiple of its target. It leaves out what running jobs are taking away.
func (s *search) fullness(level int) float64 {
	if level == 0 {
		return float64(s.level0Flushes()) / level0Target
	}
	staying := weight(s.levels[level])
	for _, job := range s.running {
		if job.firstLevel <= level && level < job.Level {
			staying -= min(staying, weight(overlapping(s.levels[level], hull(job.Tables()))))
		}
	}
	return float64(staying) / float64(max(s.targets[level], 1))
}
