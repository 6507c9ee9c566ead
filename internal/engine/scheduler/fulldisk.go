package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A fullDisk describes the store when a compaction found no room. The disk counts as tight until it is known to
// have had that room: until the store has shrunk by as much, or has grown by as much.
type fullDisk struct{ storeBytes, neededBytes uint64 }

func (f *fullDisk) hasRoom(storeBytes uint64) bool {
	return storeBytes+f.neededBytes <= f.storeBytes || storeBytes >= f.storeBytes+f.neededBytes
}

func (s *Scheduler) noteFullDisk(job *compaction.Compaction) {
	full := &fullDisk{s.Tree.Current().DataBytes(), max(job.Cost(), s.Tree.MemtableBytes)}
	if earlier := s.full.Load(); earlier != nil { // the job was a small one
		full.neededBytes = max(full.neededBytes, earlier.neededBytes)
	}
	s.full.Store(full)
}

// planner returns the planner for the next compaction. While the disk is tight, its jobs need as little room as they can.
func (s *Scheduler) planner() *compaction.Planner {
	full := s.full.Load()
	if full != nil && !full.hasRoom(s.Tree.Current().DataBytes()) {
		return s.Planner.Within(engine.Only, 0)
	}
	s.full.CompareAndSwap(full, nil)
	return s.Planner
}

// Pause calls work while no flush or compaction runs. If ctx ends first, it does not call it.
func (s *Scheduler) Pause(ctx context.Context, work func()) {
	_ = s.flusher.exclusively(ctx, func() error {
		return s.compactor.exclusively(ctx, func() error { work(); return nil })
	})
}

// Restart forgets why flushes and compactions last failed, and has them tried again.
func (s *Scheduler) Restart() {
	for _, w := range [...]*worker{s.flusher, s.compactor} {
		w.failure.Store(nil)
		w.wake()
	}
}

// DropDeleted removes what the tombstones hide from the tables and value files, and then flushes
// the sealed memtables without it. The steps that need the least space come
// first. It must be called within Pause.
func (s *Scheduler) DropDeleted(ctx context.Context, deleted *rangedel.Set) error {
	runner := s.Dropping(deleted)
	for _, step := range []func(context.Context) error{runner.ShrinkTables, runner.EmptyValueFiles} {
		if err := s.Tree.RecordFailure(step(ctx)); err != nil && !base.IsNoSpace(err) {
			return err
		}
	}
	for s.Tree.Current().Sealed() > 0 {
		if _, err := s.flushOldest(ctx, runner, func(*tree.Version) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// freeingSpace returns round, except that on a full disk it has space freed and tries again.
func (s *Scheduler) freeingSpace(r round) round {
	return func(woken bool) (time.Duration, error) {
		pause, err := r(woken)
		for base.IsNoSpace(err) && s.writer.FreeSpace() {
			pause, err = r(woken)
		}
		if base.IsNoSpace(err) {
			s.Tree.EnlargeReserve()
		}
		return pause, err
	}
}
