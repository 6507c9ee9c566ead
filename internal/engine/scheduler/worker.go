package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// How long a worker waits before it tries failed work again.
const (
	firstRetry   = 50 * time.Millisecond
	lastRetry    = 2 * time.Second
	corruptRetry = time.Minute
)

// A step does one flush, or some compactions at once, and reports false if none was due.
type step func(context.Context) (worked bool, err error)

// A worker runs steps of one kind, one at a time. Its own goroutine runs them in
// the background. A caller that needs them done runs them too, instead of waiting.
type worker struct {
	name    string
	logger  *slog.Logger
	running chan struct{} // a lock that is held during a step; a channel, so that waiting can be cancelled
	woken   tree.Signal
	failure atomic.Pointer[error] // of the last step
}

func newWorker(name string, logger *slog.Logger) *worker {
	return &worker{name: name, logger: logger, running: make(chan struct{}, 1), woken: tree.NewSignal()}
}

func (w *worker) wake() { w.woken.Notify() }

// restart forgets why the last step failed. The worker tries again when its pause ends.
func (w *worker) restart() {
	w.failure.Store(nil)
	w.wake()
}

func (w *worker) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// drain runs s until it has no more work, or fails.
func (w *worker) drain(ctx context.Context, s step) error {
	for {
		if worked, err := w.once(ctx, s); err != nil || !worked {
			return err
		}
	}
}

func (w *worker) once(ctx context.Context, s step) (worked bool, err error) {
	err = w.exclusively(ctx, func() error {
		switch worked, err = s(ctx); {
		case err == nil && worked:
			w.failure.Store(nil)
		case err != nil && ctx.Err() == nil:
			w.logger.Error(w.name+" failed", "error", err)
			w.failure.Store(new(err))
			w.wake()
		}
		return err
	})
	return worked, err
}

// exclusively calls work while no step runs.
func (w *worker) exclusively(ctx context.Context, work func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case w.running <- struct{}{}:
		defer func() { <-w.running }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A round does the work that is due, and returns how long to pause before the next.
// Woken is false if the pause ended, and true if something woke the worker.
type round func(woken bool) (pause time.Duration, err error)

// loop calls round whenever the worker is woken, and after the pause that the last
// round returned. It retries a failed round, with a pause that doubles each time.
func (w *worker) loop(ctx context.Context, round round) {
	timer, woken, retry := time.NewTimer(quietPeriod), w.woken, firstRetry
	defer timer.Stop()
	for {
		var pause time.Duration
		var err error
		select {
		case <-ctx.Done():
			return
		case <-woken:
			pause, err = round(true)
		case <-timer.C:
			failure := w.failure.Load()
			if pause, err = round(false); err == nil {
				w.failure.CompareAndSwap(failure, nil) // the work that failed is no longer needed
			}
		}
		switch {
		case err == nil:
			woken, retry = w.woken, firstRetry
		case errors.Is(err, base.ErrFailed):
			return
		case errors.Is(err, base.ErrCorrupt):
			woken, pause = nil, corruptRetry
		default:
			woken, pause, retry = nil, retry, min(2*retry, lastRetry)
		}
		timer.Reset(pause)
	}
}
