// Package feed reads a store's commits back from its logs, for Watch. It pulls,
// so no writer waits for it, and it works in the same way in every process.
//
// While a store has watchers, one goroutine, the tail, reads each durable commit once. It cuts the
// commit down for the watchers whose ranges it touches, and queues the parts. So a watcher costs nothing until
// it is sent something. A watcher whose queue is full, or that starts in the past, is behind: it reads
// the logs with a cursor of its own, until it reaches the tail. All cursors share one open file for each log.
package feed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Source says how far a store's commits are durable.
type Source interface {
	// AwaitDurable is for when a write that follows after is visible. It waits a short while for that write
	// to be synced, or syncs it. It returns the last write that is visible and would survive a power cut.
	AwaitDurable(ctx context.Context, after uint64) (uint64, error)
}

// A Feed serves all the watchers of one open store. It is safe for concurrent use.
type Feed struct {
	logs   logSet
	source Source
	err    func() error

	mu   sync.Mutex
	tail *tail // nil while there is no watcher; guarded by mu
}

// New returns the feed of a tree. Once err returns an error, no further commit is expected.
func New(t *tree.Tree, source Source, err func() error) *Feed {
	return &Feed{logs: logSet{tree: t, open: map[uint64]*openLog{}}, source: source, err: err}
}

func gone(why string) error { return fmt.Errorf("%w: %s", base.ErrChangesGone, why) }

var (
	errForeignPosition = gone("the position is not in this store's history")
	errIngested        = gone("an ingestion has written to the range")
)

// Watch returns a watcher of the commits after a position, cut down to span. The caller must close it.
func (f *Feed) Watch(after history.Position, span keys.Range) (*Watcher, error) {
	switch v := f.logs.tree.Current(); {
	case v.History() == nil:
		return nil, gone("the store has no history until it is opened for writing")
	case !v.History().Has(after) || after.Seq > v.Seq():
		return nil, errForeignPosition
	}
	w := &Watcher{feed: f, span: span, start: after.Seq, wake: tree.NewSignal(), at: after, reportedAt: time.Now()}
	if err := f.add(w); err != nil {
		return nil, err
	}
	return w, nil
}

// add gives w to the tail, and starts one if there is none. A tail that has failed is left to its own watchers.
func (f *Feed) add(w *Watcher) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tail != nil && f.tail.add(w) {
		return nil
	}
	f.stopTail()
	f.tail, err = startTail(f, w)
	return err
}

func (f *Feed) remove(w *Watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if left := w.tail.remove(w); left == 0 && f.tail == w.tail {
		f.stopTail()
	}
}

func (f *Feed) stopTail() {
	if f.tail != nil {
		f.tail.stop()
		f.tail = nil
	}
}

// Close stops the tail and closes every log, even those of watchers that are not closed yet.
// Of the feed and its watchers, only Watcher.Close may be called meanwhile or afterwards.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopTail()
	f.logs.closeAll()
}
