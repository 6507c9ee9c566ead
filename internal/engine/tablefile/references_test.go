package tablefile

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

func FuzzReferences(f *testing.F) {
	f.Add([]byte{2, 5, 10, 9, 20, 0, 30}, uint8(2), uint64(30))
	f.Fuzz(func(t *testing.T, data []byte, blocks uint8, valueBytes uint64) {
		if s := decodeReferences(data, int(blocks), valueBytes); s != nil {
			require.Equal(t, valueBytes, s.bytes(0, int(blocks)))
			require.True(t, slices.IsSortedFunc(s.files, func(a, b valuefile.Reference) int { return cmp.Compare(a.File, b.File) }))
		}
	})
}
