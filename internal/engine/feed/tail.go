package feed

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// A watcher that is sent nothing hears of the position at most once in each progressInterval.
// With many watchers the interval grows, so that all together hear of it once in each progressShare.
const progressInterval, progressShare = 100 * time.Millisecond, 100 * time.Microsecond

// A tail reads the newest commits for all watchers that are not behind.
type tail struct {
	feed      *Feed
	cursor    cursor // for the goroutine alone
	cancel    context.CancelFunc
	goroutine sync.WaitGroup

	mu       sync.Mutex // guards the fields below, and those of each watcher that say so
	watchers rangeIndex
	seq      uint64        // of the last write that has been handed out
	moved    chan struct{} // closed and replaced soon after seq has changed
	err      error         // why the goroutine has ended
}

// startTail starts at the last place that a cursor has noted in the active log, or else
// at the beginning of that log. Either way, all that comes before is durable.
func startTail(f *Feed, first *Watcher) (*tail, error) {
	t := &tail{feed: f, cursor: cursor{logs: &f.logs}, moved: make(chan struct{})}
	v := f.logs.tree.Current()
	t.cursor.seq = v.Seq()
	if err := t.cursor.enterActive(v); err != nil {
		return nil, err
	}
	t.seq = t.cursor.seq
	t.add(first)
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(context.Background())
	t.goroutine.Go(func() {
		defer t.cursor.close()
		t.fail(t.run(ctx))
	})
	return t, nil
}

func (t *tail) stop() {
	t.cancel()
	t.goroutine.Wait()
}

func (t *tail) run(ctx context.Context) error {
	for {
		if err := t.awaitCommit(ctx); err != nil {
			return err
		}
		durable, err := t.feed.source.AwaitDurable(ctx, t.cursor.seq)
		for err == nil && t.cursor.seq < durable {
			err = cmp.Or(t.cursor.read(durable, t.handOut), ctx.Err())
			t.announceMove()
		}
		if err != nil {
			return err
		}
	}
}

// awaitCommit returns once a write after the cursor is visible. Meanwhile
// it moves on to each new log, so that the store can remove the old one.
func (t *tail) awaitCommit(ctx context.Context) error {
	store := t.feed.logs.tree
	for {
		v := store.Current()
		if v.Seq() > t.cursor.seq {
			return nil
		}
		if err := t.feed.err(); err != nil {
			return err
		}
		if v.ActiveBaseSeq() == t.cursor.seq {
			if err := t.cursor.enterActive(v); err != nil {
				return err
			}
		}
		select {
		case <-store.Changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// handOut queues the parts of a commit, at whose start the cursor stands. A watcher whose queue is full falls behind.
func (t *tail) handOut(c commit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for write := range entry.Writes(c.Data) {
		t.watchers.visitTouched(write, func(w *Watcher) {
			switch {
			case w.behind != nil || c.last <= w.start:
			case w.queue.hasRoomFor(c):
				w.queue.add(c, write, w.span)
				w.wake.Notify()
			default:
				w.behind = t.cursor.clone()
			}
		})
	}
	t.seq = c.last
}

func (t *tail) announceMove() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.moved)
	t.moved = make(chan struct{})
}

func (t *tail) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = err
	for _, w := range t.watchers.sorted {
		w.wake.Notify()
	}
}

// add reports false if the tail has failed.
func (t *tail) add(w *Watcher) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return false
	}
	w.tail = t
	t.watchers.add(w)
	if w.start < t.seq {
		w.behind = &cursor{logs: t.cursor.logs, place: place{seq: w.start}}
	}
	return true
}

// remove returns how many watchers are left.
func (t *tail) remove(w *Watcher) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers.remove(w)
	return t.watchers.len()
}

// A status is what the tail has for one watcher.
type status struct {
	parts    []commit
	seq      uint64  // the tail's
	behind   *cursor // at which the parts end, or nil if they end at seq
	moved    <-chan struct{}
	interval time.Duration // between reports of the position
	err      error
}

// take empties w's queue. If w's cursor has reached the tail, that serves it again.
func (t *tail) take(w *Watcher) status {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.behind != nil && w.behind.seq >= t.seq {
		w.behind.close()
		w.behind = nil
	}
	s := status{parts: w.queue.parts, seq: t.seq, behind: w.behind, moved: t.moved, err: t.err}
	s.interval = max(progressInterval, time.Duration(t.watchers.len())*progressShare)
	w.queue = queue{}
	return s
}
