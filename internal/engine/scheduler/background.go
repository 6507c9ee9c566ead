package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

const (
	// idleInterval is how often the workers look for garbage when nothing wakes them.
	// The store is idle once nothing has been written for that long.
	idleInterval = time.Second
	// quietPeriod is how long after a required compaction the compactor looks for garbage.
	quietPeriod = 100 * time.Millisecond
	// While writes continue, the compactor pauses its garbage jobs after each round
	// of them, for busyPauseFactor times the round's duration. That keeps those jobs
	// to a tenth of one core.
	busyPauseFactor = 9
)

// A writeWatch finds out whether the store is idle. It is for one goroutine.
type writeWatch struct {
	snapshots *snapshot.List
	seq       uint64
	since     time.Time // when seq was first seen
}

func (s *Scheduler) watchWrites() *writeWatch {
	return &writeWatch{&s.Tree.Snapshots, s.Tree.Snapshots.Committed.Load(), time.Now()}
}

func (w *writeWatch) idle() bool {
	if seq := w.snapshots.Committed.Load(); seq != w.seq {
		w.seq, w.since = seq, time.Now()
	}
	return time.Since(w.since) >= idleInterval
}

// A searchState holds all that a search for jobs depends on, except for the time.
type searchState struct {
	edits    uint64 // flushes and compactions
	released uint64 // snapshots
	budget   compaction.Budget
}

// compactLoop runs the required jobs whenever a flush wakes it. When its timer
// fires instead, it runs all jobs if the store is idle. If it is not, it runs garbage
// jobs for a limited share of the time.
func (s *Scheduler) compactLoop(ctx context.Context) {
	writes, restUntil := s.watchWrites(), time.Time{}
	var settled searchState // in which the last search found no job
	var nextExpiry int64    // from when that search is out of date in any case
	s.compactor.loop(ctx, func(woken bool) (time.Duration, error) {
		start, now := time.Now(), s.Tree.Snapshots.Clock.Peek()
		rested := !woken && !start.Before(restUntil)
		allowed := func() compaction.Budget {
			if writes.idle() {
				return idleBudget
			}
			return compaction.Budget{Garbage: rested && time.Since(start) < idleInterval}
		}
		state := searchState{s.Edits(), s.Tree.Snapshots.Released(), allowed()}
		if !woken && state == settled && now < nextExpiry {
			return idleInterval, nil
		}
		err := s.WithSpace(ctx, func() error {
			return s.compactWhile(ctx, func(*tree.Version) (compaction.Budget, bool) {
				state.budget = allowed()
				return state.budget, true
			})
		})
		if err == nil {
			settled, nextExpiry = state, s.Tree.Current().NextExpiry(now)
		}
		if woken {
			return quietPeriod, err
		}
		if rested {
			restUntil = time.Now().Add(busyPauseFactor * min(time.Since(start), 2*idleInterval))
		}
		return idleInterval, err
	})
}

func (s *Scheduler) flushLoop(ctx context.Context) {
	writes := s.watchWrites()
	s.flusher.loop(ctx, func(woken bool) (time.Duration, error) {
		_ = s.removeObsolete(ctx) // Pipeline.Err reports a failed sync, and Remove has logged any other failure
		if woken {
			return idleInterval, s.WithSpace(ctx, func() error { return s.FlushSealed(ctx) })
		}
		idle := writes.idle()
		if idle {
			defer s.Reserve.Fit()
		}
		return idleInterval, s.WithSpace(ctx, func() error { return s.flushGarbage(ctx, idle) })
	})
}

// memtableGarbage guards the estimate of the active memtable's garbage.
type memtableGarbage struct {
	mu sync.Mutex
	merge.MemtableGarbage
}

// WorthFlushing reports whether flushing the active memtable now would free much space.
// It also returns that memtable.
func (s *Scheduler) WorthFlushing(b compaction.Budget) (*memtable.Versioned, bool) {
	s.garbage.mu.Lock()
	defer s.garbage.mu.Unlock()
	v, err := s.pin(s.Tree.Pin)
	if err != nil {
		return nil, false
	}
	defer v.Unpin()
	if v.Active().Fullness(entry.Size{}) > 1 { // a batch of any size would otherwise stay in memory until the next write
		return v.Active(), true
	}
	if v.Sealed() > 0 && v.Active().RangeTombstones() != nil { // once sealed, they may make the waiting flush small enough for the disk
		return v.Active(), true
	}
	garbage := s.garbage.Bytes(v, s.Tree.Snapshots.Clock.Peek(), b.Idle || b.DiskFull)
	return v.Active(), s.Picker.WorthFlushing(v, garbage, b)
}

// flushGarbage flushes the sealed memtables, and also the active one if that would free much space.
func (s *Scheduler) flushGarbage(ctx context.Context, idle bool) error {
	if active, worth := s.WorthFlushing(compaction.Budget{Idle: idle}); worth {
		if err := s.rotate(active); err != nil {
			return err
		}
	}
	return s.FlushSealed(ctx)
}
