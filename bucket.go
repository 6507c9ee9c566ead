package siftdb

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// A bucket's prefix is bucketMarker, the name with each zero byte escaped, and bucketNameEnd.
// So no prefix starts another, and buckets sort as their names do.
const (
	bucketMarker  = "\xff\xffbk:"
	escapedZero   = "\x00\xff"
	bucketNameEnd = "\x00\x01"

	maxBucketNameSize = 255
)

// A bucket says which keys a reader or a writer works on. The zero bucket is the whole store.
type bucket struct {
	prefix []byte
	err    error // why the name was refused
}

var wholeStore bucket

func newBucket(name string) bucket {
	switch {
	case name == "":
		return bucket{err: fmt.Errorf("%w: the bucket's name is empty", ErrEmptyKey)}
	case len(name) > maxBucketNameSize:
		return bucket{err: fmt.Errorf("%w: a bucket name of %d bytes, where the limit is %d", ErrTooLarge, len(name), maxBucketNameSize)}
	}
	return bucket{prefix: []byte(bucketMarker + strings.ReplaceAll(name, "\x00", escapedZero) + bucketNameEnd)}
}

// storedRange returns the stored keys that r stands for. The prefix itself is
// not among them, since it would be the bucket's empty key.
func (b *bucket) storedRange(r Range) keys.Range {
	if b.prefix == nil {
		return keys.Range(r)
	}
	span := keys.Range{Start: slices.Concat(b.prefix, r.Start), End: slices.Concat(b.prefix, r.End)}
	if len(r.Start) == 0 {
		span.Start = append(span.Start, 0)
	}
	if len(r.End) == 0 {
		span.End[len(span.End)-1]++
	}
	return span
}

// Bucket returns a view of the keys in the bucket with this name, which is 1 to 255 bytes long.
// With any other name, the view's calls fail with ErrEmptyKey or ErrTooLarge.
//
// A bucket is the keys that start with a prefix made from its name. So it need not be created,
// and the view's DeleteAll removes it. Inside it, keys, ranges and errors are as in a store of
// its own, except that MaxKeySize and a PrefixRule apply to the key with its prefix.
// The view needs no closing, and may be kept and shared like the store.
func (db *DB) Bucket(name string) ReadWriter {
	b := newBucket(name)
	return &readWriter{reader{db: db, bucket: &b}, writer{store: db, bucket: b}}
}

// Bucket is DB.Bucket within the transaction.
func (tx *Tx) Bucket(name string) ReadWriter {
	view, b := tx.readWriter, newBucket(name)
	view.reader.bucket, view.writer.bucket = &b, b
	return &view
}

// Bucket is DB.Bucket as of the snapshot.
func (s *Snapshot) Bucket(name string) Reader {
	view := s.reader
	view.bucket = new(newBucket(name))
	return &view
}

// Bucket returns a Writer that adds to b the writes of DB.Bucket.
func (b *Batch) Bucket(name string) Writer { return &writer{batch: b, bucket: newBucket(name)} }

// Bucket returns a Writer that adds to l the writes of DB.Bucket.
func (l *Loader) Bucket(name string) Writer {
	return &writer{stream: l.stream, bucket: newBucket(name)}
}

// Bucket returns a Writer that adds to in the writes of DB.Bucket.
func (in *Ingestion) Bucket(name string) Writer {
	return &writer{stream: in.stream, bucket: newBucket(name)}
}

// Buckets returns the names of the buckets that hold a key, in order.
func (db *DB) Buckets() (names []string, _ error) {
	it := db.NewIterator(Prefix([]byte(bucketMarker)))
	it.LazyValues()
	for on := it.First(); on; {
		if name, _, ok := SplitBucket(it.Key()); ok {
			names = append(names, name)
			on = it.SeekGE(BucketRange(name).End)
		} else {
			on = it.Next()
		}
	}
	if err := it.Close(); err != nil {
		return nil, err
	}
	return names, nil
}

// BucketRange returns the range of the whole store in which a bucket's keys lie, for
// calls such as Compact and Estimate. If no bucket can have the name, the range holds nothing.
func BucketRange(name string) Range {
	b := newBucket(name)
	if b.err != nil {
		return noKeys()
	}
	return Prefix(b.prefix)
}

// SplitBucket takes a key as the whole store has it, and returns its bucket's name and the
// key within that bucket, which is a part of stored. It reports false for a key of no bucket.
func SplitBucket(stored []byte) (name string, key []byte, ok bool) {
	rest, marked := bytes.CutPrefix(stored, []byte(bucketMarker))
	if !marked {
		return "", nil, false
	}
	escaped, key, _ := bytes.Cut(rest, []byte(bucketNameEnd))
	name = strings.ReplaceAll(string(escaped), escapedZero, "\x00")
	if b := newBucket(name); len(key) == 0 || !bytes.Equal(b.prefix, stored[:len(stored)-len(key)]) {
		return "", nil, false
	}
	return name, key, true
}
