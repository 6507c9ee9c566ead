package siftdb

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/feed"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/follower"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/scheduler"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/txn"
	"github.com/siftdb/siftdb/vfs"
)

// A DB is an open store. Every method is safe for concurrent use, and gives
// ErrClosed after Close. Arguments are copied, so the caller may reuse them.
type DB struct {
	readWriter // Get is in read.go, and Put in write.go
	durability Durability
	tree       *tree.Tree           // memtables and tables
	pipeline   *commit.Pipeline     // the write path; nil if the store is read-only
	follower   *follower.Follower   // nil without Options.Follow
	feed       *feed.Feed           // for Watch
	readOnly   *feed.ReadOnly       // says which commits count, if there is no pipeline
	scheduler  *scheduler.Scheduler // flushes and compactions
	updates    txn.Queue            // keeps contending Updates from starving
	folder     *folder.Handle       // open and, except in a follower, locked
	fs         vfs.FS               // for paths outside the folder
	clock      *atomic.Int64        // see openWithClock
	// historyDamage is for Verify to report, since Open has replaced the file.
	historyDamage error

	copying   sync.Mutex // held by the one large write of which there is a copy; see writeLarge
	requests  sync.Pool  // of *commit.Request, so that a single write allocates nothing
	callbacks inFlight   // Scans and Updates, which Close lets finish
	calls     inFlight   // other long calls, which Close cancels
	keyUsers  keyUsers
	iterators atomic.Int64
	conflicts atomic.Uint64
	last      atomic.Pointer[lastState] // set by Close
}

// lastState is what a closed store still tells.
type lastState struct {
	stats    Stats
	position Position
}

// Sync makes every earlier write survive a power cut.
func (db *DB) Sync() error {
	return db.maintain(context.Background(), func(ctx context.Context) error { return db.scheduler.WithSpace(ctx, db.pipeline.Sync) })
}

// Flush moves every earlier write from the memtables into tables.
func (db *DB) Flush() error { return db.maintain(context.Background(), db.flush) }

func (db *DB) flush(ctx context.Context) error {
	defer db.scheduler.Wake() // if ctx ends first, the flush goes on in the background
	active := db.tree.Current().Active()
	return db.scheduler.WithSpace(ctx, func() error {
		if err := db.pipeline.Rotate(active); err != nil {
			return err
		}
		return db.scheduler.FlushSealed(ctx)
	})
}

// Compact rewrites the keys in r into the store's last level, with the present
// options and without deleted or expired entries. The store compacts by itself, so
// call this only to erase data, to get the space back, or to apply new options, at once.
//
// When it returns, no file of the store has a value of r that was deleted, overwritten or expired at
// the call, unless a snapshot, a transaction, an iterator or Options.KeepChanges holds it. So may a running
// Verify, Backup or Checkpoint, and an Ingest until it has finished the table that it is writing. For that Compact rewrites each file of
// large values that has any garbage and may have a key of r.
func (db *DB) Compact(ctx context.Context, r Range) error {
	return db.maintain(ctx, func(ctx context.Context) error {
		if err := db.flush(ctx); err != nil {
			return err
		}
		if err := db.tree.FlushedLogs.DropHeld(ctx, db.tree.Current().Logs[0].Number); err != nil {
			return err
		}
		return db.scheduler.CompactRange(ctx, keys.Range(r))
	})
}

// Settle returns once no flush or compaction is due. An idle store reaches that
// state by itself. Call Settle before closing a store that was open only for a bulk
// load or a large deletion, and before measuring one.
func (db *DB) Settle(ctx context.Context) error { return db.maintain(ctx, db.scheduler.Settle) }

// maintain runs work that changes the store's files.
func (db *DB) maintain(ctx context.Context, work func(context.Context) error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return db.calls.run(ctx, work)
}

// Err returns why writes, flushes or compactions are failing, or why a follower cannot
// catch up. The store keeps trying, and recovers by itself from all but ErrFailed and ErrCorrupt.
// Otherwise it returns damage that a read or a compaction has met, which names a key or a
// range, until that key is overwritten or deleted, or that range is deleted. Otherwise it returns nil.
//
// Like a write, Err checks that the store's files are still in place, and waits if one has to be written again.
func (db *DB) Err() error {
	return db.calls.run(context.Background(), func(context.Context) error {
		if err := db.failure(); err != nil {
			return err
		}
		return read.Damage(db.tree)
	})
}

// failure is Err without the damage that fails only some reads.
func (db *DB) failure() error {
	switch {
	case db.follower != nil:
		return db.follower.Err()
	case db.pipeline != nil:
		return db.pipeline.Err()
	}
	return nil
}
