package scheduler

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// maxJobs is the most compactions that run at once. They take at most half of the processors.
const maxJobs = 8

// idleBudget allows every job that the store would choose by itself.
var idleBudget = compaction.Budget{Garbage: true, Idle: true}

// An allowance returns the budget for the next jobs on a version, or false if no more may start.
type allowance func(*tree.Version) (compaction.Budget, bool)

// compactWhile runs compactions until none is due or allowed.
func (s *Scheduler) compactWhile(ctx context.Context, allowed allowance) error {
	return s.compactor.drain(ctx, s.compactStep(allowed))
}

// compactStep returns a step that picks jobs which can run together, and waits for them all.
//
// The file system does not say how much space is free, so the size of jobs follows from its errors: a job
// that finds the disk full halves the bound, and each that succeeds raises it a little.
func (s *Scheduler) compactStep(allowed allowance) step {
	return func(ctx context.Context) (bool, error) {
		v, err := s.pin(s.Tree.PinTables)
		if err != nil {
			return false, err
		}
		defer v.Unpin()
		b, ok := allowed(v)
		if !ok {
			return false, nil
		}
		if s.jobBytes > 0 && (b.MaxBytes == 0 || b.MaxBytes > s.jobBytes) {
			b.MaxBytes = s.jobBytes
		}
		jobs := s.pick(v, b)
		if len(jobs) == 0 {
			s.jobBytes = 0
			return false, nil
		}
		err = s.runTogether(ctx, v, jobs)
		cost := jobs[0].Cost()
		maySplit := cost > 1 && (b.MaxBytes == 0 || cost <= b.MaxBytes)
		switch {
		case err == nil:
			s.jobBytes = min(s.jobBytes+s.jobBytes/8, v.DataBytes())
		case base.IsNoSpace(err) && s.Tree.Err() == nil && maySplit:
			s.jobBytes, err = cost/2, nil
		}
		return true, err
	}
}

// pick asks the picker for as many jobs as may run at once. It adds to the budget what only the scheduler knows.
func (s *Scheduler) pick(v *tree.Version, b compaction.Budget) (jobs []*compaction.Compaction) {
	b.KeepCuts, b.Key = s.requests.Load() > 0, s.Tree.Folder.Keys.Current()
	limit := min(max(runtime.GOMAXPROCS(0)/2, 1), maxJobs, s.Tree.Memory.Jobs())
	if b.MaxBytes > 0 {
		limit = 1
	}
	readers := s.Tree.Snapshots.Readers()
	for len(jobs) < limit {
		job := s.Picker.Pick(v, &readers, jobs, b)
		if job == nil {
			break
		}
		jobs = append(jobs, job)
	}
	relocates := slices.ContainsFunc(jobs, func(job *compaction.Compaction) bool { return job.Relocate != nil })
	if b.Request == nil && (len(jobs) == 0 || relocates) {
		s.emptying.Store(relocates)
	}
	return jobs
}

func (s *Scheduler) runTogether(ctx context.Context, v *tree.Version, jobs []*compaction.Compaction) error {
	errs := make([]error, len(jobs))
	var others sync.WaitGroup
	for i := 1; i < len(jobs); i++ {
		others.Go(func() { errs[i] = s.run(ctx, v, jobs[i]) })
	}
	errs[0] = s.run(ctx, v, jobs[0])
	others.Wait()
	return cmp.Or(errs...)
}

func (s *Scheduler) run(ctx context.Context, v *tree.Version, job *compaction.Compaction) error {
	err := s.Tree.RecordFailure(s.Compact(ctx, v, job))
	if err == nil {
		s.Compactions.Add(1)
		s.merged.Add(job.Cost())
	}
	return err
}
