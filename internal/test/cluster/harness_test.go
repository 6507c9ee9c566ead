package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

const dir = "data"

// A machine outlives the processes that run on it.
type machine struct {
	name      string
	disk      *vfs.Mem
	diskBytes int64 // 0: more than any test needs
	skew      time.Duration
	initial   string
	join      string
	secret    int // the number of its encryption key
}

// A process is one run of a node.
type process struct {
	machine
	network   *network
	space     *smalldisk.Disk // its view of the disk
	node      *cluster.Node
	clients   *listener
	dead      atomic.Bool                   // it has lost power, so nothing that it still sends arrives
	syncDelay atomic.Int64                  // in nanoseconds
	syncGate  atomic.Pointer[chan struct{}] // unless nil, each sync waits until it is closed
	stop      context.CancelFunc
	log       sharedText
	ended     chan struct{}
	err       error              // once it has ended
	outgoing  map[*process]*wire // guarded by the network's mu
}

// A world is some machines and their network. It runs in a synctest bubble.
type world struct {
	t             *testing.T
	network       *network
	logBytes      uint64
	memtableBytes int64
	limits        server.Limits
	wrote         func(harness.Write) // unless nil, it sees each write of a process

	mu      sync.Mutex
	running map[string]*process // guarded by mu
}

func inWorld(t *testing.T, seed uint64, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, memtableBytes: 64 << 10, running: map[string]*process{}, network: &network{
			random: rand.New(rand.NewPCG(seed, 1)), listeners: map[string]*listener{}, cut: map[[2]string]bool{},
		}}
		defer w.network.relays.Wait()
		defer func() {
			for _, name := range w.names() {
				w.kill(name)
			}
		}()
		test(t, w)
	})
}

func (w *world) names() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.running))
}

func (w *world) process(name string) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.running[name]
}

func memberList(names ...string) string {
	var list []string
	for _, name := range names {
		list = append(list, name+"="+name+":7000")
	}
	return strings.Join(list, ",")
}

// bootstrap starts a cluster, and returns the names of its leader and its followers.
func (w *world) bootstrap(names ...string) (leader string, followers []string) {
	for _, name := range names {
		m := machine{name: name, disk: vfs.NewMem(), initial: memberList(names...)}
		if len(names) == 1 {
			require.NoError(w.t, m.found())
		}
		w.start(m)
	}
	return w.roles()
}

// found does what kvcli cluster init does.
func (m machine) found() error {
	return cluster.Init(cluster.Config{Name: m.name, Dir: dir, Options: siftdb.Options{FS: m.disk}, PeerListen: m.name + ":7000"})
}

func (w *world) start(m machine) *process {
	w.t.Helper()
	p, err := w.tryStart(m)
	require.NoError(w.t, err)
	return p
}

func (w *world) tryStart(m machine) (_ *process, err error) {
	p := &process{machine: m, network: w.network, ended: make(chan struct{}), outgoing: map[*process]*wire{}}
	p.space = smalldisk.New(m.disk, cmp.Or(m.diskBytes, 1<<40))
	p.clients = newListener(p, m.name+":6380")
	config := cluster.Config{
		Name: m.name, Dir: dir, Options: siftdb.Options{FS: p.space, MemtableSize: w.memtableBytes}, Network: p, LogBytes: w.logBytes,
		Join: m.join, PeerListen: m.name + ":7000", ClientAddress: p.clients.address, Now: func() time.Time { return time.Now().Add(m.skew) },
		BeforeSync: p.delaySync,
	}
	config.Options.EncryptionKey = harness.EncryptionKey(m.secret)
	if w.wrote != nil {
		config.Options.FS = &harness.SpyFS{FS: p.space, Wrote: w.wrote}
	}
	var log io.Writer = &p.log
	if *verbose {
		log = io.MultiWriter(log, os.Stderr)
	}
	config.Logger = slog.New(slog.NewTextHandler(log, nil)).With("in", m.name)
	if m.initial != "" {
		config.Bootstrap, err = cluster.ParseMembers(m.initial)
		require.NoError(w.t, err)
	}
	if p.node, err = cluster.Open(config); err != nil {
		return nil, err
	}
	member, err := server.NewMember(p.node, server.Config{Limits: w.limits})
	if err != nil {
		return nil, errors.Join(err, p.node.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	go func() {
		defer close(p.ended)
		p.err = member.Serve(ctx, p.clients)
		if err := p.node.Close(); p.err == nil {
			p.err = err
		}
	}()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running[m.name] = p
	return p, nil
}

// slowSyncs makes each sync of the Raft log take a while.
func (p *process) slowSyncs(delay time.Duration) { p.syncDelay.Store(int64(delay)) }

// stallLog makes each sync of the Raft log wait until release is called.
func (p *process) stallLog() (release func()) {
	gate := make(chan struct{})
	p.syncGate.Store(&gate)
	return sync.OnceFunc(func() { close(gate) })
}

func (p *process) delaySync() {
	time.Sleep(time.Duration(p.syncDelay.Load()))
	if gate := p.syncGate.Load(); gate != nil {
		<-*gate
	}
}

// end stops a process as SIGTERM does, and returns its error.
func (w *world) end(name string) error {
	p := w.process(name)
	p.stop()
	<-p.ended
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.running, name)
	return p.err
}

// awaitEnd waits until a process stops by itself, and returns its error.
func (w *world) awaitEnd(name string) error {
	w.t.Helper()
	select {
	case <-w.process(name).ended:
	case <-time.After(time.Minute):
		require.FailNow(w.t, name+" has not stopped")
	}
	return w.end(name)
}

// losePower returns what the machine has after a power cut now. Its process is then dead, and must still be ended.
func (p *process) losePower(seed uint64) machine {
	p.dead.Store(true)
	m := p.machine
	m.disk = p.disk.AfterPowerCut(seed)
	return m
}

func (w *world) kill(name string) machine {
	m := w.process(name).losePower(0)
	assert.NoError(w.t, w.end(name), name)
	return m
}

// eventually waits for up to a simulated minute.
func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(w.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// roles waits until every running node is a voter, and follows one leader.
func (w *world) roles() (leader string, followers []string) {
	w.t.Helper()
	w.eventually("a leader", func() bool {
		leader, followers = "", nil
		agreed := map[string]bool{}
		for _, name := range w.names() {
			node := w.process(name).node
			named, _ := node.Leader()
			if agreed[named.Name] = true; node.Leadership().Leading {
				leader = name
			} else if self := node.Self(); self.Role == cluster.Follower && self.Applied > 0 {
				followers = append(followers, name)
			}
		}
		return leader != "" && len(agreed) == 1 && len(followers) == len(w.names())-1
	})
	return leader, followers
}

// requireSameStores waits until all nodes have applied the same entries, and compares their stores.
func (w *world) requireSameStores() {
	w.t.Helper()
	w.eventually("the nodes to catch up", func() bool {
		synctest.Wait()
		applied := map[uint64]bool{}
		for _, name := range w.names() {
			applied[w.process(name).node.Self().Applied] = true
		}
		return len(applied) == 1
	})
	var first []string
	for i, name := range w.names() {
		db := w.process(name).node.Store()
		var lines []string
		it := db.NewIterator(siftdb.Range{})
		for key, value := range it.All() {
			lines = append(lines, fmt.Sprintf("%q %q %v", key, value, it.Expiry()))
		}
		require.NoError(w.t, it.Close())
		require.NoError(w.t, db.Verify(w.t.Context()))
		if i == 0 {
			first = lines
		}
		require.Equal(w.t, first, lines, name)
	}
}
