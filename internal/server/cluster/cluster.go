// Package cluster keeps a server's store the same on several nodes, with etcd's Raft.
//
// The log carries effects, not commands. The leader runs the clients' commands, and proposes
// the batch that they make together with the time at which they ran. Every node applies the
// committed batches to its store, whose clock is the greatest such time.
//
// One goroutine owns the Raft state machine (loop.go). A second writes the log, and a third
// applies entries (worker.go). Others carry messages (peers.go) and checkpoints (snapshot.go).
// They all reach the first by posting a function to it. Two more find and mend damage to the store (mend.go).
// room.go tells what happens when disks fill up.
//
// docs/cluster.md describes the behaviour.
//
// # Formats
//
// These are version 1, and their numbers are big-endian. link.go has the frames that pass between nodes.
//
// A member's folder is its store, with two more keys under the server's reserved prefix "\xff\xffbf:":
//
//	"ra"  the index, the term and the time in Unix milliseconds of the last applied entry (8 bytes each)
//	"rm"  the version, the cluster's identity and the members, as JSON
//
// Its folder "raft" holds these folders:
//
//	log                    the Raft log, which is a store of its own
//	incoming, outgoing-ID  a checkpoint on its way; a restart removes it
//	install                a verified checkpoint; a restart finishes installing it
//
// The log has these keys:
//
//	"identity"      the node's ID, name and address, and the members when it became one, as JSON
//	"state"         Raft's term, vote and commit index (8 bytes each)
//	"base"          the index and the term of the entry before the first (8 each)
//	"h", index (8)  the entry's term (8), type (4) and size (4)
//	"d", index (8)  the entry's data: a batch as in docs/formats.md, its time (8) and its
//	                proposal's ID (8), or else Raft's ConfChange
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

const (
	tickInterval   = 50 * time.Millisecond
	heartbeatTicks = 2
	electionTicks  = 14 // a follower waits for this to twice this before it stands for election

	// requestTimeout is how long a client waits for a leader, which is enough for two elections.
	requestTimeout = 3 * time.Second

	// MaxBatchBytes bounds the batch of one entry. It has room for a request that writes 32 MiB and for the rest of its group.
	// Copying a much larger entry can hold up a node for longer than the election timeout, and so cost the leader its lead.
	MaxBatchBytes = 40 << 20
)

// Config configures a Node.
type Config struct {
	Name    string
	Dir     string         // the store's folder
	Options siftdb.Options // for the store; FS, EncryptionKey and Logger also serve the log

	// At its first start a node needs one of these, unless Init has made its folder. Later they are ignored.
	Bootstrap []Member // the names and addresses of the first members: this one, and at least one more
	Join      string   // the address of any member

	// PeerListen is the address to listen on. If empty, it is the one that the cluster has for this node.
	PeerListen    string
	ClientAddress string // what clients are told
	Network       Network

	Logger *slog.Logger
	// LogBytes scales how much of the log is kept. See cutLog. It also bounds the spare room on the disk. The default is 16 MiB.
	LogBytes uint64
	// LogMemoryLimit is the MemoryLimit of the store that holds the Raft log. It also bounds the entries on their way to each peer.
	LogMemoryLimit int64
	// Now is the clock. It decides expiry only while the node leads. The default is time.Now.
	Now func() time.Time
	// BeforeSync, unless nil, is called before the log is synced for Raft. No lock is held, so a simulation
	// can make the disk slow here. Its clock would stop if it did so inside the store.
	BeforeSync func()
}

// A Network connects nodes. TCP is the real one.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// An Observer is told of each change to a node's store. No call runs during another, or during BetweenEntries.
type Observer interface {
	// Applied follows the write of a batch. If own is set, this node has proposed it, and still leads.
	Applied(batch *siftdb.Batch, own bool)
	// Replaced follows the replacement of the whole store by a copy of another member's. The old one is closed.
	Replaced() error
}

