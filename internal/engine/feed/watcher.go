package feed

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Watcher yields the commits that touch one range. It is for one goroutine at a time.
type Watcher struct {
	feed  *Feed
	tail  *tail
	span  keys.Range
	start uint64 // the last write before the first commit
	wake  tree.Signal

	queue  queue   // guarded by tail.mu
	behind *cursor // nil while the tail fills the queue; guarded by tail.mu, though only the watcher moves it

	parts      []commit // that have left the queue, or have been read by the cursor
	at         history.Position
	reportedAt time.Time // when the position was last reported without a commit
}

// Next waits for the next commit, and returns it with the position after it. The caller may keep the
// batch. While the commits are all outside the range, it now and then returns an empty one.
func (w *Watcher) Next(ctx context.Context) (history.Position, entry.Batch, error) {
	for len(w.parts) == 0 {
		if ctx.Err() != nil {
			return w.at, entry.Batch{}, context.Cause(ctx)
		}
		if err := w.fetch(ctx); err != nil {
			return w.at, entry.Batch{}, err
		}
	}
	next := w.parts[0]
	w.parts[0] = commit{}
	w.parts = w.parts[1:]

	h := w.feed.logs.tree.Current().History()
	at := h.At(next.last)
	if !h.Has(w.at) || next.first <= w.at.Seq || at.Epoch == 0 {
		return w.at, entry.Batch{}, errForeignPosition
	}
	if next.err != nil {
		return w.at, entry.Batch{}, next.err
	}
	w.at = at
	return at, next.Batch, nil
}

// fetch gets more parts, or else waits until there may be some.
func (w *Watcher) fetch(ctx context.Context) error {
	s := w.tail.take(w)
	switch {
	case len(s.parts) > 0:
		w.parts = s.parts
		return nil
	case s.behind != nil:
		return w.catchUp(s)
	case s.err != nil:
		return s.err
	}
	var reportDue <-chan time.Time
	if s.seq > w.at.Seq {
		if w.reportIfDue(s.seq, s.interval) {
			return nil
		}
		s.moved, reportDue = nil, time.After(s.interval-time.Since(w.reportedAt))
	}
	select {
	case <-w.wake:
	case <-s.moved:
	case <-reportDue:
	case <-ctx.Done():
	}
	return nil
}

// catchUp reads a little of the logs.
func (w *Watcher) catchUp(s status) error {
	var read queue
	err := s.behind.read(s.seq, func(c commit) {
		if c.last <= w.start {
			return
		}
		for write := range entry.Writes(c.Data) {
			read.add(c, write, w.span)
		}
	})
	w.parts = read.parts
	if len(w.parts) > 0 { // they come before the error, which the next read meets again
		return nil
	}
	if err == nil && s.behind.seq > w.at.Seq {
		w.reportIfDue(s.behind.seq, s.interval)
	}
	return err
}

// reportIfDue adds an empty part that moves the position on to seq, unless the last one was added lately.
func (w *Watcher) reportIfDue(seq uint64, interval time.Duration) bool {
	if time.Since(w.reportedAt) < interval {
		return false
	}
	w.reportedAt = time.Now()
	w.parts = []commit{{first: w.at.Seq + 1, last: seq}}
	return true
}

// Close lets the store remove the logs that it kept for the watcher.
func (w *Watcher) Close() {
	w.feed.remove(w)
	if w.behind != nil {
		w.behind.close()
	}
}
