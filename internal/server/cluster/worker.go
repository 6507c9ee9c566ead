package cluster

import (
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

// A logJob is a message of the type MsgStorageAppend, with the checkpoint that it may need. The zero logJob asks for tidy.
type logJob struct {
	message    *raftpb.Message
	checkpoint *checkpoint
}

// writeLog does jobs with one sync, and only then lets Raft and the other nodes know.
func (n *Node) writeLog(jobs []logJob) error {
	var responses []*raftpb.Message
	needsSync, needsTidying := false, false
	for _, job := range jobs {
		m, before := job.message, n.log.state
		if m == nil {
			needsTidying = true
			continue
		}
		if err := n.store(job); err != nil {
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
		if err := n.untilStored(n.log.sync, n.tidy); err != nil {
			return err
		}
		if err := n.announceRoom(); err != nil {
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
	if needsTidying {
		return n.tidy()
	}
	return nil
}

// store gives the log a job's checkpoint, entries and hard state.
func (n *Node) store(job logJob) error {
	m, state := job.message, n.log.state
	if m.GetTerm() != 0 {
		state = hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}
	}
	if job.checkpoint != nil {
		n.log.state = state
		if err := n.install(job.checkpoint); err != nil {
			return err
		}
		state = n.log.state
	}
	return n.untilStored(func() error { return n.log.append(m.GetEntries(), state) }, n.tidy)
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

func (n *Node) applyEntry(e *raftpb.Entry) (at position, err error) {
	observe := func(batch *siftdb.Batch) {
		s := n.state.Load()
		n.observer.Applied(batch, s.Leading && s.term == e.GetTerm())
	}
	err = n.untilStored(func() error {
		at, err = n.replica.apply(e, observe)
		return err
	}, nil)
	return at, err
}
