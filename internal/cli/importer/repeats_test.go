package importer

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
)

func addKeys(c *repeatCounter, from, to uint64) {
	var key [8]byte
	for i := from; i < to; i++ {
		binary.LittleEndian.PutUint64(key[:], i)
		c.add(key[:])
	}
}

func TestRepeatsAreExactAtFirstAndThenEstimatedInBoundedMemory(t *testing.T) {
	var c repeatCounter
	assert.Equal(t, Repeats{}, c.result())

	addKeys(&c, 0, 3_000_000)
	addKeys(&c, 0, 7)
	assert.Equal(t, Repeats{7, Exact}, c.result())

	addKeys(&c, 3_000_000, 7_000_000)
	assert.Equal(t, Repeats{7, LowerBound}, c.result())
	for _, b := range c.buckets {
		assert.Equal(t, bucketSize, cap(b.hashes))
	}

	for range 1_000_000 {
		addKeys(&c, 5, 6)
	}
	assert.Equal(t, Estimate, c.result().Accuracy)
	assert.InEpsilon(t, 1_000_007, c.result().Rows, 0.02)
}

func TestASmallCounterStillEstimatesRepeats(t *testing.T) {
	c := repeatCounter{small: true}
	addKeys(&c, 0, 400_000)
	addKeys(&c, 0, 100_000)
	assert.InEpsilon(t, 100_000, c.result().Rows, 0.05)
	assert.Equal(t, smallBucketSize, cap(c.buckets[0].hashes))
}
