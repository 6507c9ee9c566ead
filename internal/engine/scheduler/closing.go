package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// Close starts no further compaction once it has merged closeMemtables' worth of
	// bytes, or closeBytes if that is less. A compaction is cut to that size too, if its tables allow.
	closeMemtables, closeBytes = 4, 24 << 20
	// Counted from the start of Close, no compaction starts after lastStart, and one
	// that still runs at lastEnd is cancelled.
	lastStart, lastEnd = 150 * time.Millisecond, 400 * time.Millisecond
)

// CompactOnClose does a few small compactions, if any are due. A store that is only ever
// open for a moment has no other time for them. Close began at the time start.
//
// The smallest job rewrites one table. If that takes too long, as with a slow disk or very large tables, only a
// longer Open or Settle frees the space.
func (s *Scheduler) CompactOnClose(ctx context.Context, start time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, start.Add(lastEnd))
	defer cancel()
	budget := idleBudget
	budget.MaxBytes = min(closeMemtables*s.Tree.MemtableBytes, closeBytes)
	var spent uint64
	err := s.compactWhile(ctx, func(v *tree.Version) *compaction.Compaction {
		if spent >= budget.MaxBytes || time.Since(start) >= lastStart {
			return nil
		}
		job := s.pick(v, budget)
		if job != nil {
			spent += job.Cost()
		}
		return job
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
