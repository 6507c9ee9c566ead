package siftdb

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// A ReadWriter both reads and writes. It is a *DB, a *Tx, or a bucket of one of them.
type ReadWriter interface {
	Reader
	Writer
	Add(key []byte, delta int64) (int64, error)
}

// A readWriter is the one implementation of ReadWriter.
type readWriter struct {
	reader
	writer
}

// Add adds delta to the counter at key, and returns the sum. A counter is a 64-bit integer in
// decimal, with no plus sign, spaces or leading zeros. An absent key counts as 0, and an expiry
// is kept. If the value is other text or the sum overflows, Add fails with ErrNotCounter and
// writes nothing.
//
// On the store Add is atomic, and as durable as any write. After an I/O error it may
// or may not have been applied. In a transaction it is a read and a write.
func (rw *readWriter) Add(key []byte, delta int64) (sum int64, err error) {
	if rw.reader.tx != nil {
		return rw.addInTx(key, delta)
	}
	if err = rw.db.writable(); err == nil {
		err = rw.db.Update(context.Background(), func(tx *Tx) (err error) {
			tx.reader.bucket, tx.writer.bucket = rw.reader.bucket, rw.writer.bucket
			sum, err = tx.addInTx(key, delta)
			return err
		})
	}
	if err != nil {
		return 0, err
	}
	return sum, nil
}

func (rw *readWriter) addInTx(key []byte, delta int64) (int64, error) {
	var text [len("-9223372036854775808")]byte
	l := read.Lookup{WantValue: true, Value: text[:0]}
	var old int64
	switch err := rw.lookup(key, &l); {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return 0, rw.refuse(err)
	default:
		old, err = strconv.ParseInt(string(l.Value), 10, 64)
		if err != nil || strconv.FormatInt(old, 10) != string(l.Value) {
			return 0, fmt.Errorf("%w: the value is %.40q", ErrNotCounter, l.Value)
		}
	}
	sum := old + delta
	if sum < old != (delta < 0) {
		return 0, fmt.Errorf("%w: adding %d to %d overflows", ErrNotCounter, delta, old)
	}
	change := entry.Write{Key: key, Value: strconv.AppendInt(text[:0], sum, 10)}
	if l.Expires {
		change.Kind, change.Expiry = entry.Expiring, l.Expiry
	}
	if err := rw.write(&change, nil); err != nil {
		return 0, err
	}
	return sum, nil
}
