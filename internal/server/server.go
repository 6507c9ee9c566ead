// Package server serves a store, and Bloom filters kept in it, to Valkey and
// Redis clients.
//
// Each client has a goroutine, which runs the client's reads on a snapshot. When
// that goroutine reaches a write, it waits for the committer. The committer is
// one goroutine that runs the pipelines of all waiting clients, one after
// another, in a single transaction. This makes every command and every MULTI
// block atomic, and lets them all share one sync.
//
// Replies stay in memory until the commit has ended, and snapshots contain only
// committed writes. So no reply reveals a write that could still be lost.
//
// A server may be a member of a cluster. Its committer then proposes each transaction's
// batch to the other members, and runs the next transaction while they sync the last.
//
// This package accepts connections and runs the committer. Each package below
// it imports only those that follow it in this list:
//
//	command    the command table, the handlers, and each client's state
//	tracking   invalidation messages for client-side caches
//	keyspace   strings and filters in snapshots and transactions; WATCH
//	backend    one interface to a lone store and to a member of a cluster
//	cluster    replication, with Raft
//	diskbloom  Bloom filters stored as pages
//	overlay    uncommitted writes on top of a snapshot
//	conn       a connection whose writes never block
//	acl        users and their permissions
//	resp       the wire protocol
//	memory     one account of the memory that clients hold
//	glob       key patterns
//	deadline   a priority queue of expiry times
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/internal/server/command"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

// acceptRetryDelay is the pause after Accept fails, for example because the
// process has run out of file descriptors.
const acceptRetryDelay = 50 * time.Millisecond

// Config configures a Server. The zero Config lets any client run any command.
type Config struct {
	Users      acl.Users         // from LoadUsers
	TLS        *tls.Config       // if nil, connections use plain TCP
	BackupDir  string            // where BGSAVE puts checkpoints; if empty, BGSAVE is refused
	Settings   map[string]string // names and values, as for CONFIG SET
	Limits     Limits            // a zero field takes its value from DefaultLimits
	Durability siftdb.Durability // the store's option, which INFO and CONFIG GET report
	Logger     *slog.Logger      // if nil, nothing is logged
}

func (c Config) withDefaults() Config {
	c.Limits = c.Limits.WithDefaults(c.TLS != nil)
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Users == nil {
		c.Users = acl.Users{acl.DefaultUser: acl.Unrestricted("", command.ACLCommands())}
	}
	return c
}

// Limits bounds the memory that clients can make the server use.
type Limits = command.Limits

// DefaultLimits holds the default of each limit.
var DefaultLimits = command.DefaultLimits

// CheckSettings returns an error if New would reject values as Config.Settings.
func CheckSettings(values map[string]string) error {
	_, err := command.NewSettings(values)
	return err
}

// Server serves one store. Nothing else may write to the store while it runs.
type Server struct {
	keyspace  *keyspace.Keyspace
	tracker   *tracking.Table
	tls       *tls.Config
	logger    *slog.Logger
	executor  *command.Executor
	committer *committer
}

// New returns a Server for db.
func New(db *siftdb.DB, config Config) (*Server, error) {
	config = config.withDefaults()
	lone := &backend.Lone{DB: db, Logger: config.Logger}
	s, err := newServer(lone, config)
	lone.Applied = func(batch *siftdb.Batch) { s.keyspace.Observe(batch, true) }
	return s, err
}

func newServer(b backend.Backend, config Config) (*Server, error) {
	ks, err := keyspace.Open(b)
	if err != nil {
		return nil, err
	}
	settings, err := command.NewSettings(config.Settings)
	if err != nil {
		return nil, err
	}
	tracker := tracking.NewTable(config.Limits.TrackedKeys)
	return &Server{
		keyspace: ks,
		tracker:  tracker,
		tls:      config.TLS,
		logger:   config.Logger,
		executor: command.NewExecutor(ks, b, tracker, command.Config{
			Users:      config.Users,
			Settings:   settings,
			Limits:     config.Limits,
			BackupDir:  config.BackupDir,
			Durability: config.Durability,
			Logger:     config.Logger,
		}),
		committer: newCommitter(ks, b, tracker, config.Logger, config.Limits.Clients),
	}, nil
}

// Serve accepts clients until ctx is done or listener is closed. It then
// answers the requests that it has already read, waits for any backup in
// progress, and returns. It leaves the store open. Call it only once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	stop := context.AfterFunc(ctx, func() { listener.Close() })
	defer stop()
	s.committer.start()
	var clients sync.WaitGroup
	for {
		accepted, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil {
			s.logger.Warn("cannot accept a client", "error", err)
			time.Sleep(acceptRetryDelay)
		} else if c, err := s.executor.NewClient(accepted, s.tls); err != nil {
			s.reject(accepted, err)
		} else {
			clients.Go(func() { c.Serve(s.committer.commitFunc(c)) })
		}
	}
	s.executor.StopClients()
	clients.Wait()
	s.committer.stop()
	s.executor.WaitForBackup()
}

// reject closes a new connection. It first sends the reason, unless that would
// take a TLS handshake.
func (s *Server) reject(accepted net.Conn, reason error) {
	if s.tls == nil {
		// A new connection's send buffer is empty, so this write cannot block.
		_, _ = accepted.Write([]byte("-ERR " + reason.Error() + "\r\n"))
	}
	accepted.Close()
}
