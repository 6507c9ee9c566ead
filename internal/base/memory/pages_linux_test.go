//go:build !race

package memory

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFreedMemoryLosesItsPagesButStaysMappedForTheNextUse(t *testing.T) {
	for _, size := range []int{100, 70_000, 3 << 20} {
		data := Map(size)
		require.Len(t, data, size)
		copy(data, bytes.Repeat([]byte{7}, size))
		Unmap(data)
		assert.Equal(t, size, bytes.Count(data, []byte{0}), "the system gives new pages")
		again := Map(size - 1)
		assert.Same(t, &data[0], &again[0])
		Unmap(again)
	}
}
