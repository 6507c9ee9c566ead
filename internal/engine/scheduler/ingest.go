package scheduler

import (
	"context"

	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// FlushAll flushes every memtable, and applies an ingestion's edit together with the last one. No write may be ordered meanwhile.
func (s *Scheduler) FlushAll(ctx context.Context, ingestion tree.Edit) error {
	if err := s.FlushSealed(ctx); err != nil {
		return err
	}
	defer s.compactor.wake()
	// The tables are in the tree a moment before they are visible. A compaction that starts then must keep what they hide.
	var before snapshot.Snapshot
	s.Tree.Snapshots.Acquire(&before)
	defer s.Tree.Snapshots.Release(&before)
	return s.flusher.exclusively(ctx, func() error {
		_, err := s.flushStep(func(*tree.Version) bool { return true }, ingestion)(ctx)
		return err
	})
}
