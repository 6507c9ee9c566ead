package store

import (
	"testing"

	"github.com/siftdb/siftdb/internal/test/testsize"
)

// TestMain gives a quick run fewer seeds. Flags are parsed afterwards, so -seeds still decides.
func TestMain(m *testing.M) {
	*modelSeeds = testsize.Pick(2, *modelSeeds)
	m.Run()
}
