package cluster

import (
	"slices"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

// outcomeTimeout is how long a node that has lost the lead waits to learn what became of its proposals.
const outcomeTimeout = 2 * time.Second

// A proposal is an entry that this node has added to its log as the leader. No other has the same term and ID.
type proposal struct {
	term, id  uint64
	isChange  bool // of the membership
	done      chan<- error
	abandoned time.Time // when the node was first seen not to lead in that term
}

// AwaitLeadership returns nil once the node takes writes. If another node leads, or none, it returns an Error.
func (n *Node) AwaitLeadership() error {
	if n.Leadership().Leading {
		return nil
	}
	deadline := time.Now().Add(requestTimeout)
	if _, err := n.confirmLeader(deadline); err != nil {
		return err
	}
	// If this is the leader, it is about to take writes, or to hand over.
	s := n.await(deadline, func(s *state) bool { return s.Leading || s.leader != n.self.ID && s.leader != 0 })
	if s == nil {
		return ErrNoMajority
	} else if !s.Leading {
		return n.notLeading()
	}
	return nil
}

// Now returns the time for the leader's next entry. It is never before that of an applied entry, or one that AwaitTime waits for.
func (n *Node) Now() time.Time {
	return time.UnixMilli(max(n.config.Now().UnixMilli(), n.earliestNow.Load(), n.replica.clock.Load()))
}

// Propose adds a batch to the log. The result receives nil once the store has it, or an Error.
// If Stopped is closed first, the outcome is unknown.
//
// Each batch builds on those before it, so that if one fails, all later ones must fail too. The caller ensures that in two ways.
// It computes the batch, at a time from Now, on the store together with every batch that it has proposed under the same
// Leadership. And before its first batch under a new Leadership, it waits for the results of all earlier ones.
func (n *Node) Propose(under Leadership, at time.Time, batch *siftdb.Batch) <-chan error {
	done, id := make(chan error, 1), n.lastProposal.Add(1)
	if !under.Leading {
		go n.refuse(done)
		return done
	}
	writes, err := private.API.BatchBytes(batch)
	if err != nil {
		n.stop(err) // later batches may already build on this one
		return done
	}
	data := entryData(writes, at.UnixMilli(), id)
	n.raiseNow(at.UnixMilli())
	n.events.put(func(l *loop) {
		if l.noteLeader(); under != l.next.Leadership || l.raft.Propose(data) != nil {
			go n.refuse(done)
			return
		}
		l.proposals = append(l.proposals, proposal{term: l.next.term, id: id, done: done})
	})
	return done
}

// refuse ends a proposal that Raft has not taken. During a handover the node knows of no leader for a moment,
// so it waits for one that it can name.
func (n *Node) refuse(done chan<- error) {
	n.await(n.state.Load().leaderlessSince.Add(electionTicks*tickInterval), func(s *state) bool { return s.leader != 0 })
	done <- n.notLeading()
}

// settle ends the proposals whose outcome is known once the entry with this term and ID has been applied.
func (l *loop) settle(term, id uint64) {
	l.proposals = slices.DeleteFunc(l.proposals, func(p proposal) bool {
		if p.term == term && p.id == id {
			p.done <- nil
			return true
		}
		return false
	})
	// Terms never fall along the log, so a proposal of an earlier term that has not been applied by now never will be.
	l.failProposals(func(p *proposal) error {
		if p.term < term {
			return l.notLeading()
		}
		return nil
	})
}

// expireProposals gives up on proposals some time after the node has lost the lead. It never
// does so while the node leads in their term, since its next batches build on them.
func (l *loop) expireProposals() {
	l.failProposals(func(p *proposal) error {
		switch {
		case p.term == l.next.term && l.next.leader == l.self.ID:
		case p.abandoned.IsZero():
			p.abandoned = time.Now()
		case time.Since(p.abandoned) >= outcomeTimeout:
			return ErrUnknownOutcome
		}
		return nil
	})
}

// failProposals ends each proposal for which reason returns an error.
func (l *loop) failProposals(reason func(*proposal) error) {
	kept := l.proposals[:0]
	for _, p := range l.proposals {
		if err := reason(&p); err != nil {
			p.done <- err
		} else {
			kept = append(kept, p)
		}
	}
	l.proposals = kept
}
