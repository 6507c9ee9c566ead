package siftdb

import (
	"context"
	"errors"
	"time"

	"github.com/siftdb/siftdb/internal/commit"
	"github.com/siftdb/siftdb/internal/entry"
	"github.com/siftdb/siftdb/internal/txn"
)

// A Tx is a serializable transaction. It reads a snapshot with its own writes
// laid over it, and commits only if no key that it read, and no range that it
// scanned, has been written since. It locks nothing.
//
// A Tx is for one goroutine at a time. Like a Batch it remembers the first
// error of a write, and then commits nothing.
type Tx struct {
	reader
	held    hold
	batch   Batch
	overlay txn.Overlay
	reads   txn.Reads
}

// Begin starts a transaction, which the caller must Commit or Discard. Update
// is simpler where it will do.
func (db *DB) Begin() *Tx {
	tx := new(Tx)
	tx.reader = reader{db: db, hold: &tx.held, tx: tx}
	db.tree.Snapshots.Take(&tx.held.Hold)
	tx.reads.Seq = tx.held.Seq
	return tx
}

// Update runs fn in a transaction. It commits if fn returns nil, and discards
// if fn fails or panics. After a conflict it runs fn again, until ctx ends, so
// fn should have no other effects. Updates that contend with each other all
// finish, and plain writes never wait for one.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	const triesBeforeTurn = 2
	for try, hasTurn := 1, false; ; try++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		lost, err := db.attempt(fn, hasTurn)
		if lost == nil {
			return err
		}
		if try == triesBeforeTurn {
			if err := db.turn.Take(ctx); err != nil {
				return err
			}
			defer db.turn.Release()
			hasTurn = true
		}
		if hasTurn {
			db.turn.Claim(lost)
		}
	}
}

// attempt runs fn once. After a conflict it returns what fn had read.
func (db *DB) attempt(fn func(*Tx) error, hasTurn bool) (lost *txn.Reads, err error) {
	if db.calls.closed() {
		return nil, ErrClosed
	}
	tx := db.Begin()
	defer tx.Discard()
	if err := fn(tx); err != nil {
		return nil, err
	}
	if !hasTurn && tx.batch.err == nil && db.turn.Forbids(tx.batch.writes.Data) {
		tx.reads.Freeze()
		return &tx.reads, nil
	}
	if err := tx.Commit(); !errors.Is(err, ErrConflict) {
		return nil, err
	}
	return &tx.reads, nil
}

// Commit applies the transaction's writes, or fails with ErrConflict and
// applies none. Either way the transaction is over.
func (tx *Tx) Commit() error {
	if tx.held.released.Load() || tx.db.calls.closed() {
		return ErrClosed
	}
	defer tx.Discard() // the hold keeps the evidence of conflicts until then
	if tx.batch.err != nil || tx.batch.Len() == 0 {
		return tx.batch.err
	}
	r := &commit.Request{Batch: tx.batch.writes}
	if tx.reads.Freeze(); !tx.reads.Empty() {
		r.Reads = &tx.reads
	}
	return tx.db.commit(r)
}

// Discard ends the transaction without applying it. It does nothing after
// Commit, so it suits a defer.
func (tx *Tx) Discard() { tx.release() }

// Put is DB.Put within the transaction.
func (tx *Tx) Put(key, value []byte) error { return tx.add(put(key, value), nil) }

// PutUntil is DB.PutUntil within the transaction.
func (tx *Tx) PutUntil(key, value []byte, t time.Time) error {
	return tx.add(putUntil(key, value, t), nil)
}

// PutTTL is DB.PutTTL within the transaction. The ttl counts from this call.
func (tx *Tx) PutTTL(key, value []byte, ttl time.Duration) error {
	return tx.add(putTTL(key, value, ttl))
}

// Delete is DB.Delete within the transaction.
func (tx *Tx) Delete(key []byte) error { return tx.add(deletion(key), nil) }

// DeleteRange is DB.DeleteRange within the transaction.
func (tx *Tx) DeleteRange(r Range) error { return tx.add(rangeDeletion(r)) }

// DeleteAll is DB.DeleteAll within the transaction.
func (tx *Tx) DeleteAll() error { return tx.add(entry.Write{Kind: entry.RangeTombstone}, nil) }

func (tx *Tx) add(w entry.Write, err error) error {
	if tx.held.released.Load() {
		return ErrClosed
	}
	if refusal := tx.db.writable(); refusal != nil {
		err = refusal
	}
	return tx.batch.add(w, err)
}
