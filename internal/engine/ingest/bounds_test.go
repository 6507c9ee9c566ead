package ingest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
)

func TestBoundsAreTheHullOfEachGroupAndKeepNoneOfTheCallersBytes(t *testing.T) {
	random, bounds, want := rand.New(rand.NewPCG(1, 2)), Bounds{}, map[byte]keys.Range{}
	for range 1000 {
		group, key := byte(random.IntN(100)), []byte{byte(random.IntN(20)), 0}[:1+random.IntN(2)]
		w, span := entry.Write{Key: key}, keys.Single(key)
		if random.IntN(5) == 0 {
			w.Kind, w.Value = entry.RangeTombstone, []byte{key[0] + 1}[:random.IntN(2)]
			span = w.Range().Clone()
		}
		if before, found := want[group]; found {
			span = span.Hull(before)
		}
		want[group] = span
		bounds.Add([]byte{group}, &w)
		clear(w.Key)
		clear(w.Value)
		got := bounds[string([]byte{group})]
		require.Equal(t, []string{string(span.Start), string(span.End)}, []string{string(got.Start), string(got.End)})
	}
}

func TestBoundsOfVeryManyGroupsStayFewAndHoldEveryWrite(t *testing.T) {
	b := Bounds{}
	key := func(i int) []byte { return fmt.Appendf(nil, "%05d", i) }
	for i := range 5000 {
		b.Add(key(i), &entry.Write{Key: key(i)})
	}
	require.Less(t, len(b), 2000)
	spans := slices.Collect(maps.Values(b))
	for i := range 5000 {
		require.True(t, slices.ContainsFunc(spans, func(r *keys.Range) bool { return r.Contains(key(i)) }), i)
	}
}
