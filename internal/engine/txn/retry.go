package txn

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/base"
)

const (
	// minTimeout is the least time for which Updates wait for the attempt of one ahead of them.
	minTimeout = time.Second
	// maxRecentBytes bounds the writes that a Queue remembers.
	maxRecentBytes = 4 << 20
)

// A Queue makes Updates that contend take turns, so that none starves and a crowd wastes one attempt each.
//
// An Update takes a place in the queue if its commit conflicts, or contends with an Update that has a place.
// It waits for the earlier places that it contends with, and then commits or runs again, while the later
// ones wait for it. An Update that contends with no other never has a place.
//
// The zero Queue is empty, and is safe for concurrent use.
type Queue struct {
	// committing is shared by the commits that found no place in their way. So no
	// commit that has missed a new place is ordered after that place is taken.
	committing sync.RWMutex

	mu          sync.Mutex         // guards the fields below
	index       map[topic][]*place // by rising ticket
	tickets     uint64
	recent      [][]byte // the writes of the latest commits, while any place is taken
	recentBytes int
	recorded    int // how many commits have ever joined recent
}

// An Attempt runs the user's function in a new transaction. If that has writes to
// commit, it passes its footprint and its commit to run, and returns what run does.
type Attempt func(run func(f Footprint, commit func() error) error) error

// An update is the state of one Update between its attempts.
type update struct {
	queue   *Queue
	leave   func() // gives up its place, once; nil until it has had one
	timeout time.Duration
}

// Retry calls attempt until its commit has no conflict, or ctx ends.
func (q *Queue) Retry(ctx context.Context, attempt Attempt) error {
	u := update{queue: q, timeout: minTimeout}
	defer func() {
		if u.leave != nil {
			u.leave()
		}
	}()
	for ctx.Err() == nil {
		if lost, err := u.try(ctx, attempt); !lost {
			return err
		}
	}
	return ctx.Err()
}

// try makes one attempt. If that is lost to a conflict, try returns when it is the turn of the next.
func (u *update) try(ctx context.Context, attempt Attempt) (lost bool, err error) {
	q, start, recorded := u.queue, time.Now(), 0
	if u.leave != nil {
		// The attempt runs the user's function, which may itself be waiting for an Update further back.
		defer time.AfterFunc(u.timeout, u.leave).Stop()
		recorded = q.record(nil)
	}
	err = attempt(func(f Footprint, commit func() error) (err error) {
		took, hadTurn := time.Since(start), u.leave != nil
		timedOut := hadTurn && took >= u.timeout
		if timedOut { // only the time after the timeout was surely not spent waiting for a nested Update
			u.timeout += 2 * (took - u.timeout)
		} else {
			u.timeout = max(u.timeout, minTimeout+2*took)
		}
		blocked := false
		if hadTurn {
			err = q.commit(f, commit)
		} else if blocked, err = q.commitUnlessBlocked(f, commit); blocked {
			if err = u.requeue(ctx, f); err == nil {
				err = q.commit(f, commit)
			}
		}
		lost = errors.Is(err, base.ErrConflict)
		if !lost || blocked {
			return err
		}
		if hadTurn && !timedOut && q.overwrote(f.Reads, recorded) {
			f = Footprint{} // it lost to an Update in its own turn, so its footprint varies and says too little
		}
		return u.requeue(ctx, f)
	})
	return lost, err
}

// requeue takes a new place at the end of the queue, and waits for its turn.
func (u *update) requeue(ctx context.Context, f Footprint) error {
	if u.leave != nil {
		u.leave()
	}
	q := u.queue
	p := q.enter(f)
	u.leave = sync.OnceFunc(func() { q.leave(p) })
	return q.awaitTurn(ctx, p)
}

func (q *Queue) commitUnlessBlocked(f Footprint, commit func() error) (blocked bool, _ error) {
	q.committing.RLock()
	defer q.committing.RUnlock()
	if q.blocker(f, math.MaxUint64) != nil {
		return true, nil
	}
	return false, q.commit(f, commit)
}

func (q *Queue) commit(f Footprint, commit func() error) error {
	err := commit()
	if err == nil {
		q.record(f.Writes)
	}
	return err
}

// record remembers a commit's writes if any place is taken. It returns a count for overwrote.
func (q *Queue) record(writes []byte) (recorded int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.index) > 0 && writes != nil {
		for q.recentBytes > maxRecentBytes {
			q.recentBytes -= len(q.recent[0])
			q.recent[0], q.recent = nil, q.recent[1:]
		}
		q.recent = append(q.recent, writes)
		q.recentBytes += len(writes)
		q.recorded++
	}
	return q.recorded
}

// overwrote reports whether an Update is known to have changed reads since record returned since.
func (q *Queue) overwrote(reads *ReadSet, since int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.recent[max(len(q.recent)-(q.recorded-since), 0):], reads.ConflictsWith)
}
