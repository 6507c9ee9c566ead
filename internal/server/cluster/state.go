package cluster

import (
	"errors"
	"fmt"
	"time"
)

// Leadership says whether a node takes writes. It differs from every earlier value whenever that has changed.
type Leadership struct {
	// Leading means that the node leads, has applied the entries of all earlier leaders, and is not handing over.
	Leading    bool
	Generation uint64
}

// A state is what the loop has last published. It never changes.
type state struct {
	Leadership
	term            uint64
	leader          uint64 // its ID, or raft.None
	leaderlessSince time.Time
	applied         position
	members         *membership
	changed         chan struct{} // closed when there is a newer state
}

func (n *Node) publish(s state) {
	s.changed = make(chan struct{})
	if old := n.state.Swap(&s); old != nil {
		close(old.changed)
	}
}

// await returns the first state that meets a condition, or nil if there is none by the deadline.
func (n *Node) await(deadline time.Time, condition func(*state) bool) *state {
	var timeout <-chan time.Time
	for {
		s := n.state.Load()
		if condition(s) {
			return s
		}
		if timeout == nil {
			timeout = time.After(time.Until(deadline))
		}
		select {
		case <-s.changed:
		case <-timeout:
			return nil
		case <-n.ctx.Done():
			return nil
		}
	}
}

// Leadership returns whether the node takes writes now.
func (n *Node) Leadership() Leadership { return n.state.Load().Leadership }

// An Error means that the cluster could not serve a request. Its text is a reply to a client.
type Error string

func (e Error) Error() string { return string(e) }

// The request has had no effect, unless the error is ErrUnknownOutcome.
const (
	ErrNoMajority     Error = "CLUSTERDOWN this node cannot reach a leader that has a majority"
	ErrBehind         Error = "CLUSTERDOWN this node has not caught up with the leader yet"
	ErrUnknownOutcome Error = "CLUSTERDOWN the outcome is unknown: this node lost its majority, and the write may or may not take effect"
)

// notLeading returns the error for a write that this node has certainly not made.
func (n *Node) notLeading() error {
	if leader, known := n.Leader(); known {
		return Error(fmt.Sprintf("READONLY You can't write against a read only replica. The leader is %s at %s.", leader.Name, leader.ClientAddress))
	}
	return ErrNoMajority
}

// A refusal is another node's answer that asking again will not change.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}
