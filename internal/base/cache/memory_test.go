package cache

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A table is the slots of blocks that are numbered from first on.
type table struct {
	first int
	slots []Slot
}

func (b *table) all(yield func(*Slot) bool) {
	for i := range b.slots {
		if !yield(&b.slots[i]) {
			return
		}
	}
}

func (b *table) read(t *testing.T, c *Cache, i int) bool { return read(t, c, &b.slots[i], b.first+i) }

func (b *table) readAll(t *testing.T, c *Cache) (hits int) {
	for i := range b.slots {
		if b.read(t, c, i) {
			hits++
		}
	}
	return hits
}

func TestACacheOfAnySizeStartsSmall(t *testing.T) {
	for _, size := range []int64{1 << 20, 64 << 20, 1 << 40, math.MaxInt64} {
		c, small := New(size), table{slots: make([]Slot, 10)}
		assert.Zero(t, c.Bytes())
		small.readAll(t, c)
		assert.Equal(t, 10, small.readAll(t, c))
		assert.EqualValues(t, firstSegmentBytes, c.Bytes())
	}
}

func TestNearlyAllOfTheCapacityHoldsBlocks(t *testing.T) {
	data := bytes.Repeat([]byte{7}, 4000)
	for _, size := range []int{300 << 10, 5_000_000, 70 << 20} {
		c, slots, hits := New(int64(size)), make([]Slot, size/len(data)), 0
		for i := range slots {
			c.Offer(&slots[i], data)
		}
		for i := range slots {
			if s := c.find(slots[i].position.Load()); s != nil && bytes.Equal(data, s.block(slots[i].position.Load())) {
				hits++
			}
		}
		assert.Greater(t, hits, len(slots)*9/10, size)
		assert.LessOrEqual(t, c.Bytes(), uint64(size))
	}
}

func TestAFewLiveBlocksDoNotKeepTheDeadOnesAroundThem(t *testing.T) {
	c, lasting := New(64<<20), table{slots: make([]Slot, 100)}
	for round := range lasting.slots {
		brief := table{round, make([]Slot, 300)}
		lasting.read(t, c, round)
		brief.readAll(t, c)
		c.Forget(brief.all)
		require.LessOrEqual(t, c.Bytes(), uint64(2*firstSegmentBytes))
	}
}

func TestFreedSpaceIsUsedBeforeAnythingIsEvicted(t *testing.T) {
	c, lasting := New(1<<20), table{slots: make([]Slot, 1000)}
	lasting.readAll(t, c)
	for round := range 20 {
		brief := table{round, make([]Slot, 1000)}
		brief.readAll(t, c)
		require.Equal(t, 1000, brief.readAll(t, c))
		c.Forget(brief.all)
	}
	assert.Greater(t, lasting.readAll(t, c), 900)
}

func TestAForgottenBlockStaysWhilePinnedAndIsNotCachedAgain(t *testing.T) {
	c, gone := New(size), table{7, make([]Slot, 1)}
	gone.readAll(t, c)
	data, pin := c.Get(&gone.slots[0], 0)
	c.Forget(gone.all)
	assert.Equal(t, block(7), data)
	assert.NotZero(t, c.Bytes())
	pin.Leave()
	assert.Zero(t, c.Bytes())
	assert.Zero(t, gone.readAll(t, c)+gone.readAll(t, c))
	assert.Zero(t, c.Bytes())
}

func TestLiveBytesStayExactWhileUsersComeAndGo(t *testing.T) {
	c := New(256 << 10)
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for range 30 {
				own := table{rand.IntN(1000), make([]Slot, 1+rand.IntN(600))}
				var readers sync.WaitGroup
				readers.Go(func() { own.readAll(t, c); own.readAll(t, c) })
				own.readAll(t, c)
				c.Forget(own.all)
				readers.Wait()
				assert.LessOrEqual(t, c.Bytes(), uint64(256<<10))
			}
		})
	}
	users.Wait()
	assert.Zero(t, c.Bytes())
}
