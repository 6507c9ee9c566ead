package cluster

import "time"

// A Role is a member's part in the cluster.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner" // it is catching up, and does not vote yet
)

// A Status is what one node knows of a member.
type Status struct {
	Member
	ClientAddress string // empty if the member has not been heard
	Role          Role
	Self          bool
	Reachable     bool          // each of the two nodes has lately heard the other, on a link that it has dialled
	DownFor       time.Duration // how long an unreachable member has been silent, but no longer than this node has known of it
	Damaged       bool          // its store waits to be mended
	Full          bool          // it cannot keep its spare room on the disk; see room.go
	Applied       uint64        // the index of the last entry that it has applied, as it last said
	Lag           uint64        // how many entries that is behind the member who is furthest
}

func (n *Node) statusOf(m Member, s *state) Status {
	status := Status{Member: m, Role: Follower}
	if m.ID == s.leader {
		status.Role = Leader
	} else if m.Learner {
		status.Role = Learner
	}
	if m.ID == n.self.ID {
		status.ClientAddress, status.Self, status.Reachable, status.Applied = n.config.ClientAddress, true, true, s.applied.Index
		status.Damaged, status.Full = n.isDamaged(), n.room.full.Load()
	} else if p := n.peers.get(m.ID); p != nil {
		var last report
		last, status.Reachable, status.DownFor = p.contact.latest()
		status.ClientAddress, status.Applied, status.Damaged, status.Full = last.ClientAddress, last.Applied, last.Damaged, last.Full
	}
	return status
}

// Members returns the status of each member, in the order of their names. It is empty until the node is one.
func (n *Node) Members() (list []Status) {
	s, furthest := n.state.Load(), uint64(0)
	for _, m := range s.members.Members {
		list = append(list, n.statusOf(m, s))
		furthest = max(furthest, list[len(list)-1].Applied)
	}
	for i := range list {
		list[i].Lag = furthest - list[i].Applied
	}
	return list
}

// Self returns this node's status, without its Lag.
func (n *Node) Self() Status {
	s := n.state.Load()
	if m, ok := s.members.withID(n.self.ID); ok {
		return n.statusOf(m, s)
	}
	return n.statusOf(n.self, s)
}

// Leader returns the node that this one takes for the leader. ReadIndex confirms that there is one.
func (n *Node) Leader() (_ Status, known bool) {
	s := n.state.Load()
	if s.leader == n.self.ID {
		return n.statusOf(n.self, s), true
	}
	p := n.peers.get(s.leader)
	if p == nil {
		return Status{}, false
	}
	status := n.statusOf(p.Member, s)
	return status, status.ClientAddress != ""
}

// AwaitNewLeader returns a leader other than the one with this ID, once there is one. It reports false when the node has stopped.
func (n *Node) AwaitNewLeader(old uint64) (Status, bool) {
	for n.ctx.Err() == nil {
		seen := n.state.Load().leader
		if leader, known := n.Leader(); known && leader.ID != old {
			return leader, true
		}
		n.await(time.Now().Add(reportInterval), func(s *state) bool { return s.leader != seen })
	}
	return Status{}, false
}

// Term returns the node's present term, which rises with each election.
func (n *Node) Term() uint64 { return n.state.Load().term }

// LogBytes returns about the size of the entries in the node's log.
func (n *Node) LogBytes() uint64 { return n.log.bytesAfter(0) }
