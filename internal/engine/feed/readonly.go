package feed

import (
	"context"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// pollInterval is how long a ReadOnly waits for the writer to acknowledge a commit.
	pollInterval = 20 * time.Millisecond
	// silenceTimeout is how long the mark may stand still beside a commit that it does not
	// acknowledge, before the writer counts as dead. A live one rewrites it many times a second.
	silenceTimeout = time.Second
)

// ReadOnly is the Source of a store that this process does not write. It is safe for concurrent use.
//
// A record in the log may be one whose sync is about to fail, or has failed. A second sync would not tell,
// so while the writer lives, only the commits that its mark acknowledges count. ReadOnly syncs those of them that
// the writer has not. If there is no writer, all commits count, as they will when the store is next opened.
type ReadOnly struct {
	Tree    *tree.Tree
	Refresh func(context.Context) error

	mu          sync.Mutex // guards the fields below
	silentMark  markID     // the last one that left a commit unacknowledged
	silentSince time.Time
}

type markID struct{ epoch, count uint64 }

// A verdict says what becomes of the commits that the tree shows.
type verdict struct {
	acknowledged uint64 // the last write that counts
	durable      uint64 // the last write that is known to be synced
	final        bool   // the writer has failed, so it will acknowledge and sync no more
}

// AwaitDurable implements Source.
func (r *ReadOnly) AwaitDurable(ctx context.Context, after uint64) (uint64, error) {
	v, err := r.sync(ctx)
	if err == nil && v.durable <= after {
		err = sleep(ctx, pollInterval)
	}
	return v.durable, err
}

// Settle waits until the writer has acknowledged or refused each commit that the tree
// shows. It returns the last write that counts, which is durable unless the writer has failed.
func (r *ReadOnly) Settle(ctx context.Context) (uint64, error) {
	for shown := r.Tree.Current().Seq(); ; {
		v, err := r.sync(ctx)
		shown = min(shown, r.Tree.Current().Seq()) // the writer may have cut its log
		if err != nil || v.final || v.acknowledged >= shown {
			return v.acknowledged, err
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return 0, err
		}
	}
}

// sync makes the acknowledged commits durable, unless the writer has failed.
func (r *ReadOnly) sync(ctx context.Context) (verdict, error) {
	v, err := r.judge(ctx)
	if err != nil || v.final || v.durable >= v.acknowledged {
		return v, err
	}
	if err := r.Tree.Current().SyncLoaded(); err != nil {
		return v, err
	}
	// If the writer's own sync has just failed, this one has succeeded without the data.
	m, err := mark.LoadIntact(r.Tree.Folder)
	v.final = m.In(r.Tree.Current().History()).Failed
	if err == nil && !v.final {
		v.durable = v.acknowledged
	}
	return v, err
}

// judge reads the mark, and then the logs. In the other order, a commit that it has read
// could be cut off, and the mark could acknowledge the one that has taken its place.
func (r *ReadOnly) judge(ctx context.Context) (verdict, error) {
	shown := r.Tree.Current().Seq()
	found, err := mark.LoadIntact(r.Tree.Folder)
	if err == nil {
		err = r.Refresh(ctx)
	}
	if err != nil {
		return verdict{}, err
	}
	current := r.Tree.Current()
	m := found.In(current.History())
	v := verdict{acknowledged: m.Acknowledged, durable: m.Durable, final: m.Failed}
	if !m.Failed && shown > m.Acknowledged && r.writerIsGone(found) {
		v.acknowledged = shown
	}
	if found != nil && !m.Failed && m.Durable < current.FlushedSeq { // the name of an ingestion's manifest may not be synced yet
		if err := current.SyncLoaded(); err != nil {
			return verdict{}, err
		}
	}
	// The writer syncs a log before it starts the next.
	v.durable = min(max(v.durable, current.ActiveBaseSeq()), current.Seq())
	v.acknowledged = min(max(v.acknowledged, v.durable), current.Seq())
	return v, nil
}

// writerIsGone reports whether no writer is left to acknowledge a commit that m does not.
func (r *ReadOnly) writerIsGone(m *mark.Mark) bool {
	if m == nil || !r.Tree.Follow { // a reader that does not follow keeps writers out
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if id := (markID{m.Epoch, m.Count}); id != r.silentMark {
		r.silentMark, r.silentSince = id, time.Now()
	}
	return time.Since(r.silentSince) >= silenceTimeout
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
