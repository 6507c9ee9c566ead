package rangefilter

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
)

func sortedSet(list [][]byte) [][]byte {
	slices.SortFunc(list, bytes.Compare)
	return slices.CompactFunc(list, bytes.Equal)
}

func build(sorted [][]byte, bitsPerKey float64) []byte {
	var b Builder
	for _, key := range sorted {
		b.Add(key)
	}
	return b.Finish(bitsPerKey)
}

func holds(sorted [][]byte, span keys.Range) bool {
	i, _ := slices.BinarySearchFunc(sorted, span.Start, bytes.Compare)
	return i < len(sorted) && keys.Before(sorted[i], span.End)
}

// awkwardKey returns a key that often starts like one of the earlier ones, or is the start of one.
func awkwardKey(r *rand.Rand, alphabet []byte, earlier [][]byte) []byte {
	var key []byte
	if len(earlier) > 0 {
		key = earlier[r.IntN(len(earlier))]
		key = bytes.Clone(key[:len(key)-r.IntN(min(len(key), 1<<r.IntN(9))+1)])
	}
	if r.IntN(20) == 0 {
		key = append(key, bytes.Repeat(alphabet[r.IntN(len(alphabet)):][:1], r.IntN(2*maxWidth))...)
	}
	for range r.IntN(5) {
		key = append(key, alphabet[r.IntN(len(alphabet))])
	}
	return key
}

func FuzzNoKeyIsHidden(f *testing.F) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for seed := range uint64(30) {
		alphabet := [][]byte{{0}, {0, 0xff}, {0, 1, 0xfe, 0xff}, []byte("aaaaaaaaaaaaaaaaabdz"), everyByte}[seed%5]
		f.Add(seed, alphabet, []uint16{0, 3, 5000}[seed%3], uint16(1<<(seed%11)), uint8(7*seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, alphabet []byte, prefixBytes, count uint16, bits uint8) {
		if len(alphabet) == 0 {
			return
		}
		r, prefix := rand.New(rand.NewPCG(seed, 0)), bytes.Repeat(alphabet[:1], int(prefixBytes%8192))
		var suffixes, sorted [][]byte
		for range 1 + count%2048 {
			suffixes = append(suffixes, awkwardKey(r, alphabet, suffixes))
			sorted = append(sorted, slices.Concat(prefix, suffixes[len(suffixes)-1]))
		}
		sorted = sortedSet(sorted)
		bitsPerKey := 64 - float64(bits%64)
		stored := build(sorted, bitsPerKey)
		if float64(8*len(stored)) > max(bitsPerKey*float64(len(sorted)), 8*minBytes) {
			t.Fatalf("%d bytes for %d keys at %g bits", len(stored), len(sorted), bitsPerKey)
		}
		if stored == nil {
			return
		}
		filter := Open(stored)
		check := func(span keys.Range) {
			if !filter.MayOverlap(span) && holds(sorted, span) {
				t.Fatalf("the filter hides a key from %q up to %q", span.Start, span.End)
			}
		}
		foreign := append([]byte{0, 0xff, alphabet[0] + 1, alphabet[0] - 1}, alphabet...)
		for _, key := range sorted {
			suffix := key[len(prefix):]
			near := func() []byte { return slices.Concat(prefix, awkwardKey(r, foreign, [][]byte{suffix})) }
			check(keys.Single(key))
			check(keys.WithPrefix(key[:len(key)-r.IntN(min(len(key), len(suffix)+1)+1)]))
			for range 4 {
				check(keys.Range{Start: near(), End: keys.After(key)})
				check(keys.Range{Start: key, End: near()})
				check(keys.Range{Start: near(), End: near()})
			}
		}
	})
}

// A shape makes a random key, and a narrow range that starts there.
type shape func(r *rand.Rand) keys.Range

func numbered(draw func(r *rand.Rand) uint64, format func(n uint64) []byte) shape {
	return func(r *rand.Rand) keys.Range {
		n := draw(r)
		return keys.Range{Start: format(n), End: format(n + 10)}
	}
}

func events(series uint64, name func(series uint64) string) shape {
	return func(r *rand.Rand) keys.Range {
		prefix, time := name(r.Uint64N(series)), 1_800_000_000_000+r.Int64N(1e9)
		return keys.Range{Start: fmt.Appendf(nil, "%s/%d", prefix, time), End: fmt.Appendf(nil, "%s/%d", prefix, time+1000)}
	}
}

