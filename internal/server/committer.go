package server

import (
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/command"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

const (
	// expiryInterval is how often the committer invalidates expired keys and deletes expired filters.
	expiryInterval = 100 * time.Millisecond
	// maxGroupsInFlight bounds the groups that a cluster replicates at once. Clients that come meanwhile share the next.
	maxGroupsInFlight = 2
	// idleInterval is how often a leader without writes moves its cluster's time on, so that expired keys free their space.
	idleInterval = time.Minute
	// slowYield is more than some hundred clients take to join the queue, and much less than a time slice of Go's scheduler.
	slowYield = 2 * time.Millisecond
)

// committer is the only goroutine that writes to the keyspace. It implements group
// commit: it runs the pipelines of all waiting clients in one transaction.
type committer struct {
	keyspace *keyspace.Keyspace
	backend  backend.Backend
	tracker  *tracking.Table
	logger   *slog.Logger
	queue    chan *waiter
	running  sync.WaitGroup

	// Only the committer's goroutine uses these fields.
	inFlight   []group            // oldest first
	leadership cluster.Leadership // under which those began
	lastBegun  time.Time
	nextYield  time.Time // see letClientsJoin
}

// A group is a transaction that is being committed, and the clients that wait for it.
type group struct {
	tx      *keyspace.Tx
	waiters []*waiter
	outcome <-chan error
}

// waiter is a client's entry in the committer's queue. Each client reuses one.
type waiter struct {
	client *command.Client
	done   chan struct{} // receives a value when the client's group has committed or failed
}

func newCommitter(ks *keyspace.Keyspace, b backend.Backend, tracker *tracking.Table, logger *slog.Logger, maxClients int) *committer {
	return &committer{keyspace: ks, backend: b, tracker: tracker, logger: logger, queue: make(chan *waiter, min(maxClients, 4096))}
}

func (cm *committer) start() { cm.running.Go(cm.loop) }

// stop ends the goroutine and waits for it. Every client must have finished.
func (cm *committer) stop() {
	close(cm.queue)
	cm.running.Wait()
}

// commitFunc returns the function for c.Serve to call when a request needs the
// committer. It blocks until c's requests have committed or failed.
func (cm *committer) commitFunc(c *command.Client) func() {
	w := &waiter{client: c, done: make(chan struct{}, 1)}
	return func() {
		cm.queue <- w
		<-w.done
	}
}

func (cm *committer) loop() {
	tick := time.NewTicker(expiryInterval)
	defer tick.Stop()
	cm.collectGarbage()
	for {
		// A nil channel is never ready.
		var queue <-chan *waiter
		var outcome <-chan error
		var entryWanted, stopped <-chan struct{}
		if len(cm.inFlight) > 0 {
			outcome, stopped = cm.inFlight[0].outcome, cm.backend.Stopped()
		}
		if len(cm.inFlight) < maxGroupsInFlight {
			queue, entryWanted = cm.queue, cm.backend.EntryWanted()
		}
		select {
		case first, ok := <-queue:
			if !ok {
				cm.finishAll()
				return
			}
			cm.runGroup(first)
		case err := <-outcome:
			cm.finishOldest(err)
		case <-stopped:
			cm.finishAll()
		case <-entryWanted:
			cm.runGroup(nil)
		case <-tick.C:
			cm.tracker.InvalidateExpired(cm.backend.Now())
			cm.collectGarbage()
			if len(cm.inFlight) == 0 && time.Since(cm.lastBegun) >= idleInterval {
				cm.runGroup(nil)
			}
		}
	}
}

// begin starts a transaction on top of those in flight, unless the server has lost the lead since they began.
func (cm *committer) begin() *keyspace.Tx {
	if now := cm.backend.Leadership(); now != cm.leadership {
		cm.finishAll()
		cm.leadership = now
	}
	cm.lastBegun = time.Now()
	return cm.keyspace.Begin(cm.leadership)
}

// collectGarbage deletes some of the filters that have expired.
func (cm *committer) collectGarbage() {
	if !cm.backend.Leadership().Leading || !cm.keyspace.HasGarbage(cm.backend.Now()) {
		return
	}
	cm.finishAll()
	tx := cm.begin()
	if err := tx.CollectGarbage(); err != nil {
		cm.logger.Warn("cannot delete expired filters", "error", err)
	}
	cm.commit(group{tx: tx})
}

// runGroup runs the pipelines of first, unless that is nil, and of the clients queued behind it
// in one transaction. No reply or invalidation is sent until the commit has ended.
func (cm *committer) runGroup(first *waiter) {
	g := group{tx: cm.begin()}
	for w := first; w != nil; w = cm.nextWaiter(g.tx) {
		g.waiters = append(g.waiters, w)
		w.client.RunPipeline(g.tx)
	}
	cm.commit(g)
}

func (cm *committer) commit(g group) {
	g.outcome = g.tx.Commit()
	cm.inFlight = append(cm.inFlight, g)
	if len(g.outcome) > 0 { // it has ended already, so its clients need not wait for the next group
		cm.finishAll()
	}
}

func (cm *committer) finishAll() {
	for len(cm.inFlight) > 0 {
		cm.finishOldest(cm.keyspace.Await(cm.inFlight[0].outcome))
	}
}

// finishOldest tells the clients of the oldest group how its commit has ended.
func (cm *committer) finishOldest(err error) {
	g := cm.inFlight[0]
	cm.inFlight = slices.Delete(cm.inFlight, 0, 1)
	// A commit that returned an error may still have taken effect, so the keys
	// are invalidated either way.
	cm.tracker.Invalidate(g.tx.Changes())
	g.tx.Release()
	for _, w := range g.waiters {
		w.client.FinishCommit(err)
		w.done <- struct{}{}
	}
}

// letClientsJoin yields, so that clients which are about to join the queue share this group's sync. Beside
// goroutines that compute, a yield costs whole time slices instead. So slow yields get a hundredth of the time at most.
func (cm *committer) letClientsJoin() {
	began := time.Now()
	if began.Before(cm.nextYield) {
		return
	}
	runtime.Gosched()
	if took := time.Since(began); took > slowYield {
		cm.nextYield = began.Add(100 * took)
	}
}

// nextWaiter returns another client to run in tx, or nil if tx is full or no
// client is waiting.
func (cm *committer) nextWaiter(tx *keyspace.Tx) *waiter {
	if tx.Full() {
		return nil
	}
	if len(cm.queue) == 0 {
		cm.letClientsJoin()
	}
	select {
	case w := <-cm.queue:
		return w
	default:
		return nil
	}
}
