package siftdb

import (
	"fmt"
	"iter"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/commit"
)

// A Batch collects writes for DB.Write to apply together. The zero Batch is
// ready. It copies its arguments, and is for one goroutine at a time.
//
// A Batch remembers its first error: later calls and DB.Write return it, and
// nothing is written. So it is enough to check what DB.Write returns.
type Batch struct {
	writes        entry.Batch
	durability    Durability
	hasDurability bool
	err           error
}

func (*Batch) isWriter() {}

// A Batch cannot embed a writer that points at it, since its zero value must be ready.
func (b *Batch) writer() *writer { return &writer{batch: b} }

// Put adds a DB.Put.
func (b *Batch) Put(key, value []byte) error { return b.writer().Put(key, value) }

// PutUntil adds a DB.PutUntil.
func (b *Batch) PutUntil(key, value []byte, t time.Time) error {
	return b.writer().PutUntil(key, value, t)
}

// PutTTL adds a DB.PutTTL. The ttl counts from this call.
func (b *Batch) PutTTL(key, value []byte, ttl time.Duration) error {
	return b.writer().PutTTL(key, value, ttl)
}

// Delete adds a DB.Delete.
func (b *Batch) Delete(key []byte) error { return b.writer().Delete(key) }

// DeleteRange adds a DB.DeleteRange.
func (b *Batch) DeleteRange(r Range) error { return b.writer().DeleteRange(r) }

// DeleteAll adds a DB.DeleteAll.
func (b *Batch) DeleteAll() error { return b.writer().DeleteAll() }

// SetDurability gives the batch a durability of its own, in place of the store's. Writes
// become visible in order, so even an unsynced one may wait for the sync of an earlier one.
// A batch without writes syncs nothing. An unknown level becomes the batch's error.
func (b *Batch) SetDurability(d Durability) {
	b.durability, b.hasDurability = d, true
	if !d.valid() && b.err == nil {
		b.err = fmt.Errorf("siftdb: the durability %d is unknown", int(d))
	}
}

// Len returns the number of writes.
func (b *Batch) Len() int { return b.writes.Count }

// Size returns the bytes that the writes take: their keys and values, and a few more for each.
func (b *Batch) Size() int { return len(b.writes.Data) }

// Reset empties the batch, and forgets its error and its durability. It keeps the memory,
// unless the batch has reached 16 MiB: the store may share that rather than copy it.
func (b *Batch) Reset() { *b = Batch{writes: b.writes.Emptied()} }

// add takes a change, whose key follows prefix unless it deletes a range, or the reason why there is none.
func (b *Batch) add(prefix []byte, change *entry.Write, refusal error) error {
	switch {
	case b.err != nil:
	case refusal != nil:
		b.err = refusal
	case change.Kind != entry.RangeTombstone:
		b.err = b.writes.AddWithPrefix(prefix, change)
	case !change.Range().Empty():
		b.err = b.writes.Add(change)
	}
	return b.err
}

// request returns what commits b in a store whose own durability is usual.
func (b *Batch) request(usual Durability) commit.Request {
	if b.hasDurability {
		usual = b.durability
	}
	return commit.Request{Batch: b.writes, Mode: commit.Mode(usual)}
}

// A Change is one write of a Batch. The key of a write to a bucket has the bucket's prefix: see SplitBucket.
// So have the bounds of a range, but for an open end, which is that of the bucket's BucketRange.
type Change struct {
	Kind       ChangeKind
	Key, Value []byte
	Expiry     time.Time // zero: never
	Range      Range     // of a ChangeDeleteRange; the zero Range for DeleteAll
}

// A ChangeKind says what a Change does.
type ChangeKind int

// The kinds of Change.
const (
	ChangePut ChangeKind = iota
	ChangeDelete
	ChangeDeleteRange
)

// All yields the batch's writes, in order. Their bytes belong to the batch: they must not
// be changed, and are valid until Reset.
func (b *Batch) All() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for w := range entry.Writes(b.writes.Data) {
			if !yield(changeOf(w)) {
				return
			}
		}
	}
}

func changeOf(w *entry.Write) Change {
	switch w.Kind {
	case entry.Tombstone:
		return Change{Kind: ChangeDelete, Key: w.Key}
	case entry.RangeTombstone:
		return Change{Kind: ChangeDeleteRange, Range: Range{nilIfEmpty(w.Key), nilIfEmpty(w.Value)}}
	}
	return Change{Kind: ChangePut, Key: w.Key, Value: w.Value, Expiry: expiryTime(w.Kind == entry.Expiring, w.Expiry)}
}

func nilIfEmpty(bound []byte) []byte {
	if len(bound) == 0 {
		return nil
	}
	return bound
}
