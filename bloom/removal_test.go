package bloom

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type remover interface {
	Set
	Remove(key []byte) bool
	RemoveString(key string) bool
}

func TestRemovingAddedKeysNeverLosesAnother(t *testing.T) {
	for _, k := range kinds[3:] {
		// Far past capacity, so that counters saturate and buckets fill.
		s := k.filled(t, 100, 0).(remover)
		random := rand.New(rand.NewPCG(1, 2))
		var times [600]int
		for step := range 20_000 {
			n := random.Uint64N(uint64(len(times)))
			if times[n] > 0 && random.IntN(5) < 2 {
				require.True(t, s.Remove(numbered(n)), "%s, step %d", k.name, step)
				times[n]--
			} else if add(s, numbered(n)) == nil {
				times[n]++
			}
		}
		for n := range times {
			assert.True(t, times[n] == 0 || s.Contains(numbered(uint64(n))), "%s, key %d", k.name, n)
		}
	}
}

func TestRemovingEveryKeyLeavesAnEmptyFilter(t *testing.T) {
	for _, k := range kinds[3:] {
		s := k.filled(t, 1000, 1000).(remover)
		require.NoError(t, add(s, numbered(0)))
		for i := range uint64(1000) {
			require.True(t, s.Remove(numbered(i)))
		}
		assert.False(t, s.RemoveString("never added"))
		assert.True(t, s.RemoveString(string(numbered(0))), "it was added twice")
		assert.Equal(t, k.filled(t, 1000, 0), s)
	}
}

func TestSaturatedCountersStay(t *testing.T) {
	c, err := NewCounting(10, 0.01)
	require.NoError(t, err)
	for range 16 {
		c.AddString("hot")
	}
	saturated := encoded(t, c)
	for range 16 {
		require.True(t, c.RemoveString("hot"))
	}
	assert.Equal(t, saturated, encoded(t, c))
}

func TestFullCuckooSaysSoAndChangesNothing(t *testing.T) {
	for _, capacity := range []uint64{1, 50, 20_000} {
		c := kinds[4].filled(t, capacity, capacity).(*Cuckoo)
		held := capacity
		for c.Add(numbered(held)) == nil {
			held++
		}
		before := encoded(t, c)
		assert.ErrorIs(t, c.Add(numbered(held)), ErrFull)
		assert.Equal(t, before, encoded(t, c))
		assert.EqualValues(t, held, countHeld(c, 0, held))
		assert.Equal(t, held, c.Count())
	}
}

func TestCuckooTakesOneKeyEightTimes(t *testing.T) {
	c, err := NewCuckoo(1000, 0.01)
	require.NoError(t, err)
	for range 8 {
		require.NoError(t, c.AddString("again"))
	}
	assert.ErrorIs(t, c.AddString("again"), ErrFull)
}

func TestCuckooIsSmallerThanCounting(t *testing.T) {
	for _, rate := range []float64{0.4, 0.1, 0.01, 1e-6} {
		cuckoo, err := NewCuckoo(100_000, rate)
		require.NoError(t, err)
		counting, err := NewCounting(100_000, rate)
		require.NoError(t, err)
		assert.Less(t, cuckoo.Bits(), counting.Bits(), "at %v", rate)
	}
}
