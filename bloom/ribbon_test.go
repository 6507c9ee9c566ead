package bloom

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/cpu/ribbon"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/test/testsize"
)

// styled yields the keys numbered below count, copies times over, all in one buffer.
func styled(style keyStyle, count uint64, copies int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		key := make([]byte, 0, 128)
		for range copies {
			for i := range count {
				if !yield(style(key, i)) {
					return
				}
			}
		}
	}
}

func ribbonOf(t testing.TB, keys uint64, rate float64, opts ...Option) *Ribbon {
	r, err := NewRibbon(styled(sequential, keys, 1), rate, opts...)
	require.NoError(t, err)
	return r
}

func TestARibbonOfAnySmallSizeHoldsItsKeys(t *testing.T) {
	for keys := range uint64(1100) {
		r := ribbonOf(t, keys, 0.01, WithSeed(keys))
		require.EqualValues(t, keys, countHeld(r, 0, keys))
		require.Equal(t, keys, r.Count())
		require.LessOrEqual(t, r.Rate(), 0.01)
	}
	assert.Zero(t, countHeld(ribbonOf(t, 0, 0.9), 0, 1000))
}

func TestARibbonOfTenMillionKeysHoldsThemAtItsRate(t *testing.T) {
	testsize.SkipUnlessFull(t)
	const keys = 10_000_000
	r := ribbonOf(t, keys, 0.001)
	require.Equal(t, keys, countHeld(r, 0, keys))
	assert.InEpsilon(t, 4e6*r.Rate(), countHeld(r, keys, keys+4e6), 0.06)
	assert.Less(t, float64(r.Bits())/keys, 1.07*math.Log2(1000))
}

func TestARibbonsObservedRateIsThePredictedOne(t *testing.T) {
	for i, keys := range []uint64{1, 100, 1000, 100_000} {
		for j, rate := range []float64{0.9, 0.5, 0.3, 0.1, 0.05, 0.01, 0.003} {
			style := keyStyles[(i+j)%len(keyStyles)]
			r, err := NewRibbon(styled(style, keys, 1), rate)
			require.NoError(t, err)
			require.LessOrEqual(t, r.Rate(), rate)
			queries, hits, key := uint64(2000/max(r.Rate(), 0.002)), 0, make([]byte, 0, 128)
			for n := range queries {
				if r.Contains(style(key, keys+n)) {
					hits++
				}
			}
			expected := r.Rate() * float64(queries)
			assert.InDelta(t, expected, hits, 4*math.Sqrt(expected), "%d keys at %v", keys, rate)
		}
	}
}

func TestARibbonIsFarSmallerThanAFilter(t *testing.T) {
	for _, rate := range []float64{0.1, 0.01, 1e-4, 1e-9, 1e-13} {
		f, err := New(50_000, rate)
		require.NoError(t, err)
		r := ribbonOf(t, 50_000, rate)
		assert.Less(t, float64(r.Bits()), 0.75*float64(f.Bits()), rate)
		assert.Equal(t, 50_000, countHeld(r, 0, 50_000))
	}
}

func TestRepeatsAndOrderDoNotChangeARibbon(t *testing.T) {
	repeated, err := NewRibbon(styled(sequential, 3000, 40), 0.01)
	require.NoError(t, err)
	assert.Equal(t, ribbonOf(t, 3000, 0.01), repeated)

	backward, err := NewRibbon(styled(func(dst []byte, i uint64) []byte { return sequential(dst, 2999-i) }, 3000, 1), 0.01)
	require.NoError(t, err)
	assert.Equal(t, repeated, backward)
}

func TestABadRateIsRefusedBeforeAnyKeyIsRead(t *testing.T) {
	for _, rate := range []float64{0, 1, -0.1, math.NaN(), 1e-300} {
		_, err := NewRibbon(func(func([]byte) bool) { t.Error("a key was asked for") }, rate)
		assert.ErrorContains(t, err, "rate", "%v", rate)
	}
	_, err := NewRibbon(styled(sequential, 100_000, 1), 1e-15)
	assert.ErrorContains(t, err, "beyond a 64-bit hash")
}

