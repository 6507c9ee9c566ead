package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	laneLength       = 512
	maxInflightBytes = 32 << 20
	redialInterval   = 100 * time.Millisecond
)

// A lane is the queue of one link to a peer. Raft sends again what is lost.
type lane struct {
	queue chan outgoing
	bytes atomic.Int64 // of the entries that are queued or being sent
}

func newLane() *lane { return &lane{queue: make(chan outgoing, laneLength)} }

// An outgoing is a message, a report or, if both are nil, a request for a time.
type outgoing struct {
	message    *raftpb.Message
	report     *report
	wantedTime int64
}

func (o outgoing) size() (bytes int64) {
	for _, e := range o.message.GetEntries() {
		bytes += int64(len(e.GetData()))
	}
	return bytes
}

// offer queues o, unless the lane is full. Raft's flow control stays below that, except while the leader probes a follower.
func (l *lane) offer(o outgoing) bool {
	if o.size() > 0 && l.bytes.Load() > maxInflightBytes {
		return false
	}
	select {
	case l.queue <- o:
		l.bytes.Add(o.size())
		return true
	default:
		return false
	}
}

// done follows the sending or dropping of what was taken from the queue.
func (l *lane) done(o outgoing) { l.bytes.Add(-o.size()) }

// A peer is another node, with the links that this one dials to it.
type peer struct {
	Member
	// Entries have a link of their own, so that a large one does not hold up heartbeats and votes.
	entries, control *lane
	contact          contact
	sending          sync.Mutex // held while a checkpoint is sent
	ctx              context.Context
	cancel           context.CancelFunc

	askedForRoom chan struct{} // holds a token while a question about its room is open
}

type peers struct {
	mu   sync.RWMutex
	byID map[uint64]*peer // guarded by mu
}

func (ps *peers) get(id uint64) *peer {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	return ps.byID[id]
}

func (ps *peers) all() []*peer {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	return slices.Collect(maps.Values(ps.byID))
}

func (ps *peers) anyFull() bool {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	for _, p := range ps.byID {
		if p.contact.isFull() {
			return true
		}
	}
	return false
}

func (ps *peers) drop(ids []uint64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for id, p := range ps.byID {
		if slices.Contains(ids, id) {
			p.cancel()
			delete(ps.byID, id)
		}
	}
}

// connect returns the peer for a member, and starts to dial it if it is new. For this node itself it returns nil.
func (n *Node) connect(m Member) *peer {
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	if p := n.peers.byID[m.ID]; p != nil || m.ID == n.self.ID {
		return p
	}
	p := &peer{Member: m, entries: newLane(), control: newLane(), askedForRoom: make(chan struct{}, 1)}
	p.contact.began = time.Now()
	p.ctx, p.cancel = context.WithCancel(n.ctx)
	if n.peers.byID == nil {
		n.peers.byID = map[uint64]*peer{}
	}
	n.peers.byID[m.ID] = p
	n.tasks.Go(func() { n.keepSending(p, p.entries) })
	n.tasks.Go(func() { n.keepSending(p, p.control) })
	return p
}

// send queues a message, and reports false if it has to drop it.
func (n *Node) send(m *raftpb.Message) bool {
	p := n.peers.get(m.GetTo())
	if p == nil {
		return false
	} else if m.GetType() == raftpb.MsgApp {
		return p.entries.offer(outgoing{message: m})
	}
	return p.control.offer(outgoing{message: m})
}

func (n *Node) keepSending(p *peer, from *lane) {
	for {
		l, _, err := n.dial(p.ctx, p.Address, hello{Purpose: forMessages, To: p.ID}, p.contact.hearOnDialled)
		if err == nil {
			err = n.sendQueued(l, from)
		}
		for len(from.queue) > 0 {
			from.done(<-from.queue)
		}
		n.events.put(func(l *loop) { l.raft.ReportUnreachable(p.ID) })
		if !sleep(p.ctx, redialInterval) {
			return
		}
		n.warn("cannot reach a member", p.Name, err)
	}
}

// sendQueued sends a lane's messages until the link fails.
func (n *Node) sendQueued(l *link, from *lane) (err error) {
	n.keepAlive(l)
	ended := make(chan error, 1)
	n.tasks.Go(func() {
		_, err := n.receiveAnswer(l)
		ended <- cmp.Or(err, errStopped)
		l.close()
	})
	var payload []byte
	for err == nil {
		select {
		case o := <-from.queue:
			if o.report != nil {
				err = l.send(reportFrame, encode(o.report), len(from.queue) > 0)
			} else if o.message == nil {
				err = l.send(timeFrame, binary.BigEndian.AppendUint64(nil, uint64(o.wantedTime)), len(from.queue) > 0)
			} else if payload, err = (proto.MarshalOptions{}).MarshalAppend(payload[:0], o.message); err == nil {
				err = l.send(messageFrame, payload, len(from.queue) > 0)
			}
			from.done(o)
			if cap(payload) > maxFrameBytes {
				payload = nil
			}
		case err = <-ended:
			return err
		}
	}
	l.close()
	return err
}

// decodeMessage returns a message that the node from has sent to this one.
func (n *Node) decodeMessage(payload []byte, from Member) (*raftpb.Message, error) {
	m := new(raftpb.Message)
	if proto.Unmarshal(payload, m) != nil || m.GetTo() != n.self.ID || !isWellFormed(m) ||
		m.GetFrom() != from.ID && m.GetType() != raftpb.MsgReadIndex { // a follower passes those on
		return nil, badFrame("a malformed Raft message")
	}
	return m, nil
}

// isWellFormed checks what Raft takes for granted in a message from another node.
func isWellFormed(m *raftpb.Message) bool {
	switch m.GetType() {
	case raftpb.MsgApp:
		for i, e := range m.GetEntries() {
			if e.GetIndex() != m.GetIndex()+1+uint64(i) {
				return false
			}
		}
		return true
	case raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp:
		return len(m.GetContext()) == 0 || len(m.GetContext()) == 8
	case raftpb.MsgReadIndex:
		return len(m.GetEntries()) == 1 && m.GetTerm() == 0
	case raftpb.MsgAppResp, raftpb.MsgReadIndexResp, raftpb.MsgSnap, raftpb.MsgTimeoutNow,
		raftpb.MsgPreVote, raftpb.MsgPreVoteResp, raftpb.MsgVote, raftpb.MsgVoteResp:
		return true
	}
	return false
}

func (n *Node) receiveMessages(l *link, from Member) error {
	p := n.connect(from)
	if p == nil {
		return refusal("the two nodes have copies of one folder")
	}
	l.onReport = p.contact.hearOnAccepted
	defer context.AfterFunc(p.ctx, l.close)()
	if err := l.send(answerFrame, encode(&answer{}), false); err != nil {
		return err
	}
	for {
		kind, payload, err := l.receive()
		if err != nil {
			return err
		}
		if kind == timeFrame && len(payload) == 8 {
			n.requestTime(int64(binary.BigEndian.Uint64(payload)))
			continue
		}
		m, err := n.decodeMessage(payload, from)
		if kind != messageFrame || err != nil || m.GetType() == raftpb.MsgSnap {
			return badFrame("a malformed or unexpected message")
		}
		n.deliver(m)
	}
}