// A Node is one member of a cluster. Its methods are safe for concurrent use.
type Node struct {
	config   Config
	self     Member
	keyID    string // of the encryption key
	log      *raftLog
	replica  *replica
	listener net.Listener
	observer Observer
	unused   bool // Open has created the log, and Run has not been called

	state  atomic.Pointer[state]
	events *mailbox[func(*loop)]
	peers  peers
	reads  readQueue
	room   room

	raftApplied  atomic.Uint64 // the last index that Raft knows to be applied; a mended store may be further
	lastProposal atomic.Uint64
	earliestNow  atomic.Int64 // in Unix milliseconds; see AwaitTime
	entryWanted  chan struct{}
	receiving    sync.Mutex // held while a checkpoint is received and installed
	warnings     warnings

	stalled   atomic.Bool           // see loop.checkDisk
	damage    atomic.Pointer[error] // the first that was found in the store, or nil
	mending   atomic.Bool           // a checkpoint has been asked for, which the log must be able to bring up to date
	storeless atomic.Bool           // see openWithoutStore

	ctx   context.Context // ends when the node stops
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup
}

// Store returns the present store, which only the node may write to. See Observer.Replaced.
func (n *Node) Store() *siftdb.DB { return n.replica.db.Load() }

// Snapshot returns a snapshot of the store. It checks expiry against the time of the last entry
// that it holds, or of the next one, and never against an earlier time.
func (n *Node) Snapshot() *siftdb.Snapshot { return n.replica.snapshot() }

// SnapshotAhead returns a snapshot that checks expiry at Now, on which the leader computes its next batch.
func (n *Node) SnapshotAhead() *siftdb.Snapshot { return private.API.SnapshotAt(n.Store(), n.Now()) }

// BetweenEntries calls fn while the observer has been told of all that the store holds.
func (n *Node) BetweenEntries(fn func()) {
	n.replica.mu.RLock()
	defer n.replica.mu.RUnlock()
	fn()
}

// Stopped is closed when the node stops.
func (n *Node) Stopped() <-chan struct{} { return n.ctx.Done() }

// Address returns the address on which the node listens to the others.
func (n *Node) Address() net.Addr { return n.listener.Addr() }

// Run takes part in the cluster until ctx ends, and then returns nil. It returns earlier, with the reason,
// if the node is refused or removed, or if its disk fails. Call it only once.
func (n *Node) Run(ctx context.Context, observer Observer) error {
	n.observer, n.unused = observer, false
	defer context.AfterFunc(ctx, func() { n.stop(errStopped) })()
	context.AfterFunc(n.ctx, func() { n.listener.Close() })
	n.tasks.Go(n.accept)
	n.tasks.Go(n.watchStore)
	n.tasks.Go(n.mendWhenDamaged)
	err := n.becomeMember()
	if err == nil {
		err = n.awaitStore()
	}
	if err == nil {
		err = n.runLoop()
	}
	n.stop(err)
	n.tasks.Wait()
	if err := context.Cause(n.ctx); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

var errStopped = errors.New("the node has stopped")

// Close closes the store and the log. Run must have returned, if it was called.
func (n *Node) Close() error {
	n.stop(errStopped)
	n.listener.Close()
	n.room.asking.Wait()
	return n.closeFiles()
}

// sleep reports false if ctx ends before the time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// warnings keeps a fault that recurs many times a second from flooding the log.
type warnings struct {
	mu    sync.Mutex
	seen  map[string]bool // since the time below; guarded by mu
	since time.Time
}

// warn logs a message about a peer, unless it has done so in the last minute.
func (n *Node) warn(message, peer string, err error) {
	const mostPerMinute = 100
	w := &n.warnings
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.since) > time.Minute {
		w.seen, w.since = map[string]bool{}, time.Now()
	}
	cause := err
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		cause = failure.Err // without the port, which differs each time
	}
	if key := message + peer + cause.Error(); !w.seen[key] && len(w.seen) < mostPerMinute && n.ctx.Err() == nil {
		w.seen[key] = true
		n.config.Logger.Warn(message, "peer", peer, "error", err)
	}
}
