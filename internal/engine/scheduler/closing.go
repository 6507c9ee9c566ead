package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// Close starts no further compaction once it has merged waitedMemtables' worth of
	// bytes, or closeBytes if that is less. A compaction is cut to that size too, if its tables allow.
	closeBytes = 24 << 20
	// Counted from the start of Close, no compaction starts after lastStart, and one
	// that still runs at lastEnd is cancelled.
	lastStart, lastEnd = 150 * time.Millisecond, 400 * time.Millisecond
)

// CompactOnClose does a few small compactions, if any are due. A store that is only ever
// open for a moment has no other time for them. Close began at the time start.
//
// The smallest job rewrites one table. If that takes too long, as with a slow disk or very large tables, only a
// longer Open or Settle frees the space.
func (s *Scheduler) CompactOnClose(ctx context.Context, start time.Time) {
	ctx, cancel := context.WithDeadline(ctx, start.Add(lastEnd))
	defer cancel()
	budget := idleBudget
	budget.MaxBytes = min(waitedMemtables*s.Tree.MemtableBytes, closeBytes)
	limit := s.merged.Load() + budget.MaxBytes
	_ = s.WithSpace(ctx, func() error { // the worker logs a failure, and the next Open tries again
		if err := s.FlushSealed(ctx); base.IsNoSpace(err) { // Close has tried already, but without the reserve
			return err
		}
		return s.compactWhile(ctx, func(*tree.Version) (compaction.Budget, bool) {
			return budget, s.merged.Load() < limit && time.Since(start) < lastStart
		})
	})
}
