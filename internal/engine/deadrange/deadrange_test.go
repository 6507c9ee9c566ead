package deadrange

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
)

func TestEachKeyKeepsTheNewestDeadRangeOverIt(t *testing.T) {
	const count = 20
	bound := func(i int) []byte {
		if i%count == 0 {
			return nil
		}
		return []byte{byte(i)}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var set *Set
		var want [count]uint64
		for range 20 {
			start, seq := random.IntN(count), 1+random.Uint64N(10)
			end := start + 1 + random.IntN(count-start)
			set = set.With(&Range{Range: keys.Range{Start: bound(start), End: bound(end)}, Seq: seq})
			var got [count]uint64
			for i := range count {
				if start <= i && i < end {
					want[i] = max(want[i], seq)
				}
				if r := set.FirstAfter([]byte{byte(i)}); r != nil && r.Contains([]byte{byte(i)}) {
					require.Same(t, r, set.LastBefore(bound(i+1)))
					got[i] = r.Seq
				}
			}
			require.Equal(t, want, got)
		}
	}
}

func TestDeadRangesStayWithinTheirMemory(t *testing.T) {
	var set *Set
	for i := range 1000 {
		set = set.With(&Range{Range: keys.Single(fmt.Appendf(nil, "%5000d", i%500))})
	}
	total := 0
	for _, r := range set.sorted {
		total += len(r.Start) + len(r.End)
	}
	require.InDelta(t, maxBytes-20_000, total, 20_000)
}
