package ingest

import (
	"math/rand/v2"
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
