package sstable

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHashListGivesBackEachHashOnce(t *testing.T) {
	for _, count := range []int{3 * mostPartHashes, 0, firstPartHashes, firstPartHashes + 1, 5} {
		var list hashList
		want := make([]uint64, count)
		for i := range want {
			want[i] = uint64(count + i)
			list.add(nil, want[i])
		}
		require.True(t, slices.Equal(want, slices.Concat(list...)))
		require.False(t, slices.ContainsFunc(list, func(part []uint64) bool { return cap(part) > mostPartHashes }))
	}
}
