package cluster

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
)

// stallTimeout is how long the disk may take over one step before the node counts it as stalled.
const stallTimeout = 10 * time.Second

// A worker is a goroutine that uses the disk on behalf of the loop.
type worker[T logJob | *raftpb.Message] struct {
	*mailbox[T]
	busySince atomic.Pointer[time.Time] // nil while it is idle
}

// startWorker calls do for the jobs that arrive, until the node stops. A failure stops the node, so that the others go on without it.
func startWorker[T logJob | *raftpb.Message](n *Node, do func([]T) error) *worker[T] {
	w := &worker[T]{mailbox: newMailbox[T]()}
	n.tasks.Go(func() {
		for n.ctx.Err() == nil {
			select {
			case <-w.ready:
				w.busySince.Store(new(time.Now()))
				if err := do(w.take()); err != nil {
					n.stop(fmt.Errorf("this node cannot store its data: %w", err))
				}
				w.busySince.Store(nil)
			case <-n.ctx.Done():
			}
		}
	})
	return w
}

func (w *worker[T]) isStalled() bool {
	since := w.busySince.Load()
	return since != nil && time.Since(*since) >= stallTimeout
}

// A logJob is a message of the type MsgStorageAppend, with the checkpoint that it may need, or else a cut.
type logJob struct {
	message    *raftpb.Message
	checkpoint *checkpoint
	cutUpTo    uint64
}

// writeLog does jobs with one sync, and only then lets Raft and the other nodes know.
func (n *Node) writeLog(jobs []logJob) (err error) {
	var responses []*raftpb.Message
	needsSync := false
	for _, job := range jobs {
		m, before := job.message, n.log.state
		if m.GetTerm() != 0 {
			n.log.state = hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}
		}
		if job.checkpoint != nil {
			err = n.install(job.checkpoint)
		} else if job.cutUpTo > 0 {
			err = n.cut(job.cutUpTo)
		}
		if err == nil && len(m.GetEntries()) > 0 {
			err = n.log.append(m.GetEntries())
		}
		if err != nil {
			return err
		}
		// A new commit index alone waits for the next write.
		needsSync = needsSync || len(m.GetEntries()) > 0 || before.Term != n.log.state.Term || before.Vote != n.log.state.Vote
		responses = append(responses, m.GetResponses()...)
	}
	if needsSync {
		if n.config.BeforeSync != nil {
			n.config.BeforeSync()
		}
		if err := n.log.sync(); err != nil {
			return err
		}
	}
	for _, m := range responses {
		if m.GetTo() == n.self.ID {
			n.deliver(m)
		} else {
			n.send(m)
		}
	}
	return nil
}

// cut deletes the log's entries up to and including index, once the store holds them durably.
func (n *Node) cut(index uint64) error {
	if err := n.Store().Sync(); errors.Is(err, siftdb.ErrClosed) {
		return nil // the store is being mended, and the loop will ask again
	} else if err != nil {
		return err
	}
	return n.log.cut(index)
}

// applyEntries applies the entries in messages of the type MsgStorageApply.
func (n *Node) applyEntries(messages []*raftpb.Message) (err error) {
	for _, m := range messages {
		var at position
		for _, e := range m.GetEntries() {
			at, err = n.applyEntry(e)
			for n.awaitMending(err) {
				at, err = n.applyEntry(e)
			}
			if err != nil {
				return err
			}
		}
		n.events.put(func(l *loop) { l.applied(m, at) })
	}
	return nil
}

func (n *Node) applyEntry(e *raftpb.Entry) (position, error) {
	return n.replica.apply(e, func(batch *siftdb.Batch) {
		s := n.state.Load()
		n.observer.Applied(batch, s.Leading && s.term == e.GetTerm())
	})
}
