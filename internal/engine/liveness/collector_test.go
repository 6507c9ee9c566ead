package liveness

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// collect returns how many of count values seem to replace one, if every nth does, and how many were probed.
func collect(t *testing.T, count, blockKeys, nth uint64) (replacing float64, probes uint64) {
	var c Collector
	for i := range count {
		c.Add(binary.BigEndian.AppendUint64(nil, i), new(entry.Version), false, func([]byte, entry.Kind) bool {
			probes++
			return i%nth == nth-1
		})
		if (i+1)%blockKeys == 0 {
			c.FinishBlock()
		}
	}
	summary, ok := Decode(c.Table(), count)
	require.True(t, ok)
	return summary.Share(count, 0, 0).Replacing, probes
}

func TestProbesCountTheReplacedKeysWhateverTheirPattern(t *testing.T) {
	const blocks = 400
	for blockKeys := uint64(1); blockKeys <= 128; blockKeys += 1 + blockKeys/8 {
		for nth := uint64(1); nth <= 12; nth++ {
			count := blocks * blockKeys
			replacing, _ := collect(t, count, blockKeys, nth)
			require.InDelta(t, count/nth, replacing, 0.08*float64(count), "every %d keys in blocks of %d", nth, blockKeys)
		}
	}
}

func TestNewKeysCostAboutOneProbeForEachBlock(t *testing.T) {
	replacing, probes := collect(t, 4000, 40, 1<<20)
	require.Zero(t, replacing)
	require.InDelta(t, 100, probes, 5)
}
