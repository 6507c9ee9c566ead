package crash

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

// writer is what DB, Batch and Tx have in common.
type writer interface {
	Put(key, value []byte) error
	PutUntil(key, value []byte, t time.Time) error
	Delete(key []byte) error
	DeleteRange(r siftdb.Range) error
	DeleteAll() error
}

// A state implements writer, so that a test can apply the same edits to it and to a
// store.

func (s state) Put(key, value []byte) error { return s.PutUntil(key, value, time.Time{}) }

func (s state) PutUntil(key, value []byte, t time.Time) error {
	s[string(key)] = entry{string(value), millis(t)}
	return nil
}

func (s state) Delete(key []byte) error {
	delete(s, string(key))
	return nil
}

func (s state) DeleteRange(r siftdb.Range) error {
	maps.DeleteFunc(s, func(key string, _ entry) bool { return harness.Within(key, r) })
	return nil
}

func (s state) DeleteAll() error {
	clear(s)
	return nil
}

type edit func(writer) error

func applyAll(w writer, edits []edit) error {
	for _, e := range edits {
		if err := e(w); err != nil {
			return err
		}
	}
	return nil
}

// Workloads use one bucket.
const bucketName = "b"

var bucketPrefix = string(siftdb.BucketRange(bucketName).Start)

// bucket returns a copy of what s holds in the bucket.
func (s state) bucket() state {
	bucket := state{}
	for stored, e := range s {
		if key, ok := strings.CutPrefix(stored, bucketPrefix); ok {
			bucket[key] = e
		}
	}
	return bucket
}

func (s state) setBucket(bucket state) {
	maps.DeleteFunc(s, func(stored string, _ entry) bool { return strings.HasPrefix(stored, bucketPrefix) })
	for key, e := range bucket {
		s[bucketPrefix+key] = e
	}
}

// inBucket returns an edit that makes e in the bucket.
func inBucket(e edit) edit {
	return func(w writer) error {
		switch w := w.(type) {
		case *siftdb.DB:
			return e(w.Bucket(bucketName))
		case *siftdb.Batch:
			return e(w.Bucket(bucketName))
		case *siftdb.Ingestion:
			return e(w.Bucket(bucketName))
		case *siftdb.Tx:
			return e(w.Bucket(bucketName))
		}
		bucket := w.(state).bucket()
		defer w.(state).setBucket(bucket)
		return e(bucket)
	}
}

// longestTTL is the longest time to live that a workload gives an entry.
const longestTTL = 5 * time.Second

func randomEdit(r *rand.Rand) edit {
	first := r.IntN(keyCount)
	key := keys[first]
	switch n := r.IntN(400); {
	case n < 280:
		value := randomValue(r)
		return func(w writer) error { return w.Put(key, value) }
	case n < 330:
		value, until := randomValue(r), time.Now().Add(time.Duration(r.Int64N(int64(longestTTL)))).Truncate(time.Millisecond)
		return func(w writer) error { return w.PutUntil(key, value, until) }
	case n < 385:
		return func(w writer) error { return w.Delete(key) }
	case n < 399:
		span := siftdb.Range{Start: key}
		if end := first + 1 + r.IntN(groupSize); end < keyCount {
			span.End = keys[end]
		}
		return func(w writer) error { return w.DeleteRange(span) }
	default:
		return writer.DeleteAll
	}
}

// randomValue returns a value that is half random bytes and half zeros, so that it
// compresses but still takes up space. Some values span several sectors, and a few are
// larger than the memtable.
func randomValue(r *rand.Rand) []byte {
	size := r.IntN(400)
	switch n := r.IntN(100); {
	case n < 5:
		return nil
	case n < 12:
		size = 1500
	case n < 13:
		size = 5000
	}
	value := fmt.Appendf(nil, "%08x", r.Uint32())
	for range size / 2 {
		value = append(value, byte(r.Uint32()))
	}
	return append(value, make([]byte, size/2)...)
}
