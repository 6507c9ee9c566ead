package scheduler

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// maxJobs is the most compactions that run at once.
const maxJobs = 8

// idleBudget allows every job that the store would choose by itself.
var idleBudget = compaction.Budget{Garbage: true, Idle: true}

// An allowance returns the budget for the next jobs on a version, or false if no more may start.
type allowance func(*tree.Version) (compaction.Budget, bool)

// compactWhile runs compactions until none is due or allowed.
func (s *Scheduler) compactWhile(ctx context.Context, allowed allowance) error {
	return s.compactor.drain(ctx, s.compactStep(allowed))
}

// compactStep returns a step that starts as many jobs as may run at once. While any of those runs, it looks for more whenever
// a job or a flush ends, so a long one among them leaves no processor idle. Then it waits for them all, so that callers get their turn.
func (s *Scheduler) compactStep(allowed allowance) step {
	return func(ctx context.Context) (bool, error) {
		ended := make(chan outcome)
		first, err := s.startJobs(ctx, allowed, nil, ended)
		if len(first) == 0 {
			return false, err
		}
		for running := slices.Clone(first); len(running) > 0; {
			select {
			case <-s.flushed:
			case o := <-ended:
				isEnded := func(job *compaction.Compaction) bool { return job == o.job }
				first, running = slices.DeleteFunc(first, isEnded), slices.DeleteFunc(running, isEnded)
				err = cmp.Or(err, s.learnFrom(o))
			}
			if err == nil && len(first) > 0 {
				running, err = s.startJobs(ctx, allowed, running, ended)
			}
		}
		return true, err
	}
}

// An outcome is how a job has ended.
type outcome struct {
	job      *compaction.Compaction
	maxBytes uint64 // of its budget
	err      error
}

// startJobs starts the jobs that can run beside the running ones, and returns both together.
func (s *Scheduler) startJobs(ctx context.Context, allowed allowance, running []*compaction.Compaction, ended chan<- outcome) ([]*compaction.Compaction, error) {
	v, err := s.pin(s.Tree.PinTables)
	if err != nil {
		return running, err
	}
	defer v.Unpin()
	b, ok := allowed(v)
	if !ok {
		return running, nil
	}
	if s.jobBytes > 0 && (b.MaxBytes == 0 || b.MaxBytes > s.jobBytes) {
		b.MaxBytes = s.jobBytes
	}
	jobs := s.pick(v, running, b)
	if len(jobs) == 0 {
		s.jobBytes = 0
	}
	for _, job := range jobs[len(running):] {
		v.TryPin() // it succeeds, since v is pinned
		go func() {
			err := s.run(ctx, v, job)
			v.Unpin()
			ended <- outcome{job, b.MaxBytes, err}
		}()
	}
	return jobs, nil
}

// learnFrom returns the error of o, unless smaller jobs may do better. The file system does not say how much space is free, so
// the size of jobs follows from its errors: a job that finds the disk full halves the bound, and each that succeeds raises it a little.
func (s *Scheduler) learnFrom(o outcome) error {
	cost := o.job.Cost()
	maySplit := cost > 1 && (o.maxBytes == 0 || cost <= o.maxBytes)
	switch {
	case o.err == nil:
		s.jobBytes = min(s.jobBytes+s.jobBytes/8, s.Tree.Current().DataBytes())
	case base.IsNoSpace(o.err) && s.Tree.Err() == nil && maySplit:
		s.jobBytes = cost / 2
		return nil
	}
	return o.err
}

// pick appends to the running jobs as many as may run beside them. It adds to the budget what only the scheduler knows.
func (s *Scheduler) pick(v *tree.Version, jobs []*compaction.Compaction, b compaction.Budget) []*compaction.Compaction {
	b.KeepCuts, b.Key = s.requests.Load() > 0, s.Tree.Folder.Keys.Current()
	limit := min(processorsFor(v), maxJobs, s.Tree.Memory.Jobs())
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

// processorsFor returns how many processors compactions may take: half of them, or all while writers are slowed for their sake.
func processorsFor(v *tree.Version) int {
	if v.Level0Backlog >= level0Slowdown {
		return runtime.GOMAXPROCS(0)
	}
	return max(runtime.GOMAXPROCS(0)/2, 1)
}

// giveWayToFlush returns the pause of one compaction. That waits for a running flush, if the two would leave no processor for
// the program, whose goroutines Go would then keep waiting for time slices of 10 ms. After a pause the compaction runs for
// half as long, so flushes that follow each other cannot starve it. It never pauses while writers are slowed for its sake.
func (s *Scheduler) giveWayToFlush() func(context.Context) {
	var runUntil time.Time
	return func(ctx context.Context) {
		start := time.Now()
		if runtime.GOMAXPROCS(0) > 2 || start.Before(runUntil) || s.Tree.Current().Level0Backlog >= level0Slowdown {
			return
		}
		select {
		case s.flushing <- struct{}{}:
			<-s.flushing
		case <-ctx.Done():
		}
		runUntil = time.Now().Add(time.Since(start) / 2)
	}
}

func (s *Scheduler) run(ctx context.Context, v *tree.Version, job *compaction.Compaction) error {
	err := s.Tree.RecordFailure(s.Compact(ctx, v, job, s.giveWayToFlush()))
	if err == nil {
		s.Compactions.Add(1)
		s.merged.Add(job.Cost())
	}
	return err
}
