package commit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// bufferedWriteDelay is how long a Buffered write may stay in memory.
	bufferedWriteDelay = 10 * time.Millisecond
	// retryInterval is how often a log that refuses writes is tried again.
	retryInterval = 500 * time.Millisecond
	// syncAheadBytes is how much unsynced log starts a sync in the background.
	// Rotation must sync the log while writers wait, and this leaves it little to sync.
	syncAheadBytes = 1 << 20
)

// A logWriter appends to the active log. It has two goroutines: one writes out
// Buffered records after bufferedWriteDelay, and one syncs after syncAheadBytes.
type logWriter struct {
	active atomic.Pointer[logFile]

	flushDue   tree.Signal
	syncDue    tree.Signal
	unsynced   int // bytes since a sync was last asked for; guarded by Pipeline.mu
	goroutines sync.WaitGroup
}

func (l *logWriter) start(ctx context.Context, t *tree.Tree) {
	l.goroutines.Go(func() {
		for await(ctx, l.flushDue) && await(ctx, time.After(bufferedWriteDelay)) {
			if err := t.RecordFailure(l.onActive((*logFile).Flush)); err != nil && t.Err() == nil {
				t.Logger.Error("cannot write the log", "error", err)
				l.flushDue.Notify()
				await(ctx, time.After(retryInterval))
			}
		}
	})
	l.goroutines.Go(func() {
		for await(ctx, l.syncDue) {
			_ = t.RecordFailure(l.sync()) // the log remembers a failure, and the next write returns it
			t.MarkDue.Notify()
		}
	})
}

func await[T struct{} | time.Time](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// append adds a record, which reaches the operating system at once unless mode is Buffered.
func (l *logWriter) append(record []byte, mode Mode) (err error) {
	w := l.active.Load()
	if mode == Buffered {
		err = w.Append(record)
	} else {
		err = w.Write(record)
	}
	if mode == Buffered || err != nil {
		l.flushDue.Notify()
	}
	switch {
	case err != nil:
		return err
	case mode == Synced:
		l.unsynced = 0
	case l.unsynced+len(record) >= syncAheadBytes:
		l.unsynced = 0
		l.syncDue.Notify()
	default:
		l.unsynced += len(record)
	}
	return nil
}

// onActive calls op on the active log. If a rotation closes that log meanwhile,
// it returns nil: the rotation synced the log, which is the most that op does.
func (l *logWriter) onActive(op func(*logFile) error) error {
	w := l.active.Load()
	if err := op(w); !errors.Is(err, base.ErrClosed) || w == l.active.Load() {
		return err
	}
	return nil
}

func (l *logWriter) sync() error { return l.onActive((*logFile).Sync) }

func (l *logWriter) syncWritten() error {
	return l.onActive(func(w *logFile) error { return w.SyncWritten(engine.Only) })
}

func (l *logWriter) err() error { return l.onActive((*logFile).Err) }
