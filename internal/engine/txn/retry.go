package txn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/siftdb/siftdb/internal/base"
)

const (
	// plainAttempts is how many conflicts an Update has before it gets priority.
	plainAttempts = 3
	// minTimeout is the least time for which other Updates wait for a priority attempt.
	minTimeout = time.Second
)

// An Attempt runs the user's function in a new transaction. If that has writes to
// commit, it passes its footprint and its commit to run, and returns what run does.
type Attempt func(run func(f Footprint, commit func() error) error) error

// A retrier is the state of one Update between its attempts.
type retrier struct {
	queue   *Queue
	attempt Attempt

	plainLeft int       // the attempts that remain before it gets priority
	lost      bool      // the last attempt's commit had a conflict
	last      Footprint // of the last attempt
	timeout   time.Duration
	// exclusive says that the last attempt had priority throughout and still lost to
	// an Update. So its footprint varies, and the next attempt contends with all Updates.
	exclusive bool
}

// Retry calls attempt until its commit has no conflict, or ctx ends.
func (q *Queue) Retry(ctx context.Context, attempt Attempt) error {
	r := retrier{queue: q, attempt: attempt, timeout: minTimeout, plainLeft: plainAttempts}
	for {
		err := ctx.Err()
		switch r.lost = false; {
		case err != nil:
		case r.plainLeft > 0:
			r.plainLeft--
			err = r.runPlain(ctx)
		default:
			err = r.runWithPriority(ctx)
		}
		if !r.lost {
			return err
		}
	}
}

func (r *retrier) runPlain(ctx context.Context) error {
	start := time.Now()
	return r.attempt(func(f Footprint, commit func() error) error {
		r.timeout = max(r.timeout, minTimeout+2*time.Since(start))
		if r.queue.willOverwrite(f) { // it would wait only to lose, and so would its next plain attempts
			r.plainLeft = 0
			return r.noteResult(f, base.ErrConflict)
		}
		return r.noteResult(f, r.queue.commit(ctx, f, commit))
	})
}

func (r *retrier) runWithPriority(ctx context.Context) error {
	e, timedOut := &queueEntry{Footprint: r.last, exclusive: r.exclusive}, false
	err := r.queue.withPriority(ctx, e, r.timeout, func() error {
		start := time.Now()
		return r.attempt(func(f Footprint, commit func() error) error {
			// An attempt that ran past its timeout may have spent all of that time waiting
			// for a nested Update. Only the time after the timeout is surely its own.
			took := time.Since(start)
			if timedOut = took >= r.timeout; timedOut {
				r.timeout += 2 * (took - r.timeout)
			} else {
				r.timeout = max(r.timeout, minTimeout+2*took)
			}
			return r.noteResult(f, r.queue.commitNow(f, e, commit))
		})
	})
	// The entry has left the queue, so nothing changes what it recorded any more.
	r.exclusive = r.lost && !timedOut && slices.ContainsFunc(e.recorded, r.last.Reads.ConflictsWith)
	return err
}

func (r *retrier) noteResult(f Footprint, err error) error {
	r.last, r.lost = f, errors.Is(err, base.ErrConflict)
	return err
}
