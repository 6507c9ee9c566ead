package scheduler

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// waitedMemtables is how many memtables' worth of bytes FreeSpace or Close may merge, while their caller waits.
const waitedMemtables = 4

// A failedLoan remembers the last call of FreeSpace in which every job failed.
type failedLoan struct {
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
		edits, sealed, last := s.Edits(), s.Tree.Current().Sealed(), s.failedLoan
		// Each loan lets other programs take the space, so none is made that seems to be in vain.
		if last.edits == edits && last.sealed == sealed && time.Since(last.at) < lastRetry || !s.canFreeSpace() {
			return
		}
		s.Reserve.Lend(func() {
			s.flushAllSealed(ctx)
			s.compactOnFullDisk(ctx) // even if a flush has failed, since this may make room for it
		})
		if s.Edits() == edits {
			s.failedLoan = failedLoan{edits, sealed, time.Now()}
			return
		}
		s.flusher.restart()
		s.compactor.restart()
	})
}

func (s *Scheduler) canFreeSpace() bool {
	v, err := s.pin(s.Tree.Pin)
	if err != nil {
		return false
	}
	defer v.Unpin()
	return v.Sealed() > 0 || s.pickOnFullDisk(v, nil) != nil
}

func (s *Scheduler) pickOnFullDisk(v *tree.Version, failed []*compaction.Compaction) *compaction.Compaction {
	readers := s.Tree.Snapshots.Readers()
	return s.Picker.Pick(v, &readers, failed, compaction.Budget{DiskFull: true})
}

func (s *Scheduler) flushAllSealed(ctx context.Context) {
	flush := s.flushStep(func(v *tree.Version) bool { return v.Sealed() > 0 }, tree.Edit{})
	worked, err := true, error(nil)
	for worked && err == nil {
		worked, err = flush(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.Tree.Logger.Error("cannot flush with the reserve", "error", err)
	}
}

// compactOnFullDisk runs the compactions that a full disk allows. One that fails counts as still running, so that others get their turn.
func (s *Scheduler) compactOnFullDisk(ctx context.Context) {
	var failed []*compaction.Compaction
	for spent := uint64(0); spent < waitedMemtables*s.Tree.MemtableBytes && ctx.Err() == nil; {
		v, err := s.pin(s.Tree.PinTables)
		if err != nil {
			return
		}
		job := s.pickOnFullDisk(v, failed)
		if job == nil {
			v.Unpin()
			return
		}
		if err := s.run(ctx, v, job); err != nil && ctx.Err() == nil {
			s.Tree.Logger.Error("cannot compact with the reserve", "error", err)
			failed = append(failed, job)
		}
		v.Unpin()
		spent += job.Cost()
	}
}

// WithSpace calls work, and frees space and calls it again for as long as it finds the disk full. It gives up once no flush or
// compaction has succeeded since the last call began. So work must go on from where it stopped, and not start over.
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
