package command

import (
	"fmt"
	"time"

	"github.com/siftdb/siftdb/internal/server/cluster"
)

// monitorInterval is how often a Sentinel looks at the members.
const monitorInterval = 50 * time.Millisecond

// A Sentinel makes a member answer as Valkey's Sentinel does, so that clients find the leader and the replicas by themselves.
type Sentinel struct {
	executor *Executor
	node     *cluster.Node

	// Only Monitor uses these.
	leader  cluster.Status            // the last that was known
	members map[uint64]cluster.Status // by ID, as last seen
}

// An instanceKind is one of the two parts in which clients see a member that does not lead.
type instanceKind string

const (
	asReplica  instanceKind = "slave"
	asSentinel instanceKind = "sentinel"
)

func (k instanceKind) nameOf(m cluster.Status) string {
	if k == asSentinel {
		return runID(m)
	}
	return m.ClientAddress
}

// isDown reports whether clients should avoid m. A learner is too far behind to serve reads.
func isDown(m cluster.Status) bool { return !m.Reachable || m.Learner || m.Damaged }

// Monitor tells clients of changes in the cluster until the node stops. Subscribers get Sentinel's
// messages. Other clients learn that the node no longer leads by losing their connection.
func (s *Sentinel) Monitor() {
	tick := time.NewTicker(monitorInterval)
	defer tick.Stop()
	leaders := make(chan cluster.Status)
	go s.sendLeaders(leaders)
	for {
		select {
		case leader, running := <-leaders:
			if !running {
				return
			}
			s.switchMaster(leader)
		case <-tick.C:
			s.checkMembers()
		}
		if !s.executor.isMaster() {
			s.executor.dismissWriters()
		}
	}
}

// sendLeaders sends each new leader, and closes the channel when the node stops.
func (s *Sentinel) sendLeaders(to chan<- cluster.Status) {
	defer close(to)
	leader, running := s.node.AwaitNewLeader(0)
	for running {
		to <- leader
		leader, running = s.node.AwaitNewLeader(leader.ID)
	}
}

func (s *Sentinel) switchMaster(leader cluster.Status) {
	old := s.leader
	s.leader = leader
	if old.ID != 0 {
		s.executor.publish("+switch-master", fmt.Sprint(masterName, " ", endpoint(old), " ", endpoint(leader)))
		s.announce("+slave", old)
	}
}

// checkMembers announces how the members differ from those of the last call.
func (s *Sentinel) checkMembers() {
	members := map[uint64]cluster.Status{}
	for _, m := range s.executor.otherMembers(func(cluster.Status) bool { return false }) {
		members[m.ID] = m
		old, known := s.members[m.ID]
		switch wasDown := known && isDown(old); {
		case isDown(m) && !wasDown:
			s.announce("+sdown", m)
		case !isDown(m) && wasDown:
			s.announce("-sdown", m)
		case !known && m.Role != cluster.Leader:
			s.announce("+slave", m)
		}
	}
	for id, old := range s.members {
		if _, stays := members[id]; !stays && !isDown(old) { // it has been removed
			s.announce("+sdown", old)
		}
	}
	s.members = members
}

// announce publishes an event that concerns m, in the form in which Sentinel names an instance.
func (s *Sentinel) announce(channel string, m cluster.Status) {
	switch s.leader.ID {
	case 0: // each message must name a leader
	case m.ID:
		s.executor.publish(channel, fmt.Sprintf("master %s %s", masterName, endpoint(m)))
	default:
		s.executor.publish(channel, fmt.Sprintf("%s %s %s @ %s %s", asReplica, asReplica.nameOf(m), endpoint(m), masterName, endpoint(s.leader)))
	}
}

// endpoint returns m's host and port, with a space between them.
func endpoint(m cluster.Status) string {
	host, port := hostAndPort(m)
	return host + " " + port
}