func bigEndian(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func seriesName(n uint64) string { return fmt.Sprintf("tenant-%02d/series-%05d", n%10, n/10) }

var shapes = map[string]shape{
	"binary":      numbered((*rand.Rand).Uint64, bigEndian),
	"decimal":     numbered(func(r *rand.Rand) uint64 { return r.Uint64N(1e12) }, func(n uint64) []byte { return fmt.Appendf(nil, "user:%012d", n) }),
	"hexadecimal": numbered((*rand.Rand).Uint64, func(n uint64) []byte { return fmt.Appendf(nil, "%016x", n) }),
	"skewed":      numbered(func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(36) }, bigEndian),
	"few series":  events(10, seriesName),
	"many series": events(2000, seriesName),
	"series with random names": events(2000, func(n uint64) string {
		return fmt.Sprintf("%x%x", keys.Hash(bigEndian(n)), keys.Hash(bigEndian(^n)))
	}),
}

// sample returns count keys of the shape, and as many ranges that hold none of them.
func (s shape) sample(count int) (sorted [][]byte, empty []keys.Range) {
	r := rand.New(rand.NewPCG(1, 2))
	for range count {
		sorted = append(sorted, s(r).Start)
	}
	for sorted = sortedSet(sorted); len(empty) < count; {
		if span := s(r); !holds(sorted, span) {
			empty = append(empty, span)
		}
	}
	return sorted, empty
}

func rate(f *Filter, empty []keys.Range) float64 {
	passed := 0
	for _, span := range empty {
		if f.MayOverlap(span) {
			passed++
		}
	}
	return float64(passed) / float64(len(empty))
}

func TestSixteenBitsRuleOutNearlyAllEmptyRanges(t *testing.T) {
	for name, shape := range shapes {
		sorted, empty := shape.sample(20_000)
		stored := build(sorted, 16)
		if got := rate(Open(stored), empty); got > 0.02 || len(stored) > 2*len(sorted) {
			t.Errorf("%s: %.2f%% pass, with %d bytes for %d keys", name, 100*got, len(stored), len(sorted))
		}
	}
}

func TestWideRangesBetweenSeriesAreRuledOut(t *testing.T) {
	sorted, _ := shapes["few series"].sample(2000)
	f := Open(build(sorted, 16))
	for name, span := range map[string]keys.Range{
		"an absent series":         keys.WithPrefix([]byte("tenant-03/series-00001/")),
		"an absent tenant":         keys.WithPrefix([]byte("tenant-0!")),
		"after a series' last key": {Start: []byte("tenant-03/series-00000/19"), End: []byte("tenant-03/series-000000")},
		"before its first key":     {Start: []byte("tenant-03/series-00000/"), End: []byte("tenant-03/series-00000/17")},
	} {
		require.False(t, f.MayOverlap(span), name)
	}
}

func TestLongKeysCostTheBuilderLittle(t *testing.T) {
	const count, length = 200, keys.MaxSize
	account := memory.NewAccount(0, 0)
	b := Builder{Region: account.NewRegion(memory.Work)}
	defer b.Region.Free()
	key := make([]byte, length)
	for i := range uint64(count) {
		copy(key, bigEndian(i<<40))
		b.Add(key)
	}
	f := Open(b.Finish(16))
	require.Less(t, account.Bytes(memory.Work), uint64(4*length))
	require.True(t, f.MayOverlap(keys.Single(key)))
	require.False(t, f.MayOverlap(keys.WithPrefix(bigEndian(7<<40|1<<39))))
}

// The test is that this ends without a panic.
func FuzzMalformedFilter(f *testing.F) {
	for _, name := range []string{"skewed", "decimal", "series with random names"} {
		sorted, empty := shapes[name].sample(300)
		f.Add(build(sorted, 64), empty[0].Start, empty[0].End, uint64(0))
	}
	f.Fuzz(func(_ *testing.T, stored, start, end []byte, seed uint64) {
		r, stored := rand.New(rand.NewPCG(seed, 0)), bytes.Clone(stored)
		for i := 0; i < 1000 && len(stored) > 0; i++ {
			at := r.IntN(min(len(stored), 1<<r.IntN(14)))
			before := stored[at]
			stored[at] = byte(r.Uint32())
			if filter := Open(stored); filter == nil {
				stored[at] = before
			} else {
				filter.MayOverlap(keys.Range{Start: start, End: end})
				filter.MayOverlap(keys.Range{Start: start, End: slices.Concat(start[:r.IntN(len(start)+1)], []byte{0xff})})
			}
		}
	})
}

func BenchmarkMayOverlap(b *testing.B) {
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			sorted, empty := shape.sample(1 << 16)
			f := Open(build(sorted, 16))
			for i := range empty { // in the order of their use in memory
				empty[i] = empty[i].Clone()
			}
			for i := 0; b.Loop(); i++ {
				f.MayOverlap(empty[i%(1<<16)])
			}
		})
	}
}

func BenchmarkBuild(b *testing.B) {
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			sorted, _ := shape.sample(1 << 16)
			for i := range sorted {
				sorted[i] = bytes.Clone(sorted[i])
			}
			for b.Loop() {
				build(sorted, 16)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(sorted)), "ns/key")
		})
	}
}
