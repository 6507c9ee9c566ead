package cluster

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// advance does what Raft asks for, and publishes the node's state.
func (l *loop) advance() {
	l.noteLeader()
	for l.startRead(); l.raft.HasReady(); l.startRead() {
		ready := l.raft.Ready()
		for _, m := range holdVoteRequests(ready.Messages) {
			l.route(m)
		}
		for _, read := range ready.ReadStates {
			l.finishRead(read)
		}
	}
}

// holdVoteRequests moves each MsgVote among the responses of the write that stores the candidate's term and vote.
//
// Raft itself holds back votes and acknowledgements, but lets a request for votes go at once. The other voters could then elect
// a node that forgets its term in a power cut, and leads that term again with other entries. The other messages need no sync:
//
//   - MsgPreVote, MsgTimeoutNow and MsgReadIndex vouch for nothing.
//   - MsgApp, MsgHeartbeat, MsgSnap and MsgReadIndexResp come from a leader, whose term is synced. It may send entries while
//     it syncs them, since it counts its own copy only afterwards.
//   - MsgHeartbeatResp says that its sender has not voted in a later term, which no power cut can make false.
func holdVoteRequests(messages []*raftpb.Message) []*raftpb.Message {
	var held []*raftpb.Message
	kept := messages[:0]
	for _, m := range messages {
		switch m.GetType() {
		case raftpb.MsgVote:
			held = append(held, m)
			continue
		case raftpb.MsgStorageAppend: // it follows the requests, since it has the candidate's vote for itself
			m.Responses = append(m.Responses, held...)
		}
		kept = append(kept, m)
	}
	return kept
}

func (l *loop) route(m *raftpb.Message) {
	switch m.GetType() {
	case raftpb.MsgStorageAppend:
		job := logJob{message: m}
		if m.GetSnapshot() != nil {
			job.checkpoint, l.offered, l.restored = l.offered, nil, l.offered.at.Index
			l.setMembers(job.checkpoint.members)
			l.failProposals(func(*proposal) error { return ErrUnknownOutcome })
		}
		l.appends.put(job)
	case raftpb.MsgStorageApply:
		l.applies.put(m)
	case raftpb.MsgSnap:
		l.tasks.Go(func() { l.sendCheckpoint(m) })
	case raftpb.MsgReadIndexResp:
		l.addLeaderTime(m)
		fallthrough
	default:
		if !l.send(m) {
			l.raft.ReportUnreachable(m.GetTo())
		}
	}
}

// deliver has the loop call step.
func (n *Node) deliver(m *raftpb.Message) { n.events.put(func(l *loop) { l.step(m) }) }

// step gives Raft a message from another node, or from this one's disk.
func (l *loop) step(m *raftpb.Message) {
	if l.stalled.Load() && !raft.IsLocalMsg(m.GetType()) && m.GetFrom() != l.self.ID {
		return
	}
	if m.GetType() != raftpb.MsgReadIndex || l.mayAnswerReads() {
		_ = l.raft.Step(m) // it refuses only a response from a node that is no member, which needs nothing done
	}
}

// learnCommits lets a node without a leader commit the entries that another node has applied.
//
// The survivor of two voters needs that if the other has led during its own removal. Until it knows that the removal has
// committed, it waits for a vote that the other may refuse. So a removed node stays until a member has applied its removal.
func (l *loop) learnCommits() {
	for _, p := range l.peers.all() {
		status := l.raft.BasicStatus()
		last, _, _ := p.contact.latest()
		if status.Lead != raft.None || last.Applied <= status.GetCommit() || !l.log.holds(entryID{last.Applied, last.AppliedTerm}) {
			continue
		}
		// Raft takes a commit index only from a leader, in a message such as this.
		l.step(&raftpb.Message{
			Type: raftpb.MsgApp.Enum(), From: &p.ID, To: &l.self.ID, Term: new(status.GetTerm()),
			Index: &last.Applied, LogTerm: &last.AppliedTerm, Commit: &last.Applied,
		})
		_ = l.raft.ForgetLeader() // it cannot fail
	}
}
