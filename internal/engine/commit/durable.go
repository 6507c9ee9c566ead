package commit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/engine/tree"
)

// watcherSyncDelay is how long a watcher waits for a sync before it makes one.
const watcherSyncDelay = 40 * time.Millisecond

// A durableSeq is the last visible write that is known to be synced.
type durableSeq struct {
	seq      atomic.Uint64
	advanced tree.Signal
}

func (d *durableSeq) load() uint64 { return d.seq.Load() }

func (d *durableSeq) advance(seq uint64) {
	for old := d.load(); old < seq; old = d.load() {
		if d.seq.CompareAndSwap(old, seq) {
			d.advanced.Notify()
		}
	}
}

// AwaitDurable implements feed.Source. Only one call may run at a time.
func (p *Pipeline) AwaitDurable(ctx context.Context, after uint64) (uint64, error) {
	durable := &p.publisher.durable
	for syncDue := time.After(watcherSyncDelay); durable.load() <= after; {
		select {
		case <-durable.advanced:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-syncDue:
			_ = p.Sync() // on a full disk the next call tries again; any other failure is the tree's
			return durable.load(), p.tree.Err()
		}
	}
	return durable.load(), nil
}
