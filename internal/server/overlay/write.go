package overlay

import (
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/siftdb/siftdb"
)

// writeOverhead is about the memory that a write takes besides its key and value.
const writeOverhead = 160

// ErrTooLarge means that a write would pass the limit that was given to SetSavepoint.
var ErrTooLarge = errors.New("the request writes more than the server's limit")

// A write is one change. A range deletion has its start in key and its end in value.
type write struct {
	kind     siftdb.ChangeKind
	key      []byte
	value    []byte
	expiry   time.Time
	shared   bool // value is the caller's memory
	replaced bool // a later write has the same key

	hash     uint64
	sameHash int // the position of the previous write whose key has this hash
	sameKey  int // the position of the previous write of this key
}

func (w *write) isPut() bool { return w.kind == siftdb.ChangePut }

// release empties w, and keeps its memory if that is small.
func (w *write) release() {
	if w.shared || max(cap(w.key), cap(w.value)) > maxRetainedBytes {
		*w = write{}
	}
	*w = write{key: w.key[:0], value: w.value[:0]}
}

// SetSavepoint sets the state to which Rollback returns. Once more than limit bytes have been written after it,
// further writes fail with ErrTooLarge, so one value of any size fits. A write also fails if it would make the batch pass maxSize.
func (o *Overlay) SetSavepoint(limit, maxSize int) {
	o.savepoint, o.limit, o.maxSize = o.state, limit, maxSize
}

// Rollback undoes the writes since the savepoint.
func (o *Overlay) Rollback() {
	for i := o.count - 1; i >= o.savepoint.count; i-- {
		w := &o.writes[i]
		if w.kind != siftdb.ChangeDeleteRange {
			o.newest[w.hash] = w.sameHash
		}
		if w.sameKey > 0 {
			o.writes[w.sameKey-1].replaced = false
		}
		w.release()
	}
	o.writes, o.state = o.writes[:o.savepoint.count], o.savepoint
}

// BytesWritten returns about the memory that the writes take. It is 0 only if there are none.
func (o *Overlay) BytesWritten() int { return o.size }

// BatchBytes returns the size of the writes' keys and values.
func (o *Overlay) BatchBytes() int { return o.size - o.count*writeOverhead }

// SinceSavepoint reports whether there are writes since the savepoint, and whether one of them is a put.
func (o *Overlay) SinceSavepoint() (wrote, put bool) {
	for i := o.savepoint.count; i < o.count && !put; i++ {
		put = o.writes[i].isPut()
	}
	return o.count > o.savepoint.count, put
}

// IsCleared reports whether the writes include a DeleteAll.
func (o *Overlay) IsCleared() bool { return o.clearedAt > 0 }

// checkRoom returns ErrTooLarge unless the writes may grow by size bytes.
func (o *Overlay) checkRoom(size int) error {
	if o.size-o.savepoint.size > o.limit || size > o.maxSize-writeOverhead-o.size {
		return ErrTooLarge
	}
	return nil
}

func (o *Overlay) appendWrite(key []byte) *write {
	o.writes = slices.Grow(o.writes, 1)[:o.count+1]
	w := &o.writes[o.count]
	w.key = append(w.key, key...)
	o.count++
	o.size += len(key) + writeOverhead
	return w
}

// writeFor returns a write of key that may be changed. That is a new one, unless there is one since the savepoint.
func (o *Overlay) writeFor(key []byte) *write {
	hash := maphash.Bytes(seed, key)
	at := o.position(key, hash)
	if at > o.savepoint.count {
		return &o.writes[at-1]
	}
	if at > 0 {
		o.writes[at-1].replaced = true
	}
	if o.newest == nil {
		o.newest = map[uint64]int{}
	}
	w := o.appendWrite(key)
	w.hash, w.sameHash, w.sameKey = hash, o.newest[hash], at
	o.newest[hash] = o.count
	return w
}

// buffer returns the memory of w's value, emptied, if it may be written to. Since size counts
// only the lengths of values, a long buffer is not kept for a value that may be short.
func (w *write) buffer() []byte {
	if w.shared || cap(w.value) > maxRetainedBytes {
		return nil
	}
	return w.value[:0]
}

func (o *Overlay) set(w *write, kind siftdb.ChangeKind, value []byte, shared bool, expiry time.Time) {
	o.size += len(value) - len(w.value)
	w.kind, w.value, w.shared, w.expiry = kind, value, shared, expiry
}

