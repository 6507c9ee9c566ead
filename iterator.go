package siftdb

import (
	"bytes"
	"cmp"
	"iter"
	"time"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/txn"
)

// An Iterator walks a range of keys in either direction, as they were when it
// was made. It is for one goroutine at a time, and keeps the files that it
// reads from being deleted until it is closed.
//
// Each move reports whether the iterator is on a key. If not, check Err. On a
// new iterator Next is First and Prev is Last, and an iterator that has run
// off one end comes back with a move the other way.
type Iterator struct {
	scan    *read.Scan // nil unless the iterator is open
	db      *DB
	prefix  []byte // of the bucket
	err     error  // why the iterator is not open, once that is known
	moved   bool
	lazy    bool              // see LazyValues
	scanned *txn.ScannedRange // nil outside a transaction
}

// NewIterator returns an iterator over span, which is not on any key yet. The
// caller must close it. To read a range in order, Scan is simpler.
func (r *reader) NewIterator(span Range) *Iterator {
	it := new(Iterator) // this function is inlined, so the iterator can stay on the caller's stack
	it.open(r, span)
	return it
}

func (it *Iterator) open(r *reader, span Range) {
	it.db, it.prefix = r.db, r.bucket.prefix
	var state read.State
	if it.err = r.readState(&state); it.err != nil {
		return
	}
	it.scan, it.err = read.NewScan(r.db.tree, r.bucket.storedRange(span), &state)
	if it.err != nil {
		return
	}
	r.db.iterators.Add(1)
	if r.tx != nil {
		it.scanned = r.tx.reads.AddScan()
	}
}

// First moves to the first key.
func (it *Iterator) First() bool { return it.seek(nil, true) }

// Last moves to the last key.
func (it *Iterator) Last() bool { return it.seek(nil, false) }

// SeekGE moves to the first key at or after key.
func (it *Iterator) SeekGE(key []byte) bool { return it.seek(key, true) }

// SeekLT moves to the last key before key.
func (it *Iterator) SeekLT(key []byte) bool {
	if len(key) == 0 {
		key = []byte{0} // the least key, since the scan would take an empty one for an open bound
	}
	return it.seek(key, false)
}

// Next moves to the following key.
func (it *Iterator) Next() bool { return it.step(true) }

// Prev moves to the key before.
func (it *Iterator) Prev() bool { return it.step(false) }

func (it *Iterator) step(forward bool) bool {
	s := it.scan
	switch {
	case !it.usable():
		return it.refuseMove()
	case s.Key != nil && s.Forward == forward:
		if it.scanned != nil {
			return it.noteScanned(bytes.Clone(s.Key), s.Step()) && it.readValueUnlessLazy()
		}
		return s.Step() && it.readValueUnlessLazy()
	case s.Key == nil && it.moved && s.Forward == forward:
		return false
	case s.Key != nil && forward:
		return it.seek(keys.After(it.Key()), true)
	}
	return it.seek(it.Key(), forward)
}

func (it *Iterator) seek(key []byte, forward bool) (on bool) {
	if !it.usable() {
		return it.refuseMove()
	}
	it.moved = true
	on = it.scan.Seek(it.prefix, key, forward)
	if it.scanned != nil {
		it.noteScanned(it.scan.Target, on)
	}
	return on && it.readValueUnlessLazy()
}

func (it *Iterator) readValueUnlessLazy() bool {
	return !it.scan.Newest.Separated || it.lazy || it.scan.ReadValue()
}

// LazyValues makes moves leave a large value unread until Value asks for it. Without it a move
// reads the value too, so that damage stops the iterator and is never taken for an empty value.
// After it, check Err whenever Value returns nil.
func (it *Iterator) LazyValues() { it.lazy = true }

// noteScanned adds the range that the last move passed, which starts at from, to the transaction's reads.
func (it *Iterator) noteScanned(from []byte, on bool) bool {
	s := it.scan
	passed := keys.Range{Start: s.Key, End: from}
	if s.Forward {
		passed = (keys.Range{Start: from})
		if on {
			passed.End = keys.After(s.Key)
		}
	}
	it.scanned.Extend(passed.Intersect(s.Span).Clone())
	return on
}

func (it *Iterator) usable() bool {
	if it.scan == nil {
		return false
	}
	if it.scan.Err == nil && it.db.tree.Current() == nil {
		it.scan.Key, it.scan.Err = nil, ErrClosed
	}
	return it.scan.Err == nil
}

// refuseMove is the result of a move that is not usable. A move after Close is an error.
func (it *Iterator) refuseMove() bool {
	it.err = cmp.Or(it.Err(), ErrClosed)
	return false
}

func (it *Iterator) onKey() bool { return it.scan != nil && it.scan.Key != nil }

// Valid reports whether the iterator is on a key. It is not before its first move, past either end,
// after an error, or once it or its store is closed.
func (it *Iterator) Valid() bool { return it.usable() && it.scan.Key != nil }

// Key returns the current key, or nil if there is none. The bytes are valid
// until the next move or Close, and must not be changed.
func (it *Iterator) Key() []byte {
	if !it.onKey() {
		return nil
	}
	key := it.scan.Key
	return key[min(len(it.prefix), len(key)):len(key):len(key)]
}

// Value returns the current value, on the same terms as Key. If it has to read
// the value and that fails, it returns nil and stops the iterator.
func (it *Iterator) Value() []byte {
	if !it.onKey() || it.scan.Newest.Separated && !it.scan.ReadValue() {
		return nil
	}
	return it.scan.Newest.Value
}

// ValueSize returns the length of the current value, or 0 if there is none. It does not read the value.
func (it *Iterator) ValueSize() int {
	if !it.onKey() {
		return 0
	}
	return it.scan.Newest.Len()
}

// Expiry returns when the current key expires; the zero time is never.
func (it *Iterator) Expiry() time.Time {
	if !it.onKey() {
		return time.Time{}
	}
	return expiryTime(it.scan.Newest.Kind == entry.Expiring, it.scan.Newest.Expiry)
}

// All yields every key and value, from the first. Their bytes are valid as long as
// those of Key. All does not close the iterator; check Err or Close afterwards.
func (it *Iterator) All() iter.Seq2[[]byte, []byte] { return it.all(true) }

// Backward is All from the last key to the first.
func (it *Iterator) Backward() iter.Seq2[[]byte, []byte] { return it.all(false) }

func (it *Iterator) all(forward bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for on := it.seek(nil, forward); on; on = it.step(forward) {
			if value := it.Value(); !it.onKey() || !yield(it.Key(), value) {
				return
			}
		}
	}
}

// Err returns the error that stopped the iterator, if any.
func (it *Iterator) Err() error {
	if it.scan == nil {
		return it.err
	}
	it.usable()
	return it.scan.Err
}

// Close releases the iterator, and returns what Err does.
func (it *Iterator) Close() error {
	it.err = it.Err()
	if it.scan != nil {
		it.scan.Close()
		it.scan = nil
		it.db.iterators.Add(-1)
	}
	return it.err
}