func TestEveryFormOfQueryOfARibbonAgreesAndAllocatesNothing(t *testing.T) {
	keys := [][]byte{nil}
	for i := range uint64(500) {
		keys = append(keys, numbered(i*7%500))
	}
	for _, r := range []*Ribbon{ribbonOf(t, 100, 0.01, WithSeed(9)), ribbonOf(t, 100, 0.3), {}} {
		for _, n := range []int{0, 1, 32, 33, len(keys)} {
			out := slices.Repeat([]bool{true}, n)
			assert.Zero(t, testing.AllocsPerRun(1, func() { r.ContainsMany(keys[:n], out) }))
			for i, key := range keys[:n] {
				require.Equal(t, r.Contains(key), out[i])
				require.Equal(t, out[i], r.ContainsString(string(key)))
				require.Equal(t, out[i], r.ContainsHash(r.Hash(key)))
			}
		}
	}
}

// The golden file is read by builds with and without assembly.
func TestARibbonsEncodingIsPinned(t *testing.T) {
	const path = "testdata/ribbon.bloom"
	built := ribbonOf(t, 500, 0.01, WithSeed(7))
	if *update {
		require.NoError(t, os.WriteFile(path, encoded(t, built), 0o644))
	}
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, golden, encoded(t, built))
	decoded, err := Decode(bytes.NewReader(golden), DefaultMaxBytes)
	require.NoError(t, err)
	assert.Equal(t, built, decoded)
}

func TestEachEncodingRestoresARibbon(t *testing.T) {
	for _, keys := range []uint64{0, 1, 10_000} {
		r := ribbonOf(t, keys, 0.01, WithSeed(keys))
		var fromBinary, fromText, fromStream Ribbon
		var stream bytes.Buffer
		text, textErr := r.MarshalText()
		_, writeErr := r.WriteTo(&stream)
		_, readErr := fromStream.ReadFrom(&stream)
		for _, err := range []error{textErr, writeErr, readErr, fromBinary.UnmarshalBinary(encoded(t, r)), fromText.UnmarshalText(text)} {
			require.NoError(t, err)
		}
		assert.Equal(t, []Ribbon{*r, *r, *r}, []Ribbon{fromBinary, fromText, fromStream})
		assert.ErrorIs(t, new(Filter).UnmarshalText(text), ErrIncompatible)
	}
	_, err := new(Ribbon).MarshalBinary()
	assert.ErrorIs(t, err, errZeroValue)
}

func TestACutFlippedOrImpossibleRibbonIsRefused(t *testing.T) {
	data, target := encoded(t, ribbonOf(t, 200, 0.01)), ribbonOf(t, 5, 0.01)
	for i := range data {
		require.ErrorIs(t, target.UnmarshalBinary(data[:i]), ErrCorrupt)
		flipped := slices.Clone(data)
		flipped[i] ^= 1 << (i % 8)
		require.Error(t, target.UnmarshalBinary(flipped), "byte %d", i)
	}
	for _, blocks := range []uint64{0, 2, 3, 1 << 58, math.MaxUint64} { // three blocks cannot have this many columns
		require.ErrorIs(t, target.UnmarshalBinary(forge(kindRibbon, func(e *encoder) {
			writeFields(e, ribbonHeader{1, ribbon.Shape{Blocks: blocks}})
			e.array(make([]byte, 1600))
		})), ErrCorrupt, blocks)
	}
	assert.Equal(t, ribbonOf(t, 5, 0.01), target, "a failure changes nothing")
}

func TestATableGetsTheKindWithTheLowerRate(t *testing.T) {
	for _, test := range []struct {
		keys       int
		bitsPerKey float64
		isRibbon   bool
	}{{1, 10, false}, {100, 10, false}, {170, 10, true}, {5000, 10, true}, {5000, 0.5, true}, {5000, 64, true}, {5000, 80, false}} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			hashes := make([]uint64, test.keys)
			for i := range hashes {
				hashes[i] = new(base).Hash(numbered(uint64(i)))
			}
			f, asBloom := NewForTable(engine.Only, nil, [][]uint64{hashes}, test.bitsPerKey, true), NewForTable(engine.Only, nil, [][]uint64{hashes}, test.bitsPerKey, false)
			require.Equal(t, test.isRibbon, f.Shape.IsRibbon())
			require.False(t, asBloom.Shape.IsRibbon())
			require.Equal(t, asBloom.Shape.Lines, f.Shape.Lines)
			stored := FromTable(engine.Only, f.Shape, slices.Clone(f.Bits))
			for _, hash := range hashes {
				require.True(t, stored.ContainsHash(hash))
			}
		})
	}
}
