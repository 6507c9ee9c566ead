// Package scheduler runs flushes and compactions: in the background when they
// are due, and for callers who need one done.
//
// It searches for jobs again only when a table is written, a snapshot closes, a recorded expiry passes or writes stop, so a
// settled store reads nothing.
package scheduler

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/reserve"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A Scheduler has one worker for flushes and one for compactions, so that a flush
// never waits behind a long compaction. It is safe for concurrent use.
type Scheduler struct {
	merge.Runner
	// Reserve must be set before the store writes.
	Reserve *reserve.Reserve
	// Flushes and Compactions count those that were completed.
	Flushes, Compactions atomic.Uint64

	flusher, compactor *worker
	flushing           chan struct{} // a lock that is held during a flush; see giveWayToFlush
	flushed            tree.Signal   // for a step of compactions that is running
	goroutines         sync.WaitGroup
	rotate             func(*memtable.Versioned) error
	garbage            memtableGarbage
	requests           atomic.Int32  // calls of CompactRange that are running
	merged             atomic.Uint64 // the bytes that completed compactions have read
	emptying           atomic.Bool   // the last search for a job that empties value files found one
	flushTook          atomic.Int64  // how long the last flush took, in nanoseconds

	// compactor.running guards these.
	jobBytes   uint64 // unless 0, how much a job may read, since a larger one found the disk full
	failedLoan failedLoan
}

// New returns a scheduler. Until Start, it does only the work that its methods ask for.
func New(r merge.Runner) *Scheduler {
	return &Scheduler{
		Runner: r, flusher: newWorker("flush", r.Tree.Logger), compactor: newWorker("compaction", r.Tree.Logger),
		flushing: make(chan struct{}, 1), flushed: tree.NewSignal(),
	}
}

// Start runs flushes and compactions in the background until ctx ends. Rotate seals a memtable before it is full.
func (s *Scheduler) Start(ctx context.Context, rotate func(*memtable.Versioned) error) {
	s.rotate, s.garbage.OpenedSeq = rotate, s.Tree.Snapshots.Committed.Load()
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
	return s.flusher.drain(ctx, s.flushStep(wanted, tree.Edit{}))
}

// flushStep returns a step that flushes the oldest memtable together with edit, if wanted returns true.
func (s *Scheduler) flushStep(wanted func(*tree.Version) bool, edit tree.Edit) step {
	return func(ctx context.Context) (bool, error) {
		v, err := s.pin(s.Tree.Pin)
		if err != nil {
			return false, err
		}
		if len(v.Memtables) == 0 || !wanted(v) {
			v.Unpin()
			return false, nil
		}
		start := time.Now()
		s.flushing <- struct{}{}
		err = s.Tree.RecordFailure(s.Flush(ctx, v, edit))
		<-s.flushing
		v.Unpin()
		if err == nil {
			s.flushTook.Store(int64(time.Since(start)))
			s.Flushes.Add(1)
			s.flushed.Notify()
			s.compactor.wake()
		}
		return true, err
	}
}

// FlushSealed flushes the memtables that are sealed now.
func (s *Scheduler) FlushSealed(ctx context.Context) error {
	active := s.Tree.Current().Active().BaseSeq()
	return s.FlushWhile(ctx, func(v *tree.Version) bool { return v.Sealed() > 0 && v.Memtables[0].LastSeq() <= active })
}

// Edits returns how many flushes and compactions have been completed.
func (s *Scheduler) Edits() uint64 { return s.Flushes.Load() + s.Compactions.Load() }

// pin calls one of the tree's pinning methods, unless the store has failed.
func (s *Scheduler) pin(pin func() (*tree.Version, error)) (*tree.Version, error) {
	if err := s.Tree.Err(); err != nil {
		return nil, err
	}
	return pin()
}

// Settle does now all the work that an idle store would do in the background.
func (s *Scheduler) Settle(ctx context.Context) error {
	defer s.Reserve.Fit()
	return s.WithSpace(ctx, func() error {
		if err := s.flushGarbage(ctx, true); err != nil {
			return err
		}
		return s.compactWhile(ctx, func(*tree.Version) (compaction.Budget, bool) { return idleBudget, true })
	})
}
