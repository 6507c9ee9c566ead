package memory

import (
	"math"
	"testing"
)

// KeepOnHeap has regions take all their arrays from the heap, where a test can measure them exactly.
func KeepOnHeap(t *testing.T) {
	usual := pageBytes
	pageBytes = math.MaxInt
	t.Cleanup(func() { pageBytes = usual })
}
