package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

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
