package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	peer "github.com/bits-and-blooms/bloom/v3"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/bloom"
)

// BenchmarkFilters times package bloom against bits-and-blooms/bloom. Both filters are made for a rate
// of 1% and filled with the same keys. Times include hashing. The two alternate in batches, which are
// generated while the clock is stopped.
func BenchmarkFilters(b *testing.B) {
	for _, capacity := range []int{100_000, 64_000_000} {
		b.Run(fmt.Sprint(capacity), func(b *testing.B) { compareFilters(b, capacity) })
	}
}

func compareFilters(b *testing.B, capacity int) {
	const keySize, rate = 16, 0.01
	ours, err := bloom.New(uint64(capacity), rate)
	require.NoError(b, err)
	theirs := peer.NewWithEstimates(uint(capacity), rate)
	keys, found := slices.Collect(slices.Chunk(make([]byte, batchSize*keySize), keySize)), make([]bool, batchSize)
	next := 0
	nextBatch := func(offset int) {
		for _, key := range keys {
			binary.BigEndian.PutUint64(key[8:], uint64(offset+next%capacity))
			next++
		}
	}
	// Neither filter tests a bit before setting it, so adding a key again costs the same as at first.
	ourAdd := func() {
		for _, key := range keys {
			ours.Add(key)
		}
	}
	theirAdd := func() {
		for _, key := range keys {
			theirs.Add(key)
		}
	}
	ourContains := func() {
		for i, key := range keys {
			found[i] = ours.Contains(key)
		}
	}
	theirContains := func() { // it has no call for many keys
		for i, key := range keys {
			found[i] = theirs.Test(key)
		}
	}
	ourContainsMany := func() { ours.ContainsMany(keys, found) }
	for range capacity / batchSize {
		nextBatch(0)
		ourAdd()
		theirAdd()
	}
	race := func(name string, offset int, sides ...func()) {
		b.Run(name, func(b *testing.B) {
			var elapsed [2]time.Duration
			for b.Loop() {
				nextBatch(offset)
				for i, side := range sides {
					start := time.Now()
					side()
					elapsed[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(elapsed[0])/float64(b.N*batchSize), "ns/op")
			b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "times-as-fast")
		})
	}
	race("Add", 0, ourAdd, theirAdd)
	race("Contains,present", 0, ourContains, theirContains)
	race("Contains,absent", capacity, ourContains, theirContains)
	race("ContainsMany,present", 0, ourContainsMany, theirContains)
	race("ContainsMany,absent", capacity, ourContainsMany, theirContains)
}
