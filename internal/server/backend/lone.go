package backend

import (
	"log/slog"
	"sync"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// Lone is the Backend of a server that belongs to no cluster. It always leads, and its store has every write.
//
// A transaction may extend the life of a key that expires before the commit ends. So that no reader sees
// that key vanish and return, snapshots keep the transaction's time until then, as a member's do. A
// reader that meets a key which has expired since then waits for the commit, with AwaitTime.
type Lone struct {
	DB      *siftdb.DB
	Logger  *slog.Logger
	Applied func(*siftdb.Batch) // follows the write of each batch

	failing bool // the last write failed, so further failures are not logged

	mu    sync.RWMutex
	ahead *siftdb.Snapshot // the running transaction's, or nil; guarded by mu
	ended chan struct{}    // closed when that transaction ends; guarded by mu
}

// Store returns l.DB.
func (l *Lone) Store() *siftdb.DB { return l.DB }

// Snapshot returns a snapshot of the store. It checks expiry at the time of the running transaction, if there is one.
func (l *Lone) Snapshot() *siftdb.Snapshot {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.ahead != nil {
		return private.API.Contemporary(l.ahead)
	}
	return l.DB.Snapshot()
}

// ReadIndex returns the time, in whole milliseconds as a snapshot has it.
func (*Lone) ReadIndex() (time.Time, error) { return time.UnixMilli(time.Now().UnixMilli()), nil }

// AwaitTime waits for the running transaction, if that began before t.
func (l *Lone) AwaitTime(t time.Time) error {
	l.mu.RLock()
	behind, ended := l.ahead != nil && private.API.SnapshotTime(l.ahead).Before(t), l.ended
	l.mu.RUnlock()
	if behind {
		<-ended
	}
	return nil
}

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

// SnapshotAhead returns the snapshot of a transaction, which runs until EndAhead.
func (l *Lone) SnapshotAhead() *siftdb.Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ahead, l.ended = l.DB.Snapshot(), make(chan struct{})
	return l.ahead
}

// EndAhead lets the time of snapshots move on.
func (l *Lone) EndAhead() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ahead = nil
	close(l.ended)
}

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
	err := private.API.WriteAdmitted(l.DB, batch)
	if err == nil {
		l.Applied(batch)
	} else if !l.failing {
		l.Logger.Error("a write failed", "error", err)
	}
	l.failing = err != nil
	if base.IsDiskFull(err) {
		return cluster.ErrDiskFull
	}
	return err
}

// MaxBatchBytes is the store's limit.
func (*Lone) MaxBatchBytes() int { return siftdb.MaxBatchSize }

// GroupBytes sets no bound, since Admit makes room for each request.
func (*Lone) GroupBytes() int { return siftdb.MaxBatchSize }

// Admit refuses a request that adds data if the disk has no room for it, so that the deletions in its batch do not fail with it.
func (l *Lone) Admit(bytes int, adds bool) error {
	if adds && base.IsDiskFull(private.API.MakeRoom(l.DB, bytes, 0)) { // the commit reports any other fault
		return cluster.ErrDiskFull
	}
	return nil
}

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
