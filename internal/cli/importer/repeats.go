package importer

import (
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Repeats is the number of rows that had the same key as an earlier row.
type Repeats struct {
	Rows     int64
	Accuracy Accuracy
}

// An Accuracy says how to read a count.
type Accuracy int

// The count is exact for up to three million distinct keys, or 190,000 with Options.SaveMemory. Beyond that it is an
// estimate, or a lower bound if there are too few repeats to estimate.
const (
	Exact Accuracy = iota
	Estimate
	LowerBound
)

// bucketSize is the capacity of a bucket. The 256 buckets take 32 MiB when full, or 2 MiB if they are small.
const bucketSize, smallBucketSize = 1 << 14, 1 << 10

// A repeatCounter counts repeated keys in bounded memory. It appends each key's
// 64-bit hash to one of 256 buckets, and removes the duplicates from a bucket when
// that is full. Unlike one large hash table, this causes few cache misses.
// The zero value is ready to use.
type repeatCounter struct {
	buckets [256]hashBucket
	small   bool
	table   []uint64 // scratch space for deduplicate; 0 is an empty slot
	rows    int64    // the keys that were added
	removed int64    // the duplicates that were removed from the buckets
}

// A hashBucket holds the hashes that have one low byte. If it has too many distinct
// ones, it keeps a uniform sample: those that start with shift zero bits.
type hashBucket struct {
	hashes []uint64
	shift  int
}

func (b *hashBucket) excludes(hash uint64) bool { return bits.LeadingZeros64(hash) < b.shift }

func (c *repeatCounter) bucketSize() int {
	if c.small {
		return smallBucketSize
	}
	return bucketSize
}

func (c *repeatCounter) add(key []byte) {
	c.rows++
	hash := max(xxhash.Sum64(key), 1)
	b := &c.buckets[byte(hash)]
	if b.excludes(hash) {
		return
	}
	if b.hashes == nil {
		b.hashes = make([]uint64, 0, c.bucketSize())
	}
	if b.hashes = append(b.hashes, hash); len(b.hashes) < cap(b.hashes) {
		return
	}
	c.deduplicate(b)
	for len(b.hashes) > cap(b.hashes)/4*3 {
		b.shift++
		b.hashes = slices.DeleteFunc(b.hashes, b.excludes)
	}
}

// deduplicate removes and counts the duplicates in b, using a table with linear probing.
func (c *repeatCounter) deduplicate(b *hashBucket) {
	size := 2 << bits.Len(uint(len(b.hashes)))
	c.table = slices.Grow(c.table[:0], size)[:size]
	clear(c.table)
	mask, distinct := uint64(size-1), b.hashes[:0]
	for _, hash := range b.hashes {
		i := hash >> 8 & mask
		for c.table[i] != 0 && c.table[i] != hash {
			i = (i + 1) & mask
		}
		if c.table[i] == 0 {
			c.table[i], distinct = hash, append(distinct, hash)
		}
	}
	c.removed += int64(len(b.hashes) - len(distinct))
	b.hashes = distinct
}

func (c *repeatCounter) result() Repeats {
	var distinct int64
	var variance float64 // an upper bound on the variance of distinct; 0 if no bucket is a sample
	for i := range c.buckets {
		b := &c.buckets[i]
		c.deduplicate(b)
		if distinct += int64(len(b.hashes)) << b.shift; b.shift > 0 {
			variance += math.Ldexp(float64(len(b.hashes)), 2*b.shift)
		}
	}
	// Repeats are estimated only if they exceed five standard errors, so that a file
	// with no repeats is not said to have some.
	switch estimate := c.rows - distinct; {
	case variance == 0:
		return Repeats{c.removed, Exact}
	case float64(estimate) > 5*math.Sqrt(variance):
		return Repeats{max(estimate, c.removed), Estimate}
	}
	return Repeats{c.removed, LowerBound}
}
