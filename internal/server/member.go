package server

import (
	"context"
	"net"
	"sync"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/command"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

// A Member is a server whose store is a node's.
type Member struct {
	server   *Server
	node     *cluster.Node
	sentinel *command.Sentinel
}

// NewMember returns a Member for a node that is not running yet.
func NewMember(node *cluster.Node, config Config) (*Member, error) {
	config.Durability = siftdb.Synced
	s, err := newServer(backend.Member{Node: node}, config.withDefaults())
	if err != nil {
		return nil, err
	}
	return &Member{s, node, s.executor.AddMemberCommands(node)}, nil
}

// Serve is Server.Serve, and runs the node meanwhile. When ctx ends, a leader first hands over.
// If the node stops by itself, Serve returns the reason.
func (m *Member) Serve(ctx context.Context, listener net.Listener) (err error) {
	s := m.server
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	running, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	tasks.Go(func() { err = m.node.Run(running, observer{s.keyspace, s.tracker}) })
	tasks.Go(m.sentinel.Monitor)
	tasks.Go(func() {
		defer stopServing()
		select {
		case <-ctx.Done():
			m.node.StepDown()
		case <-m.node.Stopped():
		}
	})
	s.Serve(serving, listener)
	stopNode()
	tasks.Wait()
	return err
}

// An observer passes on the changes that a node makes to its store.
type observer struct {
	keyspace *keyspace.Keyspace
	tracker  *tracking.Table
}

func (o observer) Applied(batch *siftdb.Batch, own bool) {
	if changes, cleared := o.keyspace.Observe(batch, own); !own { // the committer invalidates its own
		o.tracker.Invalidate(changes, cleared)
	}
}

func (o observer) Replaced() error {
	o.tracker.Invalidate(nil, true)
	return o.keyspace.Reload()
}
