// Package keys holds what the store knows about keys: their hash, ranges of
// them, their prefixes, and how to search a sorted list of them.
package keys

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash returns the hash that every filter of the store is built on.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// Range is [Start, End). An empty bound is open.
type Range struct{ Start, End []byte }

// Single returns the range that holds key and nothing else, on a copy of key.
func Single(key []byte) Range {
	end := After(key)
	return Range{end[:len(key):len(key)], end}
}

// After returns the least key that is greater than key.
func After(key []byte) []byte {
	after := make([]byte, len(key)+1)
	copy(after, key)
	return after
}

// WithPrefix returns the range of the keys that start with p, on a copy of p.
func WithPrefix(p []byte) Range {
	r := Range{Start: bytes.Clone(p)}
	for i := len(p) - 1; i >= 0; i-- {
		if p[i] != 0xff {
			r.End = append(bytes.Clone(p[:i]), p[i]+1)
			break
		}
	}
	return r
}

// Before reports whether key lies before end, a bound that may be open.
func Before(key, end []byte) bool { return len(end) == 0 || bytes.Compare(key, end) < 0 }

// LaterEnd returns the later of two end bounds.
func LaterEnd(a, b []byte) []byte {
	if endsBy(a, b) {
		return b
	}
	return a
}

// EarlierEnd returns the earlier of two end bounds.
func EarlierEnd(a, b []byte) []byte {
	if endsBy(a, b) {
		return a
	}
	return b
}

// LaterStart returns the later of two start bounds.
func LaterStart(a, b []byte) []byte {
	if bytes.Compare(a, b) < 0 {
		return b
	}
	return a
}

func endsBy(a, b []byte) bool { return len(b) == 0 || len(a) > 0 && bytes.Compare(a, b) <= 0 }

// Empty reports whether r holds nothing.
func (r Range) Empty() bool { return !Before(r.Start, r.End) }

// Contains reports whether r holds key.
func (r Range) Contains(key []byte) bool {
	return bytes.Compare(r.Start, key) <= 0 && Before(key, r.End)
}

// Covers reports whether r holds all of o.
func (r Range) Covers(o Range) bool {
	return bytes.Compare(r.Start, o.Start) <= 0 && endsBy(o.End, r.End)
}

// Overlaps reports whether some key is in both ranges.
func (r Range) Overlaps(o Range) bool { return !r.Intersect(o).Empty() }

// Intersect returns the part of r that is in o.
func (r Range) Intersect(o Range) Range {
	return Range{LaterStart(r.Start, o.Start), EarlierEnd(o.End, r.End)}
}

// Hull returns the smallest range that covers both.
func (r Range) Hull(o Range) Range {
	if bytes.Compare(o.Start, r.Start) < 0 {
		r.Start = o.Start
	}
	return Range{r.Start, LaterEnd(r.End, o.End)}
}

// Clone returns r on copies of its bounds.
func (r Range) Clone() Range { return Range{bytes.Clone(r.Start), bytes.Clone(r.End)} }

// SharedPrefixLen returns the length of the longest prefix that a and b have in common.
func SharedPrefixLen(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for ; n+8 <= limit; n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
