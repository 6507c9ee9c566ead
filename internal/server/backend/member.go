package backend

import (
	"errors"
	"fmt"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// Member is the Backend of a cluster's node.
type Member struct{ *cluster.Node }

// ReadError tells the client to try again if a checkpoint has replaced the store under its read.
func (Member) ReadError(err error) error {
	if errors.Is(err, siftdb.ErrClosed) {
		return cluster.ErrBehind
	}
	return err
}

// EndAhead does nothing, since the time of a node's store moves only with its entries.
func (Member) EndAhead() {}

// MaxBatchBytes is what fits in an entry of the Raft log.
func (Member) MaxBatchBytes() int { return cluster.MaxBatchBytes }

// Info describes the node's part in Raft.
func (m Member) Info() []Field {
	return []Field{
		{"raft_node", m.Self().Name},
		{"raft_term", fmt.Sprint(m.Term())},
		{"raft_log_bytes", fmt.Sprint(m.LogBytes())},
	}
}
