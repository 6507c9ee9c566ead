package siftdb

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// A Reader reads keys. It is a *DB, a *Snapshot, a *Tx, or a bucket of one of them.
// Other packages cannot implement it, so that it can gain methods. See DB for what each does.
type Reader interface {
	Get(key []byte) ([]byte, error)
	AppendValue(dst, key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	ValueSize(key []byte) (int, error)
	Expiry(key []byte) (time.Time, error)
	MultiGet(keys [][]byte) ([][]byte, error)
	Scan(r Range, fn func(key, value []byte) error) error
	ScanBackward(r Range, fn func(key, value []byte) error) error
	NewIterator(r Range) *Iterator

	isReader()
}

// A reader is the one implementation of Reader.
type reader struct {
	db       *DB
	snapshot *heldSnapshot // nil for DB, which reads the latest state
	tx       *Tx           // nil outside a transaction
	bucket   *bucket       // a pointer, so that Snapshot stays comparable
}

func (*reader) isReader() {}

// readState sets state to what r sees.
func (r *reader) readState(state *read.State) error {
	if r.bucket.err != nil {
		return r.bucket.err
	}
	if r.snapshot == nil {
		return nil
	}
	if r.snapshot.released.Load() {
		return ErrClosed
	}
	state.Snapshot, state.Seq, state.Time = &r.snapshot.Snapshot, r.snapshot.Seq, r.snapshot.Time
	if r.tx != nil {
		state.FirstExpiry = &r.tx.reads.FirstExpiry
		r.tx.overlay.Update(state, r.tx.batch.writes)
	}
	return nil
}

// storedKey checks a key that is about to be read, and returns it as it is stored. In a bucket,
// the result is appended to dst. The key joins the transaction's reads, if there is one.
func (r *reader) storedKey(dst, key []byte) ([]byte, error) {
	if err := entry.CheckKeyWithPrefix(r.bucket.prefix, key); err != nil {
		return nil, err
	}
	if r.bucket.prefix != nil {
		key = append(append(dst, r.bucket.prefix...), key...)
	}
	if r.tx != nil {
		r.tx.reads.AddKey(key)
	}
	return key, nil
}

// lookup fills l in, and returns ErrNotFound unless key has a value.
func (r *reader) lookup(key []byte, l *read.Lookup) error {
	if r.bucket.prefix == nil {
		return r.lookupUsing(nil, key, l)
	}
	const usualKeyBytes = 128
	size := len(r.bucket.prefix) + len(key)
	if size <= usualKeyBytes {
		var buffer [usualKeyBytes]byte
		return r.lookupUsing(buffer[:0], key, l)
	}
	buffer := longKeyPool.Get().(*[MaxKeySize]byte)
	defer longKeyPool.Put(buffer)
	return r.lookupUsing(buffer[:0], key, l)
}

// longKeyPool keeps a lookup in a bucket from allocating, if its key is too long for the stack.
var longKeyPool = sync.Pool{New: func() any { return new([MaxKeySize]byte) }}

// lookupUsing is lookup with a buffer for storedKey.
func (r *reader) lookupUsing(buffer, key []byte, l *read.Lookup) error {
	if err := r.readState(&l.State); err != nil {
		return err
	}
	key, err := r.storedKey(buffer, key)
	if err != nil {
		return err
	}
	if err := read.Get(r.db.tree, key, l); err != nil || l.Outcome == read.Found {
		return err
	}
	return ErrNotFound
}

// Get returns the value of key, or ErrNotFound. The caller owns the result,
// which is not nil even if it is empty.
func (r *reader) Get(key []byte) ([]byte, error) {
	value, err := r.AppendValue(nil, key)
	if value == nil && err == nil {
		return []byte{}, nil
	}
	return value, err
}

// AppendValue is Get without the allocation: it appends the value to dst. After
// an error it returns dst unchanged.
func (r *reader) AppendValue(dst, key []byte) ([]byte, error) {
	l := read.Lookup{WantValue: true, Value: dst}
	err := r.lookup(key, &l)
	return l.Value, err
}

// Has reports whether key has a value.
func (r *reader) Has(key []byte) (bool, error) {
	var l read.Lookup
	err := r.lookup(key, &l)
	if err == ErrNotFound { //nolint:errorlint // lookup returns it unwrapped, and errors.Is would add a tenth to this call's time
		return false, nil
	}
	return err == nil, err
}

// ValueSize returns the length of key's value, or ErrNotFound. It does not read a large value.
func (r *reader) ValueSize(key []byte) (int, error) {
	var l read.Lookup
	err := r.lookup(key, &l)
	return l.Size, err
}

// Expiry returns when key expires: the zero time for never, or ErrNotFound.
func (r *reader) Expiry(key []byte) (time.Time, error) {
	var l read.Lookup
	err := r.lookup(key, &l)
	return expiryTime(l.Expires, l.Expiry), err
}

func expiryTime(expires bool, unixMilli int64) time.Time {
	if !expires {
		return time.Time{}
	}
	return time.UnixMilli(unixMilli)
}

// MultiGet returns the values of keys at one point in time: nil for an absent
// key, and not nil for an empty value. It is faster than a loop of Gets.
func (r *reader) MultiGet(keys [][]byte) ([][]byte, error) {
	var state read.State
	if err := r.readState(&state); err != nil {
		return nil, err
	}
	if r.bucket.prefix != nil {
		keys = slices.Clone(keys)
	}
	for i, key := range keys {
		stored, err := r.storedKey(nil, key)
		if err != nil {
			return nil, err
		}
		if r.bucket.prefix != nil {
			keys[i] = stored
		}
	}
	return read.MultiGet(r.db.tree, keys, state)
}

// Scan calls fn with each key in span and its value, in order, as they were when Scan
// began. It stops at the first error, and returns it unless it is SkipAll. The bytes are
// valid only during the call. The function may use the store, but not close it.
func (r *reader) Scan(span Range, fn func(key, value []byte) error) error {
	return r.scan(span, true, fn)
}

// ScanBackward is Scan from the last key to the first.
func (r *reader) ScanBackward(span Range, fn func(key, value []byte) error) error {
	return r.scan(span, false, fn)
}

func (r *reader) scan(span Range, forward bool, fn func(key, value []byte) error) error {
	if r.tx == nil || !r.tx.held.Ahead { // an Update is counted already, and Close must let it finish
		if !r.db.callbacks.enter() {
			return ErrClosed
		}
		defer r.db.callbacks.leave()
	}
	it := r.NewIterator(span)
	defer it.Close()
	for it.step(forward) {
		if err := fn(it.Key(), it.Value()); err != nil {
			if errors.Is(err, SkipAll) {
				return nil
			}
			return err
		}
	}
	return it.Err()
}
