package compaction

import (
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// level0BacklogTables is the number of tables from which level 0 cannot wait for small tables to be joined.
const level0BacklogTables = 2 * level0CompactionTables

// A Budget says which jobs Pick may choose. The zero Budget allows only the required ones, at their
// usual size. Those keep the levels' sizes, the number of tables and the value files' garbage in bounds.
//
// Only the engine can use it.
type Budget struct {
	// Garbage also allows the jobs that only free space, if they free much for their cost.
	Garbage bool
	// Idle says that writes have stopped. A job then needs to free less, and may only resize filters.
	Idle bool
	// MaxBytes, unless 0, bounds what a job reads, and so the time and the free space that it needs. Work is cut into
	// smaller jobs to fit, down to one table and the one below it. Small amounts of garbage, and filters, are left alone.
	MaxBytes uint64
	// Request, unless nil, takes the place of the jobs that the store would choose by itself.
	Request *Request
	// KeepCuts says that a request is running, so the tables that it has cut apart must not be joined again.
	KeepCuts bool
}

// Pick returns the most urgent job that the budget allows, or nil if none is due. The store chooses its compactions
// here: in the background, for a stalled writer, on closing, and for Compact and Settle. Pick changes nothing, and
// gives the same answer for the same arguments. It may load the range tombstones and the references of tables.
//
// Only the engine can call it.
func (p *Planner) Pick(_ engine.Token, v *tree.Version, readers *snapshot.Readers, b Budget) *Compaction {
	if b.MaxBytes > 0 {
		p = p.within(b.MaxBytes)
	}
	s := p.shape(&v.Levels)
	if job := s.pickCovered(readers); job != nil { // it costs nothing but a manifest
		return job
	}
	if b.Request != nil {
		return s.pickRequested(v, b.Request)
	}
	if len(v.Levels[0]) < level0BacklogTables && !b.KeepCuts {
		if job := s.pickSmallTables(); job != nil {
			return job
		}
	}
	if job := s.pickBySize(); job != nil {
		return job
	}
	if b.Garbage {
		if job := s.pickByGarbage(readers, b.Idle); job != nil {
			return job
		}
	}
	if job := s.pickValueFiles(v, b.Idle); job != nil {
		return job
	}
	if b.Idle && b.MaxBytes == 0 {
		return s.pickForFilters()
	}
	return nil
}
