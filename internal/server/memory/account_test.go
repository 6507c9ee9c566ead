package memory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holding opens a share that holds this much, and never lets go by itself.
func holding(t *testing.T, a *Account, bytes int) *Share {
	s := a.Open(func() {})
	require.NoError(t, s.Reserve(bytes))
	return s
}

func TestTheOneThatWouldHoldTheMostIsRefused(t *testing.T) {
	a := NewAccount(100)
	first, second := holding(t, a, 50), holding(t, a, 40)
	require.ErrorIs(t, second.Reserve(11), ErrFull)
	require.NoError(t, second.Reserve(10))
	assert.False(t, first.IsDropped() || second.IsDropped())
	assert.EqualValues(t, 100, a.Used())
}

func TestOnlyTheLargestIsDroppedAndItsMemoryCountsUntilItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := NewAccount(100)
		middle, largest := holding(t, a, 40), holding(t, a, 60)
		results := make(chan error, 2)
		for range 2 {
			go func() { results <- a.Open(nil).Reserve(20) }()
		}
		synctest.Wait()
		assert.True(t, largest.IsDropped())
		assert.False(t, middle.IsDropped())
		assert.Empty(t, results)
		require.ErrorIs(t, largest.Reserve(1), ErrFull)

		largest.Release(60)
		require.NoError(t, <-results)
		require.NoError(t, <-results)
		assert.EqualValues(t, 80, a.Used())
	})
}

func TestADroppedClientThatDoesNotLetGoBlocksNobodyForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, began := NewAccount(100), time.Now()
		holding(t, a, 100)
		require.NoError(t, a.Open(nil).NoWait().Reserve(10))
		assert.Zero(t, time.Since(began))
		require.ErrorIs(t, a.Open(nil).Reserve(10), ErrFull)
		assert.EqualValues(t, 110, a.Used())
	})
}

func TestABufferIgnoresAllThatFollowsARefusal(t *testing.T) {
	a := NewAccount(100)
	b := Buffer{Meter: a.Open(nil)}
	b.Append([]byte("abc"))
	b.Append(make([]byte, 100))
	b.Append([]byte("d"))
	require.ErrorIs(t, b.Err(), ErrFull)
	assert.Equal(t, "abc", string(b.Bytes()))

	b.Truncate(1)
	b.Append([]byte("0123456789"))
	require.NoError(t, b.Err())
	assert.Equal(t, "a0123456789", string(b.Bytes()))
	assert.EqualValues(t, b.Cap(), a.Used())
	b.Free()
	assert.Zero(t, a.Used())
}

func TestASetCanBeEmptiedWhileItIsListed(t *testing.T) {
	var s Set[int]
	for i := range 1000 {
		s.Add(i)
	}
	seen := 0
	for member := range s.All() {
		require.True(t, s.Has(member))
		s.Remove(member)
		seen++
	}
	assert.Equal(t, 1000, seen)
	assert.Zero(t, s.Len()+s.peak)
}
