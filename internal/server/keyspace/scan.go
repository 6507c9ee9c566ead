package keyspace

import (
	"bytes"
	"errors"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/internal/server/overlay"
)

// Entry describes a key that Scan found. Key is valid only during the callback.
type Entry struct {
	Key    []byte
	Type   Type
	Expiry time.Time
}

// A cursor merges strings and filters in key order, so a key whose type changes between two scans keeps its position.
type cursor struct{ strings, filters *overlay.Iterator }

func headerKey(name []byte) []byte { return append([]byte(diskbloom.HeaderPrefix), name...) }

// newCursor returns a cursor for the keys that start with prefix. The caller must close it.
func (v *View) newCursor(prefix []byte) cursor {
	return cursor{v.store.NewIterator(prefix), v.store.NewIterator(headerKey(prefix))}
}

func (c cursor) close() error { return errors.Join(c.strings.Close(), c.filters.Close()) }

// scan calls fn for each key that is not less than from, until fn returns false.
func (c cursor) scan(from []byte, fn func(Entry) bool) {
	const skip = len(diskbloom.HeaderPrefix)
	moreStrings, moreFilters := c.strings.SeekGE(from), c.filters.SeekGE(headerKey(from))
	for more := true; more && (moreStrings || moreFilters); {
		switch {
		case moreStrings && isReserved(c.strings.Key()):
			moreStrings = c.strings.SeekGE(siftdb.Prefix([]byte(diskbloom.Reserved)).End)
		case moreStrings && (!moreFilters || bytes.Compare(c.strings.Key(), c.filters.Key()[skip:]) < 0):
			more = fn(Entry{c.strings.Key(), String, c.strings.Expiry()})
			moreStrings = c.strings.Next()
		default:
			more = fn(Entry{c.filters.Key()[skip:], Filter, c.filters.Expiry()})
			moreFilters = c.filters.Next()
		}
	}
}

// Scan calls fn, in order, for each key that starts with prefix and is not less than from, until fn returns false.
func (v *View) Scan(prefix, from []byte, fn func(Entry) bool) error {
	c := v.newCursor(prefix)
	c.scan(from, fn)
	return c.close()
}

// Count returns the number of keys, and how many of them have an expiry. It reads up to limit
// keys. If there are more, the results are estimates, which may include later writes.
func (v *View) Count(limit int64) (keys, expiring int64, err error) {
	err = v.Scan(nil, nil, func(entry Entry) bool {
		if keys++; !entry.Expiry.IsZero() {
			expiring++
		}
		return keys <= limit
	})
	if keys <= limit || err != nil {
		return keys, expiring, err
	}
	var total int64
	reserved := siftdb.Prefix([]byte(diskbloom.Reserved))
	for _, r := range []siftdb.Range{{End: reserved.Start}, siftdb.Prefix([]byte(diskbloom.HeaderPrefix)), {Start: reserved.End}} {
		estimate, err := v.keyspace.backend.Store().Estimate(r)
		if err != nil {
			return 0, 0, err
		}
		total += int64(estimate.Keys)
	}
	total = max(total, keys)
	return total, total * expiring / keys, nil
}

// EachFilter calls fn with the header of every filter. The header is valid only
// during the call.
func (v *View) EachFilter(fn func(*diskbloom.Header)) error {
	return v.filters.Each(func(_ []byte, h *diskbloom.Header, _ time.Time) error {
		fn(h)
		return nil
	})
}
