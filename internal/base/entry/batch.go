package entry

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
)

// Limits, in bytes.
const (
	MaxValueSize = 256 << 20
	MaxBatchSize = 1 << 30
)

// maxHeaderBytes is the most that comes before a write's key: its kind and three varints.
const maxHeaderBytes = 1 + 3*binary.MaxVarintLen64

// A Write is one change. A RangeTombstone has its start in Key and its end in Value.
type Write struct {
	Kind       Kind
	Expiry     int64 // Unix milliseconds, if Kind is Expiring
	Key, Value []byte
}

// Range returns what a RangeTombstone deletes.
func (w *Write) Range() keys.Range { return keys.Range{Start: w.Key, End: w.Value} }

// CheckKey refuses a key that no store can hold.
func CheckKey(key []byte) error { return CheckKeyWithPrefix(nil, key) }

// CheckKeyWithPrefix refuses a key that is empty, or that is too long once prefix is put before it.
func CheckKeyWithPrefix(prefix, key []byte) error {
	if len(key) == 0 || len(prefix)+len(key) > keys.MaxSize {
		return keyError(prefix, key)
	}
	return nil
}

func keyError(prefix, key []byte) error {
	if len(key) == 0 {
		return base.ErrEmptyKey
	}
	return tooLarge("key", len(key), keys.MaxSize-len(prefix))
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: a %s of %d bytes, where the limit is %d", base.ErrTooLarge, what, size, limit)
}

// Check refuses a write that is past the limits.
func (w *Write) Check() error { return w.checkWithPrefix(nil) }

func (w *Write) checkWithPrefix(prefix []byte) error {
	if w.Kind == RangeTombstone {
		// The bound that follows the longest key is one byte longer than it.
		if size := max(len(w.Key), len(w.Value)); size > keys.MaxSize+1 {
			return tooLarge("range bound", size, keys.MaxSize+1)
		}
		return nil
	}
	if len(w.Value) > MaxValueSize {
		return tooLarge("value", len(w.Value), MaxValueSize)
	}
	return CheckKeyWithPrefix(prefix, w.Key)
}

// Decode sets w to the write at the start of data, into which it then points.
// It returns the write's encoded size, or 0 if it is malformed.
func (w *Write) Decode(data []byte) int {
	if len(data) < 3 {
		return 0
	}
	// Most writes have one-byte lengths and no deadline.
	keySize, valueSize, at := uint64(data[1]), uint64(data[2]), 3
	w.Kind = Kind(data[0])
	if keySize|valueSize >= 0x80 || w.Kind == Expiring {
		var fields [3]uint64
		count := 2
		if w.Kind == Expiring {
			count = 3
		}
		at = 1
		for i := range count {
			field, n := binary.Uvarint(data[at:])
			if n <= 0 {
				return 0
			}
			fields[i], at = field, at+n
		}
		keySize, valueSize, w.Expiry = fields[0], fields[1], int64(fields[2])
	}
	if rest := uint64(len(data) - at); w.Kind > RangeTombstone || keySize > rest || valueSize > rest-keySize {
		return 0
	}
	keyEnd := at + int(keySize)
	end := keyEnd + int(valueSize)
	w.Key, w.Value = data[at:keyEnd:keyEnd], data[keyEnd:end:end]
	return end
}

// A Batch is a list of encoded writes. The same bytes go to the log and to the
// memtable. The zero Batch is empty.
type Batch struct {
	Data  []byte
	Count int
}

// SharedBatchBytes is the size from which a memtable keeps a batch's Data instead of a copy.
const SharedBatchBytes = 16 << 20

// Emptied returns an empty batch that reuses b's memory, unless a memtable may have kept that.
func (b *Batch) Emptied() Batch {
	if len(b.Data) >= SharedBatchBytes {
		return Batch{}
	}
	return Batch{Data: b.Data[:0]}
}

// Add appends a copy of w, or refuses it and changes nothing.
func (b *Batch) Add(w *Write) error { return b.AddWithPrefix(nil, w) }

// AddWithPrefix is Add with prefix put before the key of w, which must not be a RangeTombstone.
func (b *Batch) AddWithPrefix(prefix []byte, w *Write) error {
	if err := w.checkWithPrefix(prefix); err != nil {
		return err
	}
	data := append(b.Data, byte(w.Kind)) //nolint:gocritic // b.Data changes only if w fits
	data = binary.AppendUvarint(data, uint64(len(prefix)+len(w.Key)))
	data = binary.AppendUvarint(data, uint64(len(w.Value)))
	if w.Kind == Expiring {
		data = binary.AppendUvarint(data, uint64(w.Expiry))
	}
	size := len(data) + len(prefix) + len(w.Key) + len(w.Value)
	if size > MaxBatchSize {
		return tooLarge("batch", size, MaxBatchSize)
	}
	// The batch doubles before the next header could make append grow it. That grows
	// by a quarter, which leaves four times a large batch's size as garbage.
	if room := size + maxHeaderBytes; room > cap(data) {
		data = append(make([]byte, 0, max(room, min(2*len(data), MaxBatchSize+maxHeaderBytes))), data...)
	}
	if len(prefix) > 0 {
		data = append(data, prefix...)
	}
	b.Data = append(append(data, w.Key...), w.Value...)
	b.Count++
	return nil
}

// ParseBatch checks that data is a list of writes within the limits.
func ParseBatch(data []byte) (b Batch, ok bool) {
	var w Write
	for rest := data; len(rest) > 0; b.Count++ {
		n := w.Decode(rest)
		if n == 0 || w.Check() != nil {
			return Batch{}, false
		}
		rest = rest[n:]
	}
	b.Data = data
	return b, true
}

// Writes yields the writes of data, which must be well formed.
func Writes(data []byte) iter.Seq[*Write] {
	return func(yield func(*Write) bool) {
		var w Write
		for rest := data; len(rest) > 0; {
			rest = rest[w.Decode(rest):]
			if !yield(&w) {
				return
			}
		}
	}
}

// Size measures some writes in the two ways in which they fill a memtable.
type Size struct{ Bytes, Writes int }

// Add adds the size of b.
func (s *Size) Add(b Batch) { s.Bytes, s.Writes = s.Bytes+len(b.Data), s.Writes+b.Count }

// OnlyDeletes reports whether every write of b is a deletion.
func (b *Batch) OnlyDeletes() bool {
	for w := range Writes(b.Data) {
		if w.Kind != Tombstone && w.Kind != RangeTombstone {
			return false
		}
	}
	return true
}
