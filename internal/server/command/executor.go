// Package command parses, authorizes and runs the commands of clients.
//
// An [Executor] holds what all clients share, and a [Client] holds the state of
// one connection. Each file named cmd_*.go has the handlers of one family of
// commands, and their rows of the command table. dispatch.go takes a request
// from the input buffer to its handler.
//
// Commands that only read run on the client's goroutine. Commands that write
// run in the committer, a goroutine that the caller provides; see [Client.Serve].
package command

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/conn"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

// ErrTooManyClients means that Limits.Clients clients are already connected, or that there is no memory for another.
var ErrTooManyClients = errors.New("max number of clients reached")

// Config configures an Executor. Only BackupDir may be left empty.
type Config struct {
	Users      acl.Users // created for the commands of ACLCommands
	Settings   *Settings
	Limits     Limits
	BackupDir  string            // where BGSAVE puts checkpoints; if empty, BGSAVE is refused
	Durability siftdb.Durability // reported by INFO and CONFIG GET
	Logger     *slog.Logger
}

// Executor holds the state that the commands of all clients share. Each field
// either never changes or does its own locking.
type Executor struct {
	config     Config
	backend    backend.Backend
	keyspace   *keyspace.Keyspace
	tracker    *tracking.Table
	memory     *memory.Account
	warnings   warnings
	commands   table
	started    time.Time
	cursors    cursorTable
	backups    backups
	clients    clientSet
	stats      struct{ connections, rejected, evicted, commands atomic.Int64 }
	committing atomic.Int64 // the clients that are in the committer, or wait for it
	hasWriters atomic.Bool  // some client may have the flag Client.writer
}

// NewExecutor returns an Executor for ks, which is the keyspace of b.
func NewExecutor(ks *keyspace.Keyspace, b backend.Backend, tracker *tracking.Table, config Config) *Executor {
	account := memory.NewAccount(memory.Usable(config.Limits.ClientMemory))
	return &Executor{config: config, backend: b, keyspace: ks, tracker: tracker, memory: account, commands: newTable(nil), started: time.Now()}
}

// AddMemberCommands adds the commands that only a member of a cluster has. Call it
// before NewClient, and run the Monitor of the result while the node runs.
func (e *Executor) AddMemberCommands(node *cluster.Node) *Sentinel {
	s := &Sentinel{executor: e, node: node}
	e.commands = newTable(memberCommands(s))
	return s
}

// NewClient registers a client, which uses TLS unless tlsConfig is nil. It returns ErrTooManyClients if there is
// no room for one. The caller must call Serve on the result. Only one goroutine may call NewClient at a time.
func (e *Executor) NewClient(accepted net.Conn, tlsConfig *tls.Config) (*Client, error) {
	c := &Client{executor: e, connected: time.Now(), ownBytes: bytesPerConnection(tlsConfig != nil)}
	c.share = e.memory.Open(c.evict)
	c.conn = conn.New(accepted, tlsConfig, c.share)
	if e.clients.count() >= e.config.Limits.Clients || c.share.Reserve(c.ownBytes) != nil {
		c.share.Close()
		e.stats.rejected.Add(1)
		return nil, ErrTooManyClients
	}
	c.id = e.stats.connections.Add(1)
	c.in, c.out.Meter = resp.NewReader(c.conn, unauthenticatedRequest, c.meter()), c.meter()
	c.cameForLeader = e.isMaster()
	c.setUser(e.config.Users.Anonymous())
	e.clients.add(c)
	return c, nil
}

// StopClients makes each client's Serve return once it has answered the
// requests that it has already read. It does not wait for that.
func (e *Executor) StopClients() {
	for _, c := range e.clients.list() {
		c.conn.Stop()
	}
}

// WaitForBackup returns when no BGSAVE is in progress.
func (e *Executor) WaitForBackup() { e.backups.running.Wait() }

// clientSet holds the connected clients.
type clientSet struct {
	mu   sync.Mutex
	byID map[int64]*Client // guarded by mu
}

func (set *clientSet) add(c *Client) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.byID == nil {
		set.byID = map[int64]*Client{}
	}
	set.byID[c.id] = c
}

func (set *clientSet) remove(c *Client) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.byID, c.id)
}

func (set *clientSet) count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.byID)
}

// list returns the clients, oldest first.
func (set *clientSet) list() []*Client {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.SortedFunc(maps.Values(set.byID), func(a, b *Client) int { return int(a.id - b.id) })
}
