package keyspace

import (
	"bytes"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/internal/server/overlay"
)

// largeReadBytes is the size from which readers of parts of values take turns.
const largeReadBytes = 1 << 20

// View reads a consistent state of the keyspace. The zero View is closed, and a
// closed View can be opened again. It is not safe for concurrent use.
type View struct {
	keyspace   *Keyspace
	leadership cluster.Leadership
	store      overlay.Overlay // only a Tx writes to it
	filters    diskbloom.View
	isTx       bool
}

// Open takes a new snapshot of ks. It does nothing if v is already open.
func (v *View) Open(ks *Keyspace) {
	if !v.store.IsOpen() {
		v.open(ks, ks.backend.Snapshot())
		v.leadership = ks.backend.Leadership()
	}
}

func (v *View) open(ks *Keyspace, snapshot *siftdb.Snapshot) {
	v.keyspace = ks
	v.store.Open(snapshot)
	v.filters.Reset(&v.store)
}

// Close releases the snapshot. It does nothing if v is already closed.
func (v *View) Close() {
	if v.store.IsOpen() {
		v.store.Close()
		v.filters.Reset(&v.store)
	}
}

// Now returns the time against which v checks expiry.
func (v *View) Now() time.Time { return v.store.Now() }

// IsPast reports whether expiry is at or before Now. The zero time means no expiry, and is never past.
func (v *View) IsPast(expiry time.Time) bool { return overlay.HasExpired(expiry, v.Now()) }

// Get returns key's string. The caller must not change it, and may use it until its next
// call. If key holds a filter, Get returns ErrWrongType.
func (v *View) Get(key []byte) (value []byte, found bool, err error) {
	if value, found, err = v.store.Get(key); found || err != nil {
		return value, found, err
	}
	return nil, false, v.refuseFilter(key)
}

// GetShort is Get for a caller that provides the memory for a long string. If the
// string is long, value is nil and length is not 0, and the caller can use Append.
func (v *View) GetShort(key []byte) (value []byte, length int, found bool, err error) {
	if value, length, found, err = v.store.GetShort(key); found || err != nil {
		return value, length, found, err
	}
	return nil, 0, false, v.refuseFilter(key)
}

// Append appends to dst the long string that GetShort has found.
func (v *View) Append(dst, key []byte) ([]byte, error) { return v.store.AppendStored(dst, key) }

// Examine is Get for a caller that needs only a part of the string, or a fact about it. It calls fn
// unless there is an error. However many clients do that at once, only a few large strings are in memory.
func (v *View) Examine(key []byte, fn func(value []byte, found bool)) error {
	length, found, err := v.Length(key)
	if length >= largeReadBytes && !v.isTx { // all writers would wait with a Tx
		v.keyspace.largeReads <- struct{}{}
		defer func() { <-v.keyspace.largeReads }()
	}
	var value []byte
	if found {
		value, found, err = v.store.Get(key)
	}
	if err == nil {
		fn(value, found)
	}
	return err
}

// Length returns the length of key's string. If key holds a filter, Length returns ErrWrongType.
func (v *View) Length(key []byte) (length int, found bool, err error) {
	if length, found, err = v.store.Size(key); found || err != nil {
		return length, found, err
	}
	return 0, false, v.refuseFilter(key)
}

// Equals reports whether key holds this string. If key holds a filter, Equals returns ErrWrongType.
func (v *View) Equals(key, want []byte) (bool, error) {
	if length, found, err := v.Length(key); !found || length != len(want) {
		return false, err
	}
	value, _, err := v.store.Get(key)
	return err == nil && bytes.Equal(value, want), err
}

// refuseFilter returns ErrWrongType if key holds a filter.
func (v *View) refuseFilter(key []byte) error {
	f, err := v.filters.Open(key)
	if f != nil {
		return ErrWrongType
	}
	return err
}

// Filter returns key's filter, or nil if key does not exist. The filter is valid
// until another key is used. If key holds a string, Filter returns ErrWrongType.
func (v *View) Filter(key []byte) (*diskbloom.Filter, error) {
	f, err := v.filters.Open(key)
	if f != nil || err != nil {
		return f, err
	}
	_, isString, err := v.store.Size(key)
	if isString {
		err = ErrWrongType
	}
	return nil, err
}

// Lookup returns key's type and expiry. The zero time means no expiry.
func (v *View) Lookup(key []byte) (Type, time.Time, error) {
	expiry, found, err := v.store.Expiry(key)
	if found || err != nil {
		return String, expiry, err
	}
	f, err := v.filters.Open(key)
	if f == nil {
		return None, time.Time{}, err
	}
	expiry, err = f.Expiry()
	return Filter, expiry, err
}

// Exists reports whether key holds a string or a filter.
func (v *View) Exists(key []byte) (bool, error) {
	keyType, _, err := v.Lookup(key)
	return keyType != None, err
}
