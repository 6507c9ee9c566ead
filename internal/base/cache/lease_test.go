package cache

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIdleLeasesKeepTheirBlocksAndLeaveMostOfTheCacheWorking(t *testing.T) {
	c := New(size)
	leases, held := make([]Lease, 20), make([][]byte, 20)
	for i := range leases {
		var slot Slot
		read(t, c, &slot, i)
		read(t, c, &slot, i)
		held[i] = leases[i].Get(c, &slot, new([]byte))
		require.NotNil(t, held[i], "the cache still takes blocks")
		readNewBlocks(t, c, 200, 2)
	}
	assert.LessOrEqual(t, c.Bytes(), uint64(size))
	for i := range leases {
		assert.Equal(t, block(i), held[i])
		leases[i].Release()
	}

	var slot Slot
	var unused []byte
	read(t, c, &slot, 1)
	read(t, c, &slot, 1)
	assert.Equal(t, block(1), leases[19].Get(c, &slot, &unused))
	assert.Nil(t, unused, "with the others released, this lease reads in place")
	leases[19].Release()
}
