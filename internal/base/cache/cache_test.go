package cache

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/cpu"
)

const size = 16 << 10

func block(number int) []byte { return bytes.Repeat([]byte{byte(number)}, 100+number%300) }

// read gets a block as a lookup does, offers it after a miss, and reports whether it hit.
func read(t *testing.T, c *Cache, slot *Slot, number int) bool {
	data, pin := c.Get(slot, cpu.CurrentStripe())
	defer pin.Leave()
	if data == nil {
		c.Offer(slot, block(number))
		return false
	}
	runtime.Gosched() // lets other readers evict blocks while this one is pinned
	return assert.Equal(t, block(number), data)
}

// readNewBlocks reads the given number of new blocks, each the given number of times in a row.
func readNewBlocks(t *testing.T, c *Cache, blocks, times int) {
	for number := range blocks {
		var slot Slot
		for range times {
			read(t, c, &slot, number)
		}
	}
}

func TestReadersNeverSeeAnotherBlockDuringEviction(t *testing.T) {
	c, slots := New(size), make([]Slot, 150)
	var readers sync.WaitGroup
	var hits atomic.Int64
	for range 4 {
		readers.Go(func() {
			for range 10_000 {
				if number := rand.IntN(len(slots)); read(t, c, &slots[number], number) {
					hits.Add(1)
				}
			}
		})
	}
	readers.Wait()
	readNewBlocks(t, c, 1000, 2)
	assert.Positive(t, hits.Load())
	assert.EqualValues(t, size, c.Bytes())
}

func TestAPinnedBlockIsKeptWhileOthersAreEvicted(t *testing.T) {
	c := New(size)
	var slot Slot
	c.Offer(&slot, block(7))
	data, pin := c.Get(&slot, 0)
	defer pin.Leave()
	readNewBlocks(t, c, 1000, 2)
	assert.Equal(t, block(7), data)
	assert.Greater(t, c.head.Load(), uint64(10*size))
}

func TestWhatIsReadOnceDisplacesNothing(t *testing.T) {
	c := New(size)
	var slot Slot
	c.Offer(&slot, block(7))
	readNewBlocks(t, c, 1000, 1)
	assert.True(t, read(t, c, &slot, 7))
}

func TestABlockStaysOnlyWhileItIsInUse(t *testing.T) {
	c := New(size)
	var hot, cold Slot
	c.Offer(&hot, block(7))
	c.Offer(&cold, block(8))
	for range 100 {
		readNewBlocks(t, c, 10, 2)
		require.True(t, read(t, c, &hot, 7))
	}
	assert.False(t, read(t, c, &cold, 8))
}

func TestAnEmptiedOrAbsentCacheHoldsNothing(t *testing.T) {
	c := New(size)
	var slot, huge Slot
	c.Offer(&huge, make([]byte, size))
	c.Offer(&slot, block(7))
	assert.False(t, read(t, c, &huge, 7))
	c.Forget(slices.Values([]*Slot{&slot, &huge}))
	for range 3 {
		assert.False(t, read(t, c, &slot, 7))
		assert.False(t, read(t, nil, new(Slot), 7))
	}
	assert.Zero(t, c.Bytes())
}
