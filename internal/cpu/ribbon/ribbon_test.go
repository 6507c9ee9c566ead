package ribbon

import (
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomHashes(r *rand.Rand, n int) []uint64 {
	hashes := make([]uint64, n)
	for i := range hashes {
		hashes[i] = r.Uint64()
	}
	return hashes
}

// containsPlainly is Contains as docs/filter-format.md gives it, a slot at a time.
func containsPlainly(s Shape, data []byte, hash uint64) bool {
	words := uint64(len(data)) / 8
	narrow, leading := words/s.Blocks, uint64(0)
	if narrow >= 4 {
		leading = 4
	}
	columnsOf := func(block uint64) uint64 { return narrow + (block+words%s.Blocks)/s.Blocks }
	bit := func(slot, column uint64) uint64 {
		at := leading*(slot/64) + column
		if column >= leading {
			at = leading*s.Blocks + column - leading
			for block := range slot / 64 {
				at += columnsOf(block) - leading
			}
		}
		return uint64(data[8*at+slot%64/8] >> (slot % 8) & 1)
	}
	start, seeded := s.start(hash)
	e := equationOf(seeded)
	for column := range columnsOf(start / 64) {
		sum := e.fingerprint >> column & 1
		for i := range uint64(64) {
			sum ^= e.low>>i&bit(start+i, column) ^ e.high>>i&bit(start+64+i, column)
		}
		if sum != 0 {
			return false
		}
	}
	return true
}

func TestContainsAgreesWithTheFormatAtEveryNumberOfColumns(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	held := randomHashes(r, 300)
	blocks := BlocksFor(300)
	for words := uint64(0); words <= maxColumns*blocks; words += 1 + words/40*3 {
		f, ok := solve([][]uint64{held[:7], nil, held[7:]}, blocks, make([]byte, 8*words))
		require.True(t, ok)
		for i, hash := range held {
			require.True(t, f.Contains(hash), "%d words", words)
			require.True(t, i%10 != 0 || containsPlainly(f.Shape, f.Bits(), hash), "%d words", words)
		}
		for _, hash := range randomHashes(r, 200) {
			f.Prefetch(hash)
			require.Equal(t, containsPlainly(f.Shape, f.Bits(), hash), f.Contains(hash), "%d words", words)
		}
	}
}

func TestTheFirstSeedNearlyAlwaysHasASolution(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, keys := range []int{1, 179, 242, 993, 5000, 40_000} {
		const filters = 60
		retries := 0
		for range filters {
			blocks := BlocksFor(uint64(keys))
			f, ok := solve([][]uint64{randomHashes(r, keys)}, blocks, make([]byte, 8*blocks))
			require.True(t, ok)
			retries += int(f.Seed)
		}
		assert.LessOrEqual(t, retries, filters/6, "%d keys", keys)
	}
}

func TestRepeatedHashesTakeNoSlots(t *testing.T) {
	hashes := randomHashes(rand.New(rand.NewPCG(3, 3)), 1000)
	once, ok := solve([][]uint64{hashes}, BlocksFor(1000), make([]byte, 1280))
	require.True(t, ok)
	thrice, ok := solve([][]uint64{hashes, hashes, hashes}, BlocksFor(1000), make([]byte, 1280))
	require.True(t, ok)
	assert.Equal(t, once, thrice)
}

// crowded returns hashes whose equations, under this shape, are too many for the first block's slots.
func crowded(r *rand.Rand, s Shape) (hashes []uint64) {
	for len(hashes) < 200 {
		hash := r.Uint64()
		if start, _ := s.start(hash); start < 32 {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

func TestSolveTriesOtherSeedsAndThenGivesUp(t *testing.T) {
	r, blocks := rand.New(rand.NewPCG(4, 4)), BlocksFor(200*seeds+500)
	var parts [][]uint64
	for seed := range uint8(seeds) {
		f, ok := solve(parts, blocks, make([]byte, 64*blocks))
		require.True(t, ok)
		require.Equal(t, seed, f.Seed)
		for _, part := range parts {
			for _, hash := range part {
				require.True(t, f.Contains(hash))
			}
		}
		parts = append(parts, crowded(r, f.Shape))
	}
	data := make([]byte, 64*blocks)
	_, ok := solve(parts, blocks, data)
	assert.False(t, ok)
	assert.Equal(t, make([]byte, len(data)), data, "a Bloom filter can be built in the same bytes")
}

func TestSizeIsTheLeastThatReachesTheRate(t *testing.T) {
	for _, keys := range []uint64{0, 1, 500, 100_000, 1 << 33} {
		for rate := 0.999; rate > 1e-16; rate *= 0.5 {
			for _, rate := range []float64{rate, rate * 0.7, 1 / float64(uint64(1)<<bits.Len64(uint64(1/rate)))} {
				blocks, size := Size(keys, rate)
				s := Shape{Blocks: blocks}
				require.True(t, s.Valid(size))
				require.LessOrEqual(t, s.Rate(size), rate, "%d keys", keys)
				require.True(t, size <= 128 || s.Rate(size-128) > rate, "%d keys at %v", keys, rate)
			}
		}
	}
}

func BenchmarkSolve(b *testing.B) {
	const keys = 100_000
	hashes, data := randomHashes(rand.New(rand.NewPCG(5, 5)), keys), make([]byte, keys*10/64*8)
	for b.Loop() {
		solve([][]uint64{hashes}, BlocksFor(keys), data)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/keys, "ns/key")
}

func BenchmarkContainsAbsent(b *testing.B) {
	const keys = 100_000
	f, _ := solve([][]uint64{randomHashes(rand.New(rand.NewPCG(5, 5)), keys)}, BlocksFor(keys), make([]byte, keys*10/64*8))
	for hash := uint64(0); b.Loop(); hash += 0x2545f4914f6cdd1d {
		f.Contains(hash)
	}
}

func solve(hashes [][]uint64, blocks uint64, bits []byte) (Filter, bool) {
	return Solve(hashes, make([]Equation, Rows(blocks)), bits)
}
