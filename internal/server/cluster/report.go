package cluster

import (
	"sync"
	"time"
)

// A report is what a node tells of itself on each of its links, several times a second.
type report struct {
	ClientAddress string `json:"client"`
	Applied       uint64 `json:"applied"`
	AppliedTerm   uint64 `json:"appliedTerm,omitempty"`
	Damaged       bool   `json:"damaged,omitempty"`
	Full          bool   `json:"full,omitempty"`
	Stalled       bool   `json:"stalled,omitempty"` // the node ignores Raft's messages, so it counts as unreachable
}

func (n *Node) report() *report {
	applied := n.state.Load().applied
	return &report{
		ClientAddress: n.config.ClientAddress, Applied: applied.Index, AppliedTerm: applied.Term,
		Damaged: n.isDamaged(), Full: n.room.full.Load(), Stalled: n.stalled.Load() || n.storeless.Load(),
	}
}

// keepAlive sends a report now, and then more until the link is closed.
func (n *Node) keepAlive(l *link) {
	send := func() bool {
		return l.send(reportFrame, encode(n.report()), false) == nil
	}
	if send() {
		n.tasks.Go(func() {
			for sleep(l.ctx, reportInterval) && send() {
				continue
			}
		})
	}
}

// A contact is what a node has heard from a peer. Each node sends Raft's messages only on
// links that it has dialled, so two nodes can work together only if each can dial the other.
type contact struct {
	began time.Time // when this node learnt of the peer

	mu                sync.Mutex // guards the fields below
	last              report
	dialled, accepted time.Time // when a report last came on a link that this node has dialled, and on one that it has accepted
}

func (c *contact) hearOnDialled(r report)  { c.hear(r, &c.dialled) }
func (c *contact) hearOnAccepted(r report) { c.hear(r, &c.accepted) }

func (c *contact) hear(r report, when *time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = r
	if !r.Stalled {
		*when = time.Now()
	}
}

func (c *contact) isFull() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last.Full
}

// latest returns the peer's last report. If the peer is unreachable, it also returns for how long it has been silent in either direction.
func (c *contact) latest() (_ report, reachable bool, downFor time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	silence := max(time.Since(c.dialled), time.Since(c.accepted))
	if silence < silenceTimeout {
		return c.last, true, 0
	}
	return c.last, false, min(silence, time.Since(c.began))
}
