package cluster

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb/vfs"
)

// strikes are the simulation's faults. Each gets the running nodes in a random order, and leaves as many running.
var strikes = []func(s *simulation, names []string){
	func(s *simulation, names []string) { s.network.isolate(s.minority(names), names); s.pause() },
	(*simulation).cutOneWay,
	func(s *simulation, names []string) { s.cutPower(s.minority(names), 2*time.Second) },
	(*simulation).cutAllPower,
	(*simulation).cutPowerInAnElection,
	(*simulation).handOver,
	(*simulation).restart,
	(*simulation).replace,
	(*simulation).wipe,
	(*simulation).damage,
	(*simulation).fillDisks,
}

// messageTypes are those that nodes send as frames of their own.
var messageTypes = []raftpb.MessageType{
	raftpb.MsgApp, raftpb.MsgAppResp, raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp, raftpb.MsgPreVote, raftpb.MsgPreVoteResp,
	raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgTimeoutNow, raftpb.MsgReadIndex, raftpb.MsgReadIndexResp,
}

// strike runs a fault, often while the network is lossy, one type of message is lost or some disks are slow.
func (s *simulation) strike(fault func(*simulation, []string)) {
	s.network.change(func() { s.network.faultRate = []float64{0, 0.05, 0.3}[s.random.IntN(3)] })
	if s.random.IntN(3) == 0 {
		kind := messageTypes[s.random.IntN(len(messageTypes))]
		s.lose(func(_ *process, m *raftpb.Message) bool { return m.GetType() == kind })
	}
	for _, name := range s.names() {
		if s.random.IntN(4) == 0 {
			s.process(name).slowSyncs(s.upTo(time.Second << s.random.IntN(2) >> s.random.IntN(6)))
		}
	}
	// A fault that waits for a change of the members needs the cluster to work in the end.
	defer time.AfterFunc(5*time.Second, s.relent).Stop()
	fault(s, s.victims())
	s.pause()
	s.relent()
	s.network.heal()
	if s.random.IntN(2) == 0 {
		s.pause()
	}
}

// lose makes the network lose the messages that match, or none for nil.
func (s *simulation) lose(match func(from *process, m *raftpb.Message) bool) {
	s.network.change(func() { s.lost = match })
}

// relent ends the slow syncs, and the loss of chosen messages.
func (s *simulation) relent() {
	s.lose(nil)
	for _, name := range s.names() {
		if p := s.process(name); p != nil {
			p.slowSyncs(0)
		}
	}
}

func (s *simulation) upTo(most time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(most)))
}

func (s *simulation) minority(names []string) []string { return names[:1+s.random.IntN(len(names)/2)] }

func (s *simulation) pause() { time.Sleep(time.Duration(100+s.random.IntN(2000)) * time.Millisecond) }

