package scheduler

import (
	"context"
	"sync"

	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// FlushAll flushes every memtable, and applies an ingestion's edit together with the last one. No write may be ordered meanwhile.
func (s *Scheduler) FlushAll(ctx context.Context, ingestion tree.Edit) error {
	if err := s.FlushSealed(ctx); err != nil {
		return err
	}
	// The tables are in the tree a moment before they are visible. A compaction that starts then must keep what they hide.
	// The one that this flush starts must not, or it would merge the tables that it can drop.
	var before snapshot.Snapshot
	s.Tree.Snapshots.Acquire(&before)
	release, publish := sync.OnceFunc(func() { s.Tree.Snapshots.Release(&before) }), ingestion.Restart.Installed
	defer release()
	ingestion.Restart.Installed = func() {
		publish()
		release()
	}
	return s.flusher.exclusively(ctx, func() error {
		_, err := s.flushStep(func(*tree.Version) bool { return true }, ingestion)(ctx)
		return err
	})
}
