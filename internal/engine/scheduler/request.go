package scheduler

import (
	"context"
	"errors"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// CompactRange merges what the tables hold of span into the last level, and empties the value
// files that may have its garbage. It then removes the old files, unless a reader has pinned them.
// So no table or value file is left with a value of span that was dead to every reader at the call.
func (s *Scheduler) CompactRange(ctx context.Context, span keys.Range) error {
	defer s.compactor.wake()
	defer s.Reserve.Trim()
	s.requests.Add(1)
	defer s.requests.Add(-1)
	request := compaction.Request{Span: span, Seq: s.Tree.Current().FlushedSeq, Settings: &s.Tree.Settings}
	if err := s.compactRequested(ctx, request); err != nil {
		return err
	}
	// Until now, a dead value could still be moved into a new value file.
	request.ValueFiles = true
	if err := s.compactRequested(ctx, request); err != nil {
		return err
	}
	return s.Tree.WithLogs(ctx, func() error { return s.removeObsolete(ctx) })
}

// FinishRekey runs the required compactions until every file has the store's key. It then removes the old files, unless a reader has pinned them.
func (s *Scheduler) FinishRekey(ctx context.Context) error {
	defer s.compactor.wake()
	defer s.Reserve.Trim()
	var awaits bool // in the last version that the picker was offered
	err := s.WithSpace(ctx, func() error {
		return s.compactWhile(ctx, func(v *tree.Version) (compaction.Budget, bool) {
			awaits = v.AwaitsRekey()
			return compaction.Budget{}, awaits
		})
	})
	if err != nil {
		return err
	}
	if awaits {
		return errors.New("siftdb: some files cannot be rewritten with the new key; verify the store")
	}
	return s.Tree.WithLogs(ctx, func() error { return s.removeObsolete(ctx) })
}

// removeObsolete first waits for a running flush, or a look at the memtable's garbage, since either may have pinned the old files.
func (s *Scheduler) removeObsolete(ctx context.Context) error {
	return s.flusher.exclusively(ctx, func() error {
		s.garbage.mu.Lock()
		defer s.garbage.mu.Unlock()
		return s.Tree.RemoveObsolete()
	})
}

// compactRequested runs the request's jobs for the files that exist now.
func (s *Scheduler) compactRequested(ctx context.Context, request compaction.Request) error {
	return s.WithSpace(ctx, func() error {
		return s.compactWhile(ctx, func(v *tree.Version) (compaction.Budget, bool) {
			// No other compaction runs during the first call. One that began earlier may have kept what is dead by now.
			if request.NextNumber == 0 {
				request.NextNumber = s.Tree.NewNumber()
			}
			if v.Level0Backlog >= level0Slowdown { // writers are being slowed, so level 0 comes first
				return compaction.Budget{}, true
			}
			return compaction.Budget{Request: &request}, true
		})
	})
}
