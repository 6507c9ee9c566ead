package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// MaxSealed is how many sealed memtables stall writers. A full disk may seal more, for its deletions.
	MaxSealed = 2
	// Writers are slowed, and then stopped, at these sizes of the backlog in level 0.
	level0Slowdown, level0Stop = 16, 32
	// While value files are being emptied, each garbageStep of excess garbage adds the time of
	// one flush to the filling of a memtable, up to maxGarbageSteps.
	garbageStep, maxGarbageSteps = 0.015, 16
)

// MustStall reports whether a writer must call ClearBacklog before it seals a memtable.
func (s *Scheduler) MustStall() bool {
	v := s.Tree.Current()
	return mustFlush(v) || v.Level0Backlog >= level0Stop
}

func mustFlush(v *tree.Version) bool {
	return v.Sealed() >= MaxSealed || v.Sealed() > 0 && v.Tree.Memory.WritingIsFull()
}

// ClearBacklog flushes and compacts until one more memtable may be sealed. If that
// work fails, it returns the error.
func (s *Scheduler) ClearBacklog(ctx context.Context) error {
	if mustFlush(s.Tree.Current()) {
		if err := s.FlushWhile(ctx, mustFlush); err != nil {
			return err
		}
	}
	if s.Tree.Current().Level0Backlog < level0Stop {
		return nil
	}
	return s.compactWhile(ctx, func(v *tree.Version) (compaction.Budget, bool) {
		return compaction.Budget{}, v.Level0Backlog >= level0Stop
	})
}

// WriteDelay returns how long to delay writes of this size, so that writers slow
// down gradually before they stall.
//
// While MaxSealed memtables wait, the delay makes filling the active one take as
// long as the last flush did. From level0Slowdown on, there is also a delay
// of 1 ns a byte, which doubles each time that the backlog grows by two. Garbage in value files
// slows writers too, if the compactor is working on it and has fallen behind.
func (s *Scheduler) WriteDelay(v *tree.Version, writes entry.Size) (delay time.Duration) {
	var flushes float64
	if v.Sealed() >= MaxSealed {
		flushes = 1
	}
	if s.emptying.Load() {
		flushes += min(s.Picker.ExcessValueGarbage(v)/garbageStep, maxGarbageSteps)
	}
	if flushes > 0 {
		share := v.Active().Fullness(writes) - v.Active().Fullness(entry.Size{})
		delay = time.Duration(flushes * share * float64(s.flushTook.Load()))
	}
	if backlog := min(v.Level0Backlog, level0Stop) - level0Slowdown; backlog >= 0 {
		delay += time.Duration(writes.Bytes) << (backlog / 2)
	}
	return delay
}
