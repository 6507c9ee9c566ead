package siftdb

import (
	"context"
	"errors"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/txn"
)

// A Tx is a serializable transaction. It reads a snapshot with its own writes
// laid over it, and commits only if no key that it read, and no range that it
// scanned, has been written since. The expiry of a value that it read counts as
// such a write, once another reader may have seen it. A Tx locks nothing.
//
// A Tx is for one goroutine at a time. Like a Batch it remembers the first
// error of a write, and then commits nothing.
type Tx struct {
	readWriter
	request commit.Request
	ordered bool // the request has its place in the log
	held    heldSnapshot
	batch   Batch
	overlay txn.Overlay
	reads   txn.ReadSet
}

// Begin starts a transaction, which the caller must Commit or Discard. Update is
// simpler, since it does that and retries after a conflict.
func (db *DB) Begin() *Tx { return db.begin(false) }

// begin starts a transaction. Ahead lets it read the writes that still wait for their sync.
func (db *DB) begin(ahead bool) *Tx {
	tx := new(Tx)
	tx.reader, tx.writer = reader{db: db, snapshot: &tx.held, tx: tx, bucket: &wholeStore}, writer{tx: tx}
	tx.held.Transaction, tx.held.Ahead = true, ahead
	tx.held.Acquire(db.tree)
	tx.reads.Start(&tx.held.Snapshot.Snapshot)
	return tx
}

// Update runs fn in a transaction. It commits if fn returns nil, and discards
// if fn fails or panics. After a conflict it runs fn again, until ctx ends, so
// fn should have no other effects.
//
// If Update returns an error, nothing was committed, unless it is an I/O error, after which
// any write may have been. So once the commit has begun, the end of ctx does not stop it.
//
// Updates that contend with each other take turns, and all finish. Plain writes never wait.
//
// So that Updates of one key can share a sync, fn may read writes that still wait
// for theirs. Update returns only once those are durable, even if fn fails.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	for {
		tx, err := db.orderUpdate(ctx, fn)
		switch {
		case tx == nil || db.pipeline == nil:
			return err
		case tx.ordered:
			return db.pipeline.Finish(&tx.request)
		case db.pipeline.Await(tx.held.Seq) == nil:
			return err
		}
		// A write that fn may have read was lost with a failed sync. The next attempt does not see it.
	}
}

// orderUpdate is Update up to the wait for a sync. It returns the last attempt, if there was one.
func (db *DB) orderUpdate(ctx context.Context, fn func(*Tx) error) (tx *Tx, _ error) {
	err := db.updates.Retry(ctx, func(run func(txn.Footprint, func() error) error) error {
		if !db.callbacks.enter() {
			return ErrClosed
		}
		defer db.callbacks.leave()
		tx = db.begin(true)
		defer tx.Discard()
		if err := fn(tx); err != nil {
			return err
		}
		if tx.batch.Len() == 0 {
			return tx.order()
		}
		tx.reads.Freeze()
		footprint := txn.Footprint{Reads: &tx.reads, Writes: tx.batch.writes.Data}
		return run(footprint, func() error { return db.countConflict(tx.order()) })
	})
	return tx, err
}

var errCommitInUpdate = errors.New("siftdb: Update commits its own transaction; return nil from its function instead of calling Commit")

// Commit applies the transaction's writes, or fails with ErrConflict and
// applies none. Either way the transaction is over. Inside Update's function, Commit
// fails and does nothing, so that Update's result alone says whether the writes were applied.
func (tx *Tx) Commit() error {
	if tx.held.Ahead && !tx.held.released.Load() {
		return errCommitInUpdate
	}
	if err := tx.order(); err != nil || !tx.ordered {
		return tx.db.countConflict(err)
	}
	return tx.db.pipeline.Finish(&tx.request)
}

// countConflict returns err, and counts it if it is a conflict.
func (db *DB) countConflict(err error) error {
	if errors.Is(err, ErrConflict) {
		db.conflicts.Add(1)
	}
	return err
}

// order is Commit up to the wait for a sync.
func (tx *Tx) order() error {
	db := tx.db
	defer tx.Discard() // until then, the snapshot keeps compaction from dropping conflicting writes
	if tx.held.released.Load() || db.calls.closed() {
		return ErrClosed
	}
	if tx.batch.err != nil || tx.batch.Len() == 0 {
		return tx.batch.err
	}
	tx.request = tx.batch.request(db.durability)
	tx.request.Reads = &tx.reads
	tx.reads.Freeze()
	err := tx.reads.Validate(db.tree) // most of the checking is done here, before other writers have to wait for it
	if err == nil {
		err = db.pipeline.Order(&tx.request)
	}
	tx.ordered = err == nil
	if errors.Is(err, ErrConflict) && !tx.held.Ahead {
		// Until the ordered writes are visible, another attempt would lose in the same way.
		_ = db.pipeline.Await(db.tree.Snapshots.LastOrdered()) // the next attempt reports a failure
	}
	return err
}

// SetDurability is Batch.SetDurability for the transaction's commit.
func (tx *Tx) SetDurability(d Durability) { tx.batch.SetDurability(d) }

// Discard ends the transaction without applying it. It does nothing after
// Commit, so it suits a defer.
func (tx *Tx) Discard() { tx.release() }

func (tx *Tx) add(prefix []byte, change *entry.Write, refusal error) error {
	if tx.held.released.Load() {
		return ErrClosed
	}
	if err := tx.db.writable(); err != nil {
		refusal = err
	}
	return tx.batch.add(prefix, change, refusal)
}
