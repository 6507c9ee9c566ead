package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// changeTimeout is how long Remove and Lead keep trying.
const changeTimeout = 8 * time.Second

var errNotLeading = errors.New("it is not the leader")

// Remove takes a member out of the cluster. If that is the leader, it hands over first.
func (n *Node) Remove(name string) error { return n.change(hello{Purpose: toRemove, Name: name}) }

// Lead makes a member the leader.
func (n *Node) Lead(name string) error { return n.change(hello{Purpose: toLead, Name: name}) }

// change sends a request to the leader, even if that is this node.
func (n *Node) change(h hello) error {
	ctx, cancel := context.WithTimeout(n.ctx, changeTimeout)
	defer cancel()
	for {
		leader, err := n.ConfirmedLeader()
		if err != nil {
			return err
		}
		_, err = n.ask(ctx, leader.Address, h)
		if h.Purpose == toRemove && h.Name == n.self.Name && errors.Is(context.Cause(n.ctx), errRemoved) {
			return nil
		}
		if err == nil || isRefusal(err) || !sleep(ctx, redialInterval) {
			return err
		}
	}
}

// StepDown hands the lead to another member, if this node has it and one is reachable. It returns when that has ended.
// It also serves a leader that takes no writes yet, since one with damage may never get that far.
func (n *Node) StepDown() {
	if successor, ok := n.successor(); ok && n.state.Load().leader == n.self.ID {
		_ = n.handOver(successor.Member) // otherwise the others elect a leader
	}
}

// successor returns the other reachable voter that has applied the most. It returns a damaged one only if all are.
func (n *Node) successor() (best Status, found bool) {
	for _, m := range n.Members() {
		isBetter := !found || best.Damaged && !m.Damaged || best.Damaged == m.Damaged && m.Applied > best.Applied
		if m.Reachable && !m.Self && !m.Learner && isBetter {
			best, found = m, true
		}
	}
	return best, found
}

func (n *Node) handOver(to Member) error {
	n.events.put(func(l *loop) {
		if s := l.raft.BasicStatus(); s.RaftState == raft.StateLeader && s.LeadTransferee == raft.None {
			l.raft.TransferLeader(to.ID)
		}
	})
	if n.await(time.Now().Add(2*electionTicks*tickInterval), func(s *state) bool { return s.leader == to.ID }) == nil {
		return errors.New(to.Name + " has not taken the lead; it may be too far behind")
	}
	return nil
}

// changeAsLeader serves a request to join, to remove a member or to hand over.
func (n *Node) changeAsLeader(h *hello) (answer, error) {
	if !n.Leadership().Leading {
		leader, _ := n.Leader()
		return answer{Leader: leader.Address}, errNotLeading
	}
	member, found := n.state.Load().members.named(h.Name)
	var err error
	switch {
	case h.Purpose == toJoin:
		err = n.proposeChange(func(l *loop) (raftpb.ConfChangeType, Member, error) {
			return raftpb.ConfChangeAddLearnerNode, h.From, l.next.members.checkNewcomer(h.From)
		})
	case !found:
		err = refusef("the cluster has no member %.80q", h.Name)
	case h.Purpose == toLead && member.Learner:
		err = refusef("%s is still a learner", member.Name)
	case h.Purpose == toLead && !n.statusOf(member, n.state.Load()).Reachable:
		err = refusef("the leader cannot reach %s", member.Name)
	case h.Purpose == toLead && n.statusOf(member, n.state.Load()).Damaged:
		err = refusef("%s has a damaged store", member.Name)
	case h.Purpose == toLead:
		err = n.handOver(member)
	case member.ID == n.self.ID:
		if err = n.checkRemoval(member); err == nil {
			n.StepDown()
			err = errNotLeading
		}
	default:
		err = n.proposeChange(func(*loop) (raftpb.ConfChangeType, Member, error) {
			return raftpb.ConfChangeRemoveNode, member, n.checkRemoval(member)
		})
	}
	if errors.Is(err, errAlreadyDone) {
		err = nil
	}
	return answer{Members: n.state.Load().members}, err
}

var errAlreadyDone = errors.New("the change has been made before")

func (m *membership) checkNewcomer(newcomer Member) error {
	for _, member := range m.Members {
		switch {
		case member.ID == newcomer.ID && member.Name == newcomer.Name && member.Address == newcomer.Address:
			return errAlreadyDone
		case member.ID == newcomer.ID:
			return refusef("this folder has already joined, as %s at %s", member.Name, member.Address)
		case member.Name == newcomer.Name:
			return nameTaken(member.Name)
		}
	}
	if member, taken := m.find(func(member Member) bool { return member.Address == newcomer.Address }); taken {
		return refusef("%s is the address of the member %s; remove that one first", member.Address, member.Name)
	}
	return nil
}

// checkRemoval refuses to leave the cluster without a majority of voters that the leader can reach.
func (n *Node) checkRemoval(member Member) error {
	voters, reachable, found := 0, 0, false
	for _, m := range n.Members() {
		if found = found || m.ID == member.ID; m.ID != member.ID && !m.Learner {
			if voters++; m.Reachable {
				reachable++
			}
		}
	}
	if !found {
		return errAlreadyDone
	} else if 2*reachable <= voters {
		return refusef("without %s, %d of %d voters would be reachable, which is no majority", member.Name, reachable, voters)
	}
	return nil
}

// A plan returns a change of the membership, or why there is none.
type plan func(*loop) (raftpb.ConfChangeType, Member, error)

// proposeChange proposes a change, and waits until it has been applied.
func (n *Node) proposeChange(p plan) error {
	done := make(chan error, 1)
	n.events.put(func(l *loop) { l.proposeChange(p, done) })
	select {
	case err := <-done:
		return err
	case <-n.ctx.Done():
		return context.Cause(n.ctx)
	}
}

// proposeChange proposes a change unless another is under way. So the plan sees the membership that it changes.
func (l *loop) proposeChange(p plan, done chan<- error) {
	if l.noteLeader(); !l.next.Leading || slices.ContainsFunc(l.proposals, func(p proposal) bool { return p.isChange }) {
		done <- errors.New("the leader is busy with another change")
		return
	}
	kind, member, err := p(l)
	id := l.lastProposal.Add(1)
	if err == nil {
		err = l.raft.ProposeConfChange(&raftpb.ConfChange{Id: &id, Type: &kind, NodeId: &member.ID, Context: encode(&member)})
	}
	if err != nil {
		done <- err
		return
	}
	l.proposals = append(l.proposals, proposal{term: l.next.term, id: id, isChange: true, done: done})
}

// promoteLearners makes a voter of a learner that has all that was committed when it last looked.
func (l *loop) promoteLearners() {
	status := l.raft.Status()
	for _, m := range l.Members() {
		progress := status.Progress[m.ID]
		if l.next.Leading && m.Learner && m.Reachable && progress.State == tracker.StateReplicate && progress.Match >= l.lastCommit {
			l.proposeChange(func(*loop) (raftpb.ConfChangeType, Member, error) {
				return raftpb.ConfChangeAddNode, m.Member, nil
			}, make(chan error, 1))
		}
	}
	l.lastCommit = status.GetCommit()
}
