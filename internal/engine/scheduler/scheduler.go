// Package scheduler runs flushes and compactions: in the background when they
// are due, and for callers who need one done.
//
// It searches for jobs again only when a table is written, a snapshot closes or a recorded expiry passes, so a
// settled store reads nothing.
package scheduler

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A Writer is what the scheduler needs of the write path.
type Writer interface {
	// Rotate seals a memtable before it is full.
	Rotate(*memtable.Table) error
	// FreeSpace frees the space of deleted ranges on a full disk, and reports whether there was any.
	FreeSpace() bool
}

// A Scheduler has one worker for flushes and one for compactions, so that a flush
// never waits behind a long compaction. It is safe for concurrent use.
type Scheduler struct {
	compaction.Runner
	// Flushes and Compactions count those that were completed.
	Flushes, Compactions atomic.Uint64

	flusher, compactor *worker
	goroutines         sync.WaitGroup
	writer             Writer
	garbage            memtableGarbage
	manualRequests     atomic.Int32 // calls of CompactRange that are running
	diskTight          atomic.Bool  // a compaction has found the disk full since none was last due
	emptying           atomic.Bool  // the last search for a job that empties value files found one
	flushTook          atomic.Int64 // how long the last flush took, in nanoseconds
}

// New returns a scheduler. Until Start, it does only the work that its methods ask for.
func New(r compaction.Runner) *Scheduler {
	return &Scheduler{Runner: r, flusher: newWorker("flush", r.Tree.Logger), compactor: newWorker("compaction", r.Tree.Logger)}
}

// Start runs flushes and compactions in the background until ctx ends.
func (s *Scheduler) Start(ctx context.Context, w Writer) {
	s.writer, s.garbage.OpenedSeq = w, s.Tree.Snapshots.Committed.Load()
	s.goroutines.Go(func() { s.flushLoop(ctx) })
	s.goroutines.Go(func() { s.compactLoop(ctx) })
	s.compactor.wake()
}

// Wait returns once the background work has ended.
func (s *Scheduler) Wait() { s.goroutines.Wait() }

// Wake tells the scheduler that a memtable has been sealed.
func (s *Scheduler) Wake() { s.flusher.wake() }

// Err returns why a flush or a compaction is failing, or nil.
func (s *Scheduler) Err() error { return cmp.Or(s.flusher.err(), s.compactor.err()) }

// FlushWhile flushes the oldest memtable, again and again while wanted returns true.
func (s *Scheduler) FlushWhile(ctx context.Context, wanted func(*tree.Version) bool) error {
	return s.flusher.drain(ctx, func(ctx context.Context) (bool, error) { return s.flushOldest(ctx, s.Runner, wanted) })
}

// flushOldest is a step that flushes the oldest memtable with r, if wanted returns true.
func (s *Scheduler) flushOldest(ctx context.Context, r compaction.Runner, wanted func(*tree.Version) bool) (bool, error) {
	v, err := s.pin(s.Tree.Pin)
	if err != nil {
		return false, err
	}
	if len(v.Memtables) == 0 || !wanted(v) {
		v.Unpin()
		return false, nil
	}
	start := time.Now()
	err = s.Tree.RecordFailure(r.Flush(ctx, v))
	v.Unpin()
	if err == nil {
		s.flushTook.Store(int64(time.Since(start)))
		s.Flushes.Add(1)
		s.compactor.wake()
	}
	return true, err
}

// FlushSealed flushes the memtables that are sealed now.
func (s *Scheduler) FlushSealed(ctx context.Context) error {
	active := s.Tree.Current().Active().BaseSeq(engine.Only)
	return s.FlushWhile(ctx, func(v *tree.Version) bool { return v.Sealed() > 0 && v.Memtables[0].LastSeq(engine.Only) <= active })
}

// idleBudget allows every job that the store would choose by itself.
var idleBudget = compaction.Budget{Garbage: true, Idle: true}

// pick asks the planner for a job. It adds to the budget what only the scheduler knows.
func (s *Scheduler) pick(v *tree.Version, b compaction.Budget) *compaction.Compaction {
	b.KeepCuts = s.manualRequests.Load() > 0
	if s.diskTight.Load() {
		b.MaxBytes = 1 // jobs need as little room as they can
	}
	readers := s.Tree.Snapshots.Readers()
	job := s.Planner.Pick(engine.Only, v, &readers, b)
	if b.Request == nil && (job == nil || job.Relocate != nil) {
		s.emptying.Store(job != nil)
	}
	return job
}

// compactWhile runs the compactions that pick returns, until it returns nil.
func (s *Scheduler) compactWhile(ctx context.Context, pick func(*tree.Version) *compaction.Compaction) error {
	return s.compactor.drain(ctx, func(ctx context.Context) (bool, error) {
		v, err := s.pin(s.Tree.PinTables)
		if err != nil {
			return false, err
		}
		defer v.Unpin()
		job := pick(v)
		if job == nil {
			s.diskTight.Store(false)
			return false, nil
		}
		if err = s.Tree.RecordFailure(s.Compact(ctx, v, job)); err == nil {
			s.Compactions.Add(1)
			if job.Relocate != nil && valueBytes(s.Tree.Current()) < valueBytes(v) { // a value file is gone
				s.diskTight.Store(false)
			}
		} else if base.IsNoSpace(err) {
			s.diskTight.Store(true)
		}
		return true, err
	})
}

func valueBytes(v *tree.Version) uint64 {
	total, _ := v.ValueBytes()
	return total
}

// pin calls one of the tree's pinning methods, unless the store has failed.
func (s *Scheduler) pin(pin func() (*tree.Version, error)) (*tree.Version, error) {
	if err := s.Tree.Err(); err != nil {
		return nil, err
	}
	return pin()
}

// Settle does now all the work that an idle store would do in the background.
func (s *Scheduler) Settle(ctx context.Context) error {
	if err := s.flushGarbage(ctx, true); err != nil {
		return err
	}
	return s.compactWhile(ctx, func(v *tree.Version) *compaction.Compaction { return s.pick(v, idleBudget) })
}