// victims returns the nodes in a random order, often with the leader first.
func (s *simulation) victims() []string {
	names := s.names()
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	if i := slices.IndexFunc(names, func(name string) bool { return s.process(name).node.Leadership().Leading }); s.random.IntN(2) == 0 && i >= 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

func (s *simulation) newSkew() time.Duration {
	return time.Duration(s.random.Int64N(int64(2*maxSkew))) - maxSkew
}

// cutPower strikes some machines at once, in the middle of the first one's work with its disk or at the latest time, and restarts them.
func (s *simulation) cutPower(names []string, latest time.Duration) {
	var machines []machine
	var processes []*process
	for _, name := range names {
		processes = append(processes, s.process(name))
	}
	if s.syncLag > 0 && len(names) == len(s.names()) {
		synctest.Wait()
		for _, p := range processes {
			machines = append(machines, p.machine)
			machines[len(machines)-1].disk = p.disk.AfterPowerCut(0)
		}
		time.Sleep(s.syncLag)
	}
	seed, struck := s.random.Uint64(), make(chan struct{})
	strike := sync.OnceFunc(func() {
		for _, p := range processes {
			p.dead.Store(true)
		}
		for _, p := range processes[len(machines):] {
			machines = append(machines, p.losePower(seed))
		}
		close(struck)
	})
	var calls atomic.Int64
	calls.Store(1 + s.random.Int64N(60))
	processes[0].disk.Intercept(func(vfs.Call) error {
		if calls.Add(-1) == 0 {
			strike()
		}
		return nil
	})
	defer time.AfterFunc(latest, strike).Stop()
	<-struck
	for i, p := range processes {
		assert.NoError(s.t, s.end(p.name))
		var vouched promise
		s.network.change(func() { vouched = s.audit.promises[p.node.Self().ID] })
		vouched.assertKept(s.t, p.name, machines[i].disk)
	}
	if s.random.IntN(2) == 0 {
		s.pause()
	}
	for _, m := range machines {
		m.skew = s.newSkew()
		s.start(m)
	}
}

func (s *simulation) cutAllPower(names []string) { s.cutPower(names, 2*time.Second) }

// cutOneWay lets a node hear without being heard, or the reverse.
func (s *simulation) cutOneWay(names []string) {
	victim := s.process(names[0])
	switch id := victim.node.Self().ID; s.random.IntN(4) {
	case 0:
		s.network.change(func() { s.network.cut[[2]string{names[0], names[1]}] = true })
	case 1:
		s.network.change(func() { s.network.unlisted = victim.name })
	case 2:
		s.lose(func(from *process, _ *raftpb.Message) bool { return from == victim })
	case 3:
		s.lose(func(_ *process, m *raftpb.Message) bool { return m.GetTo() == id })
	}
	s.pause()
}

// cutPowerInAnElection strikes a candidate or a voter whose disk is slow, soon after it has entered a new term.
func (s *simulation) cutPowerInAnElection([]string) {
	s.relent()
	leader, followers := s.roles()
	candidate, victim := s.process(followers[0]), s.process(followers[s.random.IntN(3)/2])
	term := victim.node.Term()
	// The leader hands over only to a node that has all of its log, so the disk gets slow after that.
	timedOut := false
	s.lose(func(from *process, m *raftpb.Message) bool {
		if m.GetType() == raftpb.MsgTimeoutNow && !timedOut {
			timedOut = true
			victim.slowSyncs(2 * time.Second)
		}
		return from == candidate && m.GetType() == raftpb.MsgApp
	})
	old := s.process(leader)
	s.network.relays.Go(func() { _ = old.node.Lead(candidate.name) }) // it may fail on a bad network
	for deadline := time.Now().Add(2 * time.Second); victim.node.Term() == term && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	s.cutPower([]string{victim.name}, s.upTo(time.Second))
}

func (s *simulation) handOver(names []string) {
	_ = s.process(names[0]).node.Lead(names[1]) // it may fail on a bad network
}

func (s *simulation) restart(names []string) {
	m := s.process(names[0]).machine
	assert.NoError(s.t, s.end(names[0]))
	s.pause()
	s.start(m)
}

// replace lets a new node join, and then removes an old one.
func (s *simulation) replace(names []string) {
	s.joined++
	s.start(machine{name: fmt.Sprint("new", s.joined), disk: vfs.NewMem(), join: names[1] + ":7000", skew: s.newSkew()})
	time.Sleep(time.Duration(s.random.IntN(3)) * time.Millisecond)
	s.cutPower([]string{fmt.Sprint("new", s.joined)}, 2*time.Second)
	s.roles()
	s.remove(names[0], names[1])
	assert.ErrorContains(s.t, s.awaitEnd(names[0]), "removed")
}

func (s *simulation) remove(name, through string) {
	s.eventually("a removal", func() bool {
		err := s.process(through).node.Remove(name)
		return err == nil || strings.Contains(err.Error(), "has no member")
	})
}

// wipe starts a node as before but on an empty disk, which must not make it a member, and then replaces it.
func (s *simulation) wipe(names []string) {
	m := s.kill(names[0])
	m.disk = vfs.NewMem()
	if p, err := s.tryStart(m); err == nil {
		s.pause()
		assert.Empty(s.t, p.node.Members(), "the members that a wiped node knows")
		_ = s.end(m.name) // it has been refused, or waits for a node that has gone
	}
	s.remove(m.name, names[1])
	m.disk, m.initial, m.join = vfs.NewMem(), "", names[1]+":7000"
	s.start(m)
	s.roles()
}

// fillDisks has another program take the free space of some or all disks for a while.
func (s *simulation) fillDisks(names []string) {
	for _, name := range names[:1+s.random.IntN(len(names))] {
		space := s.process(name).space
		space.TakeTheRest()
		defer space.Grow(1 << 40)
	}
	s.pause()
	s.handOver(names)
	s.pause()
}

// damage strikes a node's tables, and sometimes its power while it mends them.
func (s *simulation) damage(names []string) {
	s.damaged.Store(true)
	s.process(names[0]).findDamage(s.t)
	if s.random.IntN(2) == 0 {
		time.Sleep(s.upTo(500 * time.Millisecond))
		s.cutPower(names[:1], time.Second)
	}
	node := s.process(names[0]).node
	s.eventually("the mending", func() bool {
		time.Sleep(200 * time.Millisecond)
		if node.Self().Damaged {
			return false
		}
		err := node.Store().Verify(s.t.Context()) // a restart forgets the damage
		node.Suspect(err)
		return err == nil
	})
}
