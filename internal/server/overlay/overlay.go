// Package overlay lays writes that are not committed yet over a snapshot of the store.
//
// It is the server's transaction. The server is its store's only writer, so it
// needs no check for conflicts. It needs three things that siftdb.Tx lacks: a value
// that is changed many times is held and committed once, the writes of one request
// can be undone, and every read checks expiry against the same time.
package overlay

import (
	"bytes"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

const (
	// LargeBytes is the size from which a value is shared rather than copied, and its memory is not reused.
	LargeBytes = 64 << 10

	// shortValueBytes is the longest value that GetShort reads, and the most that Close keeps of the buffer for reads.
	shortValueBytes = 4 << 10

	// Close keeps the memory of this many writes, if their keys and values are this short.
	maxRetainedWrites = 10_000
	maxRetainedBytes  = 256
)

var seed = maphash.MakeSeed()

// An Overlay is for one goroutine at a time. The zero Overlay is closed, and a closed one can be opened again.
type Overlay struct {
	snapshot *siftdb.Snapshot
	now      time.Time
	below    []*Overlay // see Stack; oldest first
	value    []byte     // reused by Get

	// A write's position is its index in writes plus one, so 0 means none.
	writes []write
	newest map[uint64]int // by the hash of a key, the position of the last write with that hash
	state
	savepoint state
	limit     int // on the bytes written since the savepoint
	maxSize   int // of all writes
}

// state is what Rollback restores.
type state struct {
	count     int // of writes
	size      int // about the memory that they take
	clearedAt int // the position of the last DeleteAll
}

// Open starts to read snapshot, which Close will close.
func (o *Overlay) Open(snapshot *siftdb.Snapshot) {
	o.snapshot, o.now = snapshot, private.API.SnapshotTime(snapshot)
}

// Stack puts the writes of an earlier overlay beneath o's own, and above those that were stacked before. They are
// on their way to the store, so the snapshot may lack them. The earlier overlay must stay open and unchanged while o is read.
func (o *Overlay) Stack(earlier *Overlay) { o.below = append(o.below, earlier) }

// IsOpen reports whether Open has been called since the last Close.
func (o *Overlay) IsOpen() bool { return o.snapshot != nil }

// Close discards the writes, and closes the snapshot.
func (o *Overlay) Close() {
	o.snapshot.Close()
	o.snapshot, o.below = nil, o.below[:0]
	if cap(o.value) > shortValueBytes {
		o.value = nil
	}
	if cap(o.writes) > maxRetainedWrites {
		o.writes, o.newest = nil, nil
	}
	for i := range o.writes {
		o.writes[i].release()
	}
	clear(o.newest)
	o.writes, o.state, o.savepoint = o.writes[:0], state{}, state{}
}

// Now returns the time against which expiry is checked. It is in whole milliseconds.
func (o *Overlay) Now() time.Time { return o.now }

// HasExpired reports whether expiry is at or before now. The zero time means no expiry.
func HasExpired(expiry, now time.Time) bool { return !expiry.IsZero() && !expiry.After(now) }

// Advance lets o see what has been committed since it was opened, which must include the stacked writes. Now stays as it is.
func (o *Overlay) Advance() {
	private.API.Advance(o.snapshot)
	o.below = o.below[:0]
}

// position returns the position of the last write to key since the last DeleteAll, or 0.
func (o *Overlay) position(key []byte, hash uint64) int {
	for at := o.newest[hash]; at > o.clearedAt; at = o.writes[at-1].sameHash {
		if bytes.Equal(o.writes[at-1].key, key) {
			return at
		}
	}
	return 0
}

var absent = write{kind: siftdb.ChangeDelete}

// find returns the write that decides key's value, or nil if the snapshot does.
func (o *Overlay) find(key []byte) *write {
	if o.count == 0 && len(o.below) == 0 {
		return nil
	}
	hash := maphash.Bytes(seed, key)
	w := o.findOwn(key, hash)
	for i := len(o.below) - 1; w == nil && i >= 0; i-- {
		if w = o.below[i].findOwn(key, hash); w != nil && HasExpired(w.expiry, o.now) {
			return &absent
		}
	}
	return w
}

func (o *Overlay) findOwn(key []byte, hash uint64) *write {
	if at := o.position(key, hash); at > 0 {
		return &o.writes[at-1]
	} else if o.clearedAt > 0 {
		return &absent
	}
	return nil
}

// Get returns key's value. The caller must not change it, and may use it until its next call of Get or of a write.
func (o *Overlay) Get(key []byte) (value []byte, found bool, err error) {
	if w := o.find(key); w != nil {
		return w.value, w.isPut(), nil
	}
	value, err = o.snapshot.AppendValue(o.value[:0], key)
	if cap(value) < LargeBytes {
		o.value = value
	}
	return value, err == nil, ignoreNotFound(err)
}

// GetShort is Get, but it leaves a long value in the store, and returns only its size.
func (o *Overlay) GetShort(key []byte) (value []byte, size int, found bool, err error) {
	if w := o.find(key); w != nil {
		return w.value, len(w.value), w.isPut(), nil
	}
	buffer := slices.Grow(o.value[:0], shortValueBytes)[:shortValueBytes]
	o.value = buffer
	size, err = private.API.ReadInto(o.snapshot, buffer, key)
	if err == nil && size <= len(buffer) {
		value = buffer[:size]
	}
	return value, size, err == nil, ignoreNotFound(err)
}

// AppendStored appends to dst a value that GetShort has left in the store.
func (o *Overlay) AppendStored(dst, key []byte) ([]byte, error) {
	return o.snapshot.AppendValue(dst, key)
}

// Size returns the length of key's value, without reading a large one.
func (o *Overlay) Size(key []byte) (size int, found bool, err error) {
	if w := o.find(key); w != nil {
		return len(w.value), w.isPut(), nil
	}
	size, err = o.snapshot.ValueSize(key)
	return size, err == nil, ignoreNotFound(err)
}

// Expiry returns when key expires, or the zero time if it never does.
func (o *Overlay) Expiry(key []byte) (expiry time.Time, found bool, err error) {
	if w := o.find(key); w != nil {
		return w.expiry, w.isPut(), nil
	}
	expiry, err = o.snapshot.Expiry(key)
	return expiry, err == nil, ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if err == nil || errors.Is(err, siftdb.ErrNotFound) {
		return nil
	}
	return err
}
