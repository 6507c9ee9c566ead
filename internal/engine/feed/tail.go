package feed

import (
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
	behind   int           // how many of the watchers read the logs for themselves
	seq      uint64        // of the last write that has been handed out
	moved    chan struct{} // closed when seq next changes; nil unless a watcher waits for that
	err      error         // why the goroutine has ended
}

// startTail starts at the last place that a cursor has noted in the active log, or else
// at the beginning of that log. Either way, all that comes before is durable.
func startTail(f *Feed, first *Watcher) (*tail, error) {
	t := &tail{feed: f, cursor: cursor{logs: &f.logs}}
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
			if err = ctx.Err(); err == nil {
				err = t.cursor.read(durable, t.handOut)
			}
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

// handOut queues the parts of a commit, at whose start the cursor stands.
func (t *tail) handOut(commit commit) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, last := t.cursor.seq+1, t.cursor.seq+uint64(commit.Count)
	if t.behind < t.watchers.len() {
		for write := range entry.Writes(commit.Data) {
			t.watchers.visitTouched(write, func(w *Watcher) {
				if err == nil && t.takes(w, last) {
					err = w.queue.add(part{first: first, last: last, ingestion: commit.ingestion}, write, w.span)
					w.wake.Notify()
				}
			})
		}
	}
	if err == nil {
		t.seq = last
		t.announceMove()
	}
	return err
}

// takes reports whether the commit that ends with the write last is for w's queue. If that is full, w falls behind.
func (t *tail) takes(w *Watcher, last uint64) bool {
	if w.behind != nil || last <= w.start {
		return false
	}
	if w.queue.isFullBefore(last) {
		w.behind = t.cursor.clone()
		t.behind++
	}
	return w.behind == nil
}

func (t *tail) announceMove() {
	if t.moved != nil {
		close(t.moved)
		t.moved = nil
	}
}

func (t *tail) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = err
	for _, w := range t.watchers.sorted {
		w.queue.dropAfter(t.seq)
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
		t.behind++
	}
	return true
}

// remove returns how many watchers are left.
func (t *tail) remove(w *Watcher) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.behind != nil {
		t.behind--
	}
	t.watchers.remove(w)
	return t.watchers.len()
}

// A status is what the tail has for one watcher.
type status struct {
	parts    []part
	seq      uint64  // the tail's
	behind   *cursor // at which the parts end, or nil if they end at seq
	moved    <-chan struct{}
	interval time.Duration // between reports of the position
	err      error
}

// take empties w's queue.
func (t *tail) take(w *Watcher) status {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := status{parts: w.queue.take(), seq: t.seq, behind: w.behind, err: t.err}
	s.interval = max(progressInterval, time.Duration(t.watchers.len())*progressShare)
	if len(s.parts) == 0 && s.behind == nil {
		if t.moved == nil {
			t.moved = make(chan struct{})
		}
		s.moved = t.moved
	}
	return s
}

// rejoin makes the tail serve w again, and reports true, if w's cursor has reached it.
func (t *tail) rejoin(w *Watcher) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.behind.seq < t.seq {
		return false
	}
	w.behind = nil
	t.behind--
	return true
}
