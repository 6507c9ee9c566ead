package rangedel

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/test/testsize"
)

const keyCount = 110

// randomTombstones returns tombstones over keys of one byte, with distinct sequence numbers.
func randomTombstones(random *rand.Rand, count int, inOrder bool) (list []Tombstone) {
	width := 1 + random.IntN(9)
	for i, seq := range random.Perm(count) {
		start := byte(random.IntN(100))
		span := keys.Range{Start: []byte{start}, End: []byte{start + 1 + byte(random.IntN(width))}}
		switch random.IntN(150) {
		case 0:
			span.Start = nil
		case 1:
			span.End = nil
		}
		if inOrder {
			seq = i
		}
		list = append(list, Tombstone{span, uint64(seq + 1)})
	}
	return list
}

func newestIn(list []Tombstone, key byte, after, upTo uint64) (newest *Tombstone) {
	for i, t := range list {
		if after < t.Seq && t.Seq <= upTo && t.Contains([]byte{key}) {
			newest, after = &list[i], t.Seq
		}
	}
	return newest
}

// checkSearches compares random searches of set with list. Whole says that set came from New.
func checkSearches(t *testing.T, random *rand.Rand, set *Set, list []Tombstone, whole bool) {
	t.Helper()
	for range 10 {
		key, after, upTo := byte(random.IntN(keyCount)), random.Uint64N(2)*random.Uint64N(60), random.Uint64N(200)
		want := newestIn(list, key, after, upTo)
		require.Equal(t, want, set.Containing([]byte{key}, after, upTo))

		from, to := int(key), int(key) // the deleted keys around key
		for to <= keyCount && newestIn(list, byte(to), after, upTo) != nil {
			to++
		}
		for from > 0 && newestIn(list, byte(from-1), after, upTo) != nil {
			from--
		}
		extent, found := set.Extent([]byte{key}, after, upTo)
		require.Equal(t, want != nil, found)
		for k := 0; found && k <= keyCount; k++ {
			got, deleted := extent.Contains([]byte{byte(k)}), from <= k && k < to
			if needed := want.Contains([]byte{byte(k)}) || deleted && whole && after == 0; got && !deleted || needed && !got {
				t.Fatalf("the extent %v is wrong about key %d", extent, k)
			}
		}

		end := min(key+1+byte(random.IntN(12)), keyCount)
		span := keys.Range{Start: []byte{key}, End: []byte{end}}
		require.Equal(t, to >= int(end), set.Covers(span, after, upTo))
		overlaps := slices.ContainsFunc(list, func(t Tombstone) bool { return after < t.Seq && t.Seq <= upTo && t.Overlaps(span) })
		require.Equal(t, overlaps, set.Overlapping(span, after, upTo) != nil)
	}
}

func byStart(a, b Tombstone) int { return bytes.Compare(a.Start, b.Start) }

func TestEveryVersionOfASetAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 4 {
		sets, list := []*Set{nil}, randomTombstones(random, testsize.Pick(70, 150), round%2 == 0)
		for i, tombstone := range list {
			sets = append(sets, sets[i].With(tombstone))
		}
		for size, set := range sets {
			checkSearches(t, random, set, list[:size], false)
			checkSearches(t, random, New(list[:size]), list[:size], true)
		}
		all := slices.Collect(sets[len(list)].All())
		assert.ElementsMatch(t, list, all)
		assert.True(t, slices.IsSortedFunc(all, byStart))
	}
}

func TestFragmentsAreWhatTheReadersSeeAndNoMore(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for round := range 80 {
		list, upTo := randomTombstones(random, random.IntN(100), false), random.Uint64N(150)
		var snapshots []uint64
		for range round % 8 {
			snapshots = append(snapshots, random.Uint64N(upTo+1))
		}
		slices.Sort(snapshots)
		fragments := New(list[:len(list)*2/3]).With(list[len(list)*2/3:]...).Fragments(snapshots, upTo)
		require.True(t, slices.IsSortedFunc(fragments, byStart))
		require.LessOrEqual(t, len(fragments), 2*len(list))
		for key := range byte(keyCount) {
			var want, got []uint64
			for _, reader := range append(snapshots, upTo) {
				if seen := newestIn(list, key, 0, reader); seen != nil {
					want = append(want, seen.Seq)
				}
			}
			for _, f := range fragments {
				if f.Contains([]byte{key}) {
					got = append(got, f.Seq)
				}
			}
			require.ElementsMatch(t, slices.Compact(want), got)
		}
	}
}

func numbered(i int) []byte { return fmt.Appendf(nil, "key%013d", i) }

// patterns gives the bounds of tombstone i of n.
var patterns = map[string]func(i, n int) (from, to int){
	"scattered":      func(i, n int) (int, int) { return 2 * (i * 7919 % n), 2*(i*7919%n) + 1 },
	"identical":      func(_, n int) (int, int) { return 0, n },
	"nested":         func(i, n int) (int, int) { return i, 2*n - i },
	"staircase":      func(i, n int) (int, int) { return i, i + n/2 },
	"growing prefix": func(i, _ int) (int, int) { return 0, i + 1 },
}

func patterned(name string, n int) (set *Set) {
	for i := range n {
		from, to := patterns[name](i, n)
		set = set.With(Tombstone{keys.Range{Start: numbered(from), End: numbered(to)}, uint64(i + 1)})
	}
	return set
}

func TestASetStaysShallowAndSmallHoweverItsTombstonesOverlap(t *testing.T) {
	const logN, n = 12, 1<<12 - 1
	snapshots := make([]uint64, n/2)
	for i := range snapshots {
		snapshots[i] = uint64(2 * i)
	}
	for name := range patterns {
		set, trees, listed := patterned(name, n), 0, 0
		for s := set; s != nil; s = s.rest {
			trees, listed = trees+1, listed+len(s.listed)
		}
		assert.LessOrEqual(t, trees, logN, name)
		assert.LessOrEqual(t, listed, 2*n*logN, name)
		assert.LessOrEqual(t, len(set.Fragments(snapshots, n)), 2*n, name)
	}
}

func BenchmarkSet(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		const n = 260_000
		var set *Set
		b.Run(name+"/add all", func(b *testing.B) {
			for b.Loop() {
				set = patterned(name, n)
			}
		})
		b.Run(name+"/search from a snapshot", func(b *testing.B) {
			for i := 0; b.Loop(); i = (i + 7919) % n {
				set.Containing(numbered(i), 0, uint64(i*31%n))
			}
		})
	}
}
