package backend

import (
	"log/slog"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// Lone is the Backend of a server that belongs to no cluster. It always leads, and its store is never behind.
type Lone struct {
	DB      *siftdb.DB
	Logger  *slog.Logger
	Applied func(*siftdb.Batch) // follows the write of each batch

	failing bool // the last write failed, so further failures are not logged
}

// Store returns l.DB.
func (l *Lone) Store() *siftdb.DB { return l.DB }

// Snapshot returns a snapshot of the store.
func (l *Lone) Snapshot() *siftdb.Snapshot { return l.DB.Snapshot() }

// ReadIndex returns the zero time, since a snapshot's own time is never behind.
func (*Lone) ReadIndex() (time.Time, error) { return time.Time{}, nil }

// AwaitTime has nothing to wait for.
func (*Lone) AwaitTime(time.Time) error { return nil }

// BetweenEntries calls fn at once, since only the committer writes, and it tells watchers first.
func (*Lone) BetweenEntries(fn func()) { fn() }

// ReadError returns err.
func (*Lone) ReadError(err error) error { return err }

// Leadership never changes.
func (*Lone) Leadership() cluster.Leadership { return cluster.Leadership{Leading: true} }

// AwaitLeadership has nothing to wait for.
func (*Lone) AwaitLeadership() error { return nil }

// Now returns the system's time.
func (*Lone) Now() time.Time { return time.Now() }

// SnapshotAhead is Snapshot.
func (l *Lone) SnapshotAhead() *siftdb.Snapshot { return l.DB.Snapshot() }

// Propose writes the batch, so the outcome is ready when it returns.
func (l *Lone) Propose(_ cluster.Leadership, _ time.Time, batch *siftdb.Batch) <-chan error {
	outcome := make(chan error, 1)
	outcome <- l.write(batch)
	return outcome
}

func (l *Lone) write(batch *siftdb.Batch) error {
	if batch.Len() == 0 {
		return nil
	}
	err := l.DB.Write(batch)
	if err == nil {
		l.Applied(batch)
	} else if !l.failing {
		l.Logger.Error("a write failed", "error", err)
	}
	l.failing = err != nil
	return err
}

// MaxBatchBytes is the store's limit.
func (*Lone) MaxBatchBytes() int { return siftdb.MaxBatchSize }

// EntryWanted never receives.
func (*Lone) EntryWanted() <-chan struct{} { return nil }

// Stopped is never closed.
func (*Lone) Stopped() <-chan struct{} { return nil }

// Self describes a leader without a name.
func (*Lone) Self() cluster.Status {
	return cluster.Status{Role: cluster.Leader, Self: true, Reachable: true}
}

// Leader returns Self.
func (l *Lone) Leader() (_ cluster.Status, known bool) { return l.Self(), true }

// Members lists only Self.
func (l *Lone) Members() []cluster.Status { return []cluster.Status{l.Self()} }

// Info has nothing to add.
func (*Lone) Info() []Field { return nil }
