package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// These are from link.go in package cluster.
const (
	headerBytes  = 13
	helloFrame   = 1
	messageFrame = 4
)

func frame(kind byte, payload []byte) []byte {
	table := crc32.MakeTable(crc32.Castagnoli)
	header := binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload)))
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(payload, table))
	return append(binary.BigEndian.AppendUint32(header, crc32.Checksum(header, table)), payload...)
}

// A network carries frames between nodes. It loses, delays and repeats Raft's messages, which is worse than TCP can be.
type network struct {
	mu        sync.Mutex
	random    *rand.Rand
	listeners map[string]*listener
	cut       map[[2]string]bool // from one node's name to another's
	faultRate float64
	// unlisted names a node that can dial the others but cannot be dialled.
	unlisted string
	// drops, unless nil, sees each Raft message that a live node sends, and reports whether it is lost. The caller holds mu.
	drops func(from *process, m *raftpb.Message) bool
	// answerReads makes the network answer each ReadIndex request itself, at once and with index 0.
	answerReads bool
	relays      sync.WaitGroup
}

func (n *network) change(fn func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fn()
}

func (n *network) setDrops(drops func(from *process, m *raftpb.Message) bool) {
	n.change(func() { n.drops = drops })
}

// isolate cuts the links between some nodes and the others.
func (n *network) isolate(some []string, all []string) {
	n.change(func() {
		for _, a := range some {
			for _, b := range all {
				if !slices.Contains(some, b) {
					n.cut[[2]string{a, b}], n.cut[[2]string{b, a}] = true, true
				}
			}
		}
	})
}

func (n *network) heal() {
	n.change(func() {
		clear(n.cut)
		n.faultRate, n.unlisted = 0, ""
	})
}

// A listener accepts connections that are made with net.Pipe.
type listener struct {
	owner   *process
	address string
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newListener(owner *process, address string) *listener {
	return &listener{owner: owner, address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *listener) Network() string { return "pipe" }
func (l *listener) String() string  { return l.address }
func (l *listener) Addr() net.Addr  { return l }
func (l *listener) Close() error    { l.once.Do(func() { close(l.closed) }); return nil }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

var errRefused = errors.New("connection refused")

func (l *listener) connect() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, errRefused
	}
}

// Listen and Dial make a process a cluster.Network.
func (p *process) Listen(address string) (net.Listener, error) {
	l := newListener(p, address)
	p.network.change(func() { p.network.listeners[address] = l })
	return l, nil
}

func (p *process) Dial(_ context.Context, address string) (net.Conn, error) {
	var l *listener
	if p.network.change(func() { l = p.network.listeners[address] }); l == nil {
		return nil, errRefused
	}
	far, err := l.connect()
	if err != nil {
		return nil, err
	}
	near, relayed := net.Pipe()
	out := &wire{from: p, to: l.owner, dialled: l.owner, ready: make(chan struct{}, 1)}
	back := &wire{from: l.owner, to: p, dialled: l.owner, ready: make(chan struct{}, 1)}
	p.network.relays.Go(func() { out.fill(relayed) })
	p.network.relays.Go(func() { out.drain(far) })
	p.network.relays.Go(func() { back.fill(far) })
	p.network.relays.Go(func() { back.drain(relayed) })
	return near, nil
}

// A wire is one direction of a connection. Its sender never waits.
type wire struct {
	from, to *process
	dialled  *process // one of those two
	ready    chan struct{}
	frames   [][]byte // guarded by the network's mu; nil ends the wire
}

// deliver queues a frame. The caller holds the network's mu.
func (w *wire) deliver(frame []byte) {
	w.frames = append(w.frames, frame)
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *wire) drain(to net.Conn) {
	defer to.Close()
	for range w.ready {
		var frames [][]byte
		w.from.network.change(func() { frames, w.frames = w.frames, nil })
		for _, f := range frames {
			if f == nil {
				return
			}
			_, _ = to.Write(f) // the other direction notices a closed connection
		}
	}
}

func (w *wire) fill(from net.Conn) {
	n := w.from.network
	defer n.change(func() { w.deliver(nil) })
	forMessages, silent := false, false
	for {
		f := make([]byte, headerBytes)
		if _, err := io.ReadFull(from, f); err != nil {
			return
		}
		f = append(f, make([]byte, binary.BigEndian.Uint32(f[1:]))...)
		if _, err := io.ReadFull(from, f[headerBytes:]); err != nil {
			return
		}
		forMessages = forMessages || f[0] == helloFrame && bytes.Contains(f, []byte(`"messages"`))
		n.change(func() {
			// Once a frame is lost to a partition, the connection stays silent.
			silent = silent || w.from.dead.Load() || n.cut[[2]string{w.from.name, w.to.name}] || n.unlisted == w.dialled.name
			if forMessages {
				w.from.outgoing[w.to] = w
			}
			if forMessages && f[0] == messageFrame && !w.from.dead.Load() {
				w.carryMessage(f, silent)
			} else if !silent {
				w.deliver(f)
			}
		})
	}
}

// carryMessage delivers the frame of a Raft message, unless a fault strikes it. The caller holds the network's mu.
func (w *wire) carryMessage(f []byte, silent bool) {
	n, m := w.from.network, new(raftpb.Message)
	if err := proto.Unmarshal(f[headerBytes:], m); err != nil {
		panic(err)
	}
	switch {
	case n.drops != nil && n.drops(w.from, m), n.answerReads && w.answerRead(m), silent:
	case n.random.Float64() < n.faultRate:
		for range n.random.IntN(3) {
			time.AfterFunc(time.Duration(n.random.IntN(1<<n.random.IntN(11)))*time.Millisecond, func() { n.change(func() { w.deliver(f) }) })
		}
	default:
		w.deliver(f)
	}
}

// answerRead forges the leader's answer to a ReadIndex request, so that the follower in effect skips it.
func (w *wire) answerRead(m *raftpb.Message) bool {
	back := w.to.outgoing[w.from]
	if m.GetType() != raftpb.MsgReadIndex || back == nil {
		return false
	}
	answer, _ := proto.Marshal(&raftpb.Message{Type: raftpb.MsgReadIndexResp.Enum(), From: m.To, To: m.From, Entries: m.Entries})
	back.deliver(frame(messageFrame, answer))
	return true
}
