package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// roundMemtables is how many memtables' worth of bytes FreeSpace or Close may merge, while their caller waits.
const roundMemtables = 4

// A failedRound remembers the last call of FreeSpace in which every job failed.
type failedRound struct {
	edits  uint64
	sealed int
	at     time.Time
}

// Pause calls work while no flush or compaction runs. If ctx ends first, it does not call it.
func (s *Scheduler) Pause(ctx context.Context, work func()) {
	_ = s.flusher.exclusively(ctx, func() error {
		return s.compactor.exclusively(ctx, func() error { work(); return nil })
	})
}

// FreeSpace is for when the disk is full. With the reserve's space, it flushes the sealed memtables
// and runs some of the compactions that a full disk allows.
func (s *Scheduler) FreeSpace(ctx context.Context) {
	s.Pause(ctx, func() {
		edits, sealed, last := s.Edits(), s.Tree.Current().Sealed(), s.failedRound
		budget := compaction.Budget{Full: true, MaxBytes: s.Reserve.Bytes()}
		// Each loan lets other programs take the space, so none is made that seems to be in vain.
		if last.edits == edits && last.sealed == sealed && time.Since(last.at) < lastRetry || !s.canFreeSpace(budget) {
			return
		}
		s.Reserve.Lend(func() { s.freeSpace(ctx, budget) })
		if s.Edits() == edits {
			s.failedRound = failedRound{edits, sealed, time.Now()}
			return
		}
		s.flusher.restart()
		s.compactor.restart()
	})
}

func (s *Scheduler) canFreeSpace(b compaction.Budget) bool {
	v, err := s.pin(s.Tree.Pin)
	if err != nil {
		return false
	}
	defer v.Unpin()
	return v.Sealed() > 0 || len(s.pick(v, b)) > 0
}

// freeSpace goes on to the compactions even if a flush fails, since they may make room for it.
func (s *Scheduler) freeSpace(ctx context.Context, b compaction.Budget) {
	flushSealed := s.flushStep(func(v *tree.Version) bool { return v.Sealed() > 0 })
	compact := s.compactStep(s.upTo(roundMemtables*s.Tree.MemtableBytes, b))
	for _, run := range []step{flushSealed, compact} {
		worked, err := true, error(nil)
		for worked && err == nil {
			worked, err = run(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.Tree.Logger.Error("cannot free space", "error", err)
		}
	}
}

// WithSpace calls work, and frees space and calls it again for as long as it finds the
// disk full. It gives up once no flush or compaction has succeeded since the last call began.
func (s *Scheduler) WithSpace(ctx context.Context, work func() error) error {
	for {
		edits := s.Edits()
		err := work()
		if !base.IsNoSpace(err) {
			return err
		}
		s.FreeSpace(ctx)
		if s.Edits() == edits {
			return err
		}
	}
}
