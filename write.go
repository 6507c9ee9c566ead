package siftdb

import (
	"context"
	"fmt"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/commit"
)

// A Writer takes writes. It is a *DB, a *Batch, a *Tx, a *Loader, an *Ingestion, or a bucket of one of them.
// Other packages cannot implement it, so that it can gain methods. See DB for what each does.
type Writer interface {
	Put(key, value []byte) error
	PutUntil(key, value []byte, t time.Time) error
	PutTTL(key, value []byte, ttl time.Duration) error
	Delete(key []byte) error
	DeleteRange(r Range) error
	DeleteAll() error

	isWriter()
}

// A writer is the one implementation of Writer. One of its four destinations is set. They
// are not an interface, because a call through one would move every key and value to the heap.
type writer struct {
	store  *DB
	tx     *Tx
	batch  *Batch
	stream *stream
	bucket bucket
}

func (*writer) isWriter() {}

// Put sets key to value, which may be empty.
func (w *writer) Put(key, value []byte) error {
	return w.write(&entry.Write{Key: key, Value: value}, nil)
}

// PutUntil is Put for a value that expires at t, to the millisecond. A zero t
// means no expiry. An expired key is absent, and compaction reclaims its space.
func (w *writer) PutUntil(key, value []byte, t time.Time) error {
	if t.IsZero() {
		return w.Put(key, value)
	}
	// Times beyond this many seconds would overflow as milliseconds.
	const farthest = 1 << 53
	expiry := min(max(t.Unix(), -farthest), farthest)*1000 + int64(t.Nanosecond())/1e6
	return w.write(&entry.Write{Kind: entry.Expiring, Expiry: expiry, Key: key, Value: value}, nil)
}

// PutTTL is Put for a value that expires after ttl, which must be positive. It counts from this
// call, and the expiry is rounded up to the millisecond.
func (w *writer) PutTTL(key, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return w.refuse(fmt.Errorf("siftdb: the time to live must be positive, not %v", ttl))
	}
	// Rounded up, so that the value lives for all of ttl.
	return w.PutUntil(key, value, time.Now().Add(ttl).Add(time.Millisecond-1))
}

// Delete removes key. It is no error if there is none.
func (w *writer) Delete(key []byte) error {
	return w.write(&entry.Write{Kind: entry.Tombstone, Key: key}, nil)
}

// DeleteRange removes every key in r, with one small write however many there
// are. A range that is open at both ends is refused with ErrEmptyKey, so that a
// mistake cannot wipe the store.
func (w *writer) DeleteRange(r Range) error {
	if len(r.Start) == 0 && len(r.End) == 0 {
		return w.refuse(fmt.Errorf("%w: the range is open at both ends; DeleteAll deletes everything", ErrEmptyKey))
	}
	return w.deleteStored(w.bucket.storedRange(r))
}

// DeleteAll removes every key.
func (w *writer) DeleteAll() error { return w.deleteStored(keys.WithPrefix(w.bucket.prefix)) }

func (w *writer) deleteStored(span keys.Range) error {
	return w.write(&entry.Write{Kind: entry.RangeTombstone, Key: span.Start, Value: span.End}, nil)
}

// refuse returns err, which a destination that remembers its first error also keeps.
func (w *writer) refuse(err error) error { return w.write(nil, err) }

// write passes a change on, or the reason why there is none.
func (w *writer) write(change *entry.Write, refusal error) error {
	if w.bucket.err != nil {
		refusal = w.bucket.err
	}
	switch {
	case w.store != nil:
		return w.store.writeOne(w.bucket.prefix, change, refusal)
	case w.tx != nil:
		return w.tx.add(w.bucket.prefix, change, refusal)
	case w.stream != nil:
		return w.stream.add(w.bucket.prefix, change, refusal)
	}
	return w.batch.add(w.bucket.prefix, change, refusal)
}

// A stream gathers the writes of a Loader or an Ingestion into batches.
type stream struct {
	ctx        context.Context
	batch      Batch // the writes that have not been passed on, and the first error
	batchBytes int
	pass       func(*entry.Batch) error // takes a full batch, and leaves an empty one
}

func (s *stream) add(prefix []byte, change *entry.Write, refusal error) error {
	if s.ctx.Err() != nil {
		refusal = context.Cause(s.ctx)
	}
	if s.batch.add(prefix, change, refusal) == nil && s.batch.Size() >= s.batchBytes {
		s.batch.err = s.pass(&s.batch.writes)
	}
	return s.batch.err
}

// writeOne commits a batch that holds one write. Its parameters are those of Batch.add.
func (db *DB) writeOne(prefix []byte, change *entry.Write, refusal error) error {
	const smallBytes, maxPooledBytes = 32 << 10, 1 << 20
	if db.tree.Memory.Limited() && refusal == nil && change.Kind != entry.RangeTombstone && len(change.Value) > smallBytes {
		return db.writeLarge(prefix, change)
	}
	r, pooled := db.requests.Get().(*commit.Request)
	if !pooled {
		r = new(commit.Request)
	}
	b := Batch{writes: r.Batch.Emptied()}
	err := b.add(prefix, change, refusal)
	if err == nil {
		*r = b.request(db.durability)
		err = db.commit(r)
	}
	// A large buffer is kept only while the writes are large too.
	if size := cap(r.Batch.Data); size <= smallBytes || size <= maxPooledBytes && len(r.Batch.Data) >= size/32 {
		db.requests.Put(r)
	}
	return err
}

// Write applies all of b's writes, in order, or none. No reader sees a part of
// them. It leaves b as it is. After an I/O error they may or may not have committed.
func (db *DB) Write(b *Batch) error {
	if b == nil {
		b = new(Batch)
	}
	if b.err != nil {
		return b.err
	}
	r := b.request(db.durability)
	return db.commit(&r)
}

func (db *DB) commit(r *commit.Request) error {
	if err := db.writable(); err != nil || r.Batch.Count == 0 {
		return err
	}
	return db.pipeline.Commit(r)
}

func (db *DB) writable() error {
	switch {
	case db.calls.closed():
		return ErrClosed
	case db.pipeline == nil:
		return db.readOnlyError()
	}
	return nil
}