// Put sets key's value and expiry. The expiry must be zero, or after Now. Put
// shares a value of LargeBytes or more, which must then not change until Close.
func (o *Overlay) Put(key, value []byte, expiry time.Time) error {
	if err := o.checkRoom(len(key) + len(value)); err != nil {
		return err
	}
	w, shared := o.writeFor(key), len(value) >= LargeBytes
	if !shared {
		value = append(w.buffer(), value...)
	}
	o.set(w, siftdb.ChangePut, value, shared, expiry)
	return nil
}

// Copy gives target the value and the expiry of source, which must exist.
func (o *Overlay) Copy(source, target []byte) error {
	_, err := o.copy(source, target, 0)
	return err
}

// copy returns a write of target, which owns a copy of source's value with room for size bytes. A key that does not exist counts as empty.
func (o *Overlay) copy(source, target []byte, size int) (*write, error) {
	expiry, _, err := o.Expiry(source)
	if err != nil {
		return nil, err
	}
	pending := o.find(source) != nil
	value, _, err := o.Get(source)
	if err == nil {
		err = o.checkRoom(len(target) + max(len(value), size))
	}
	if err != nil {
		return nil, err
	}
	w := o.writeFor(target)
	if pending || len(value) < LargeBytes { // otherwise Get has allocated it
		value = append(slices.Grow(w.buffer(), max(len(value), size)), value...)
	}
	o.set(w, siftdb.ChangePut, value, false, expiry)
	return w, nil
}

// edit returns a write that owns key's present value.
func (o *Overlay) edit(key []byte, size int) (*write, error) {
	at := o.position(key, maphash.Bytes(seed, key))
	if at <= o.savepoint.count || o.writes[at-1].shared {
		return o.copy(key, key, size)
	}
	w := &o.writes[at-1]
	return w, o.checkRoom(size - len(w.value))
}

// Edit returns key's value, for the caller to change before its next call. It first lengthens
// the value with zeros to size bytes. It creates a key that does not exist, and keeps an expiry.
func (o *Overlay) Edit(key []byte, size int) ([]byte, error) {
	w, err := o.edit(key, size)
	if err != nil {
		return nil, err
	}
	o.set(w, siftdb.ChangePut, append(w.value, make([]byte, max(size-len(w.value), 0))...), false, w.expiry)
	return w.value, nil
}

// SetExpiry changes the expiry of key, which must exist.
func (o *Overlay) SetExpiry(key []byte, expiry time.Time) error {
	w, err := o.edit(key, 0)
	if err == nil {
		w.expiry = expiry
	}
	return err
}

// Delete removes key.
func (o *Overlay) Delete(key []byte) error {
	err := o.checkRoom(len(key))
	if err == nil {
		w := o.writeFor(key)
		o.set(w, siftdb.ChangeDelete, w.buffer(), false, time.Time{})
	}
	return err
}

// DeleteRange removes the keys in r when the writes are committed. Reads do not
// see that, so it is for keys that the caller will never read or write again.
func (o *Overlay) DeleteRange(r siftdb.Range) error {
	err := o.checkRoom(len(r.Start) + len(r.End))
	if err == nil {
		w := o.appendWrite(r.Start)
		o.set(w, siftdb.ChangeDeleteRange, append(w.buffer(), r.End...), false, time.Time{})
	}
	return err
}

// DeleteAll removes every key.
func (o *Overlay) DeleteAll() error {
	err := o.DeleteRange(siftdb.Range{})
	if err == nil {
		o.clearedAt = o.count
	}
	return err
}

// AddTo adds the writes to a batch, without those that later ones have undone. The batch remembers any error.
func (o *Overlay) AddTo(batch *siftdb.Batch) {
	for i := max(o.clearedAt-1, 0); i < o.count; i++ {
		switch w := &o.writes[i]; {
		case w.replaced:
		case i+1 == o.clearedAt:
			_ = batch.DeleteAll()
		case w.kind == siftdb.ChangeDeleteRange:
			_ = batch.DeleteRange(siftdb.Range{Start: w.key, End: w.value})
		case w.kind == siftdb.ChangeDelete:
			_ = batch.Delete(w.key)
		default:
			_ = batch.PutUntil(w.key, w.value, w.expiry)
		}
	}
}
