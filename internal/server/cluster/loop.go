package cluster

import (
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// A loop is the Raft state machine, and all else that only its goroutine uses. It never waits for a write or for the network, but it does read the log.
type loop struct {
	*Node
	raft    *raft.RawNode
	next    state // what the loop will publish
	appends *worker[logJob]
	applies *worker[*raftpb.Message]

	proposals  []proposal // those that Raft has taken and the store has not applied, in order
	round      *readRound // the one that waits for its index, or nil
	restored   uint64     // the index of the last checkpoint that Raft has accepted
	offered    *checkpoint
	lastCommit uint64 // as of the last call of maintain
}

// storage is the log with what raft.Storage needs besides. Only the loop calls these two methods.
type storage struct {
	*raftLog
	loop *loop
}

func (s storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	conf := new(raftpb.ConfState)
	if s.loop.next.applied.Index > 0 {
		conf = s.loop.next.members.confState()
	}
	return &raftpb.HardState{Term: new(s.state.Term), Vote: new(s.state.Vote), Commit: new(s.state.Commit)}, conf, nil
}

// Snapshot returns a snapshot without data. When Raft sends it, sendCheckpoint sends a checkpoint instead, which may be newer.
func (s storage) Snapshot() (*raftpb.Snapshot, error) {
	return snapshotOf(s.loop.next.applied, s.loop.next.members), nil
}

func (n *Node) runLoop() (err error) {
	l := &loop{Node: n, next: *n.state.Load()}
	defer l.resign()
	// Raft panics if it cannot read the log, or finds that the log has lost entries.
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			panic(cause)
		default:
			err = fmt.Errorf("this node's Raft log is unreadable, damaged or out of date: %v; if a restart does not help and the other nodes have a leader, replace this node", cause)
		}
	}()
	inflightBytes, appliedBytes := uint64(maxInflightBytes), uint64(16<<20)
	if limit := uint64(n.config.LogMemoryLimit); limit > 0 { // the log's store has no cache, so it leaves room for these
		inflightBytes, appliedBytes = min(inflightBytes, limit/16), min(appliedBytes, limit/16)
	}
	l.raft, err = raft.NewRawNode(&raft.Config{
		ID: n.self.ID, Storage: storage{n.log, l}, Applied: l.next.applied.Index,
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 1 << 20, MaxInflightMsgs: laneLength / 2, MaxInflightBytes: inflightBytes, MaxCommittedSizePerReady: appliedBytes,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		Logger: &raft.DefaultLogger{Logger: slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug)},
	})
	if err != nil {
		return err
	}
	l.raftApplied.Store(l.next.applied.Index)
	l.appends, l.applies = startWorker(n, n.writeLog), startWorker(n, n.applyEntries)
	l.appends.put(logJob{})
	l.setMembers(l.next.members)
	if len(l.next.members.Members) == 1 {
		_ = l.raft.Campaign() // if it may not yet, it does so after the usual timeout
	}
	l.run()
	return nil
}

func (l *loop) run() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for ticks := 0; ; {
		l.advance()
		select {
		case <-l.events.ready:
			for _, event := range l.events.take() {
				event(l)
			}
		case <-ticker.C:
			l.raft.Tick()
			if ticks++; ticks%4 == 0 {
				l.maintain()
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// noteLeader publishes the state if it has changed.
func (l *loop) noteLeader() {
	status, s := l.raft.BasicStatus(), &l.next
	if status.Lead != s.leader {
		s.leaderlessSince = time.Now()
		l.logLeader(status.Lead, status.GetTerm())
	}
	leading := status.RaftState == raft.StateLeader && s.applied.Term == status.GetTerm() && status.LeadTransferee == raft.None
	if leading != s.Leading {
		s.Leadership = Leadership{leading, s.Generation + 1}
	}
	s.term, s.leader = status.GetTerm(), status.Lead
	s.changed = l.state.Load().changed
	if *s != *l.state.Load() {
		l.publish(*s)
	}
}

func (l *loop) logLeader(id, term uint64) {
	if id == raft.None {
		l.config.Logger.Warn("no leader", "term", term)
	} else if m, ok := l.next.members.withID(id); ok {
		l.config.Logger.Info("leader", "node", m.Name, "term", term)
	}
}

// applied follows the application of the entries in m.
func (l *loop) applied(m *raftpb.Message, at position) {
	for _, e := range m.GetEntries() {
		_, _, id := splitEntryData(e.GetData())
		if e.GetType() == raftpb.EntryConfChange && e.GetIndex() > l.restored {
			members, change, _ := l.next.members.after(e) // the replica has decoded it too
			l.raft.ApplyConfChange(change)
			l.setMembers(members)
			id = change.GetId()
		}
		l.noteLeader() // whoever waits for a change of the membership must find it published
		l.settle(e.GetTerm(), id)
	}
	for _, response := range m.GetResponses() {
		l.step(response)
	}
	l.raftApplied.Store(l.raft.BasicStatus().Applied)
	l.reach(at)
}

// reach notes that the store has got this far.
func (l *loop) reach(at position) {
	if at.Index > l.next.applied.Index {
		l.next.applied = at
	}
}

func (l *loop) setMembers(members *membership) {
	if l.next.members != members {
		l.config.Logger.Info("members", "nodes", members.String())
	}
	l.next.members = members
	if slices.Contains(members.Removed, l.self.ID) {
		// That member then refuses this node's links, which stops it. See learnCommits.
		l.config.Logger.Info("this node has been removed, and stops once a member knows that too")
	}
	for _, m := range members.Members {
		l.connect(m)
	}
	l.peers.drop(members.Removed)
}

// maintain does what is due a few times a second.
func (l *loop) maintain() {
	l.checkDisk()
	l.learnCommits()
	l.expireProposals()
	l.promoteLearners()
	l.appends.put(logJob{})
}

// checkDisk makes the node ignore the others while its disk is stalled, as if it were cut off.
// Its heartbeats need no disk, so otherwise it could keep the lead, or count towards a majority, without ever writing.
func (l *loop) checkDisk() {
	// A follower that waits to be mended still keeps its log, and so is of use to a majority.
	awaitsMending := l.isDamaged() && l.next.leader != l.self.ID
	stalled := l.appends.isStalled() || l.applies.isStalled() && !awaitsMending || l.room.starved.Load() > 0
	if wasStalled := l.stalled.Swap(stalled); stalled && !wasStalled {
		l.config.Logger.Warn("the disk is stalled, so this node ignores the others until it responds")
	}
}

// resign publishes that the node, which has stopped, knows of no leader.
func (l *loop) resign() {
	l.next.Leadership, l.next.leader = Leadership{false, l.next.Generation + 1}, raft.None
	l.publish(l.next)
}
