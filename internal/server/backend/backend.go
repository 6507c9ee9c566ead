// Package backend is where a server's writes go: straight into its store, or through a cluster.
package backend

import (
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// A Backend is a [Lone] store or a [Member] of a cluster. The methods without a comment
// are those of [cluster.Node]. Any goroutine may call them, but only one may call Admit and Propose.
type Backend interface {
	Store() *siftdb.DB
	Snapshot() *siftdb.Snapshot
	ReadIndex() (leaderTime time.Time, _ error)
	AwaitTime(time.Time) error
	BetweenEntries(func())
	// ReadError returns what to tell a client whose read has failed with err.
	ReadError(err error) error

	Leadership() cluster.Leadership
	AwaitLeadership() error
	Now() time.Time
	SnapshotAhead() *siftdb.Snapshot
	Propose(under cluster.Leadership, at time.Time, batch *siftdb.Batch) <-chan error
	// EndAhead follows the last commit of what was computed on a result of SnapshotAhead, before that is closed.
	EndAhead()
	// MaxBatchBytes is the size of the largest batch that Propose takes.
	MaxBatchBytes() int
	GroupBytes() int
	Admit(bytes int, adds bool) error
	EntryWanted() <-chan struct{}
	Stopped() <-chan struct{}

	Self() cluster.Status
	Leader() (_ cluster.Status, known bool)
	Members() []cluster.Status
	// Info returns further lines for INFO replication.
	Info() []Field
}

// A Field is a line of INFO.
type Field struct{ Name, Value string }
