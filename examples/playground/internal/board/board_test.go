package board

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func view(t *testing.T, b *Board, key string) View {
	v, err := b.View(key)
	require.NoError(t, err)
	return v
}

func TestAddingAKeySetsTheBitsThatItProbes(t *testing.T) {
	b, err := New(1024, 3)
	require.NoError(t, err)
	before := view(t, b, "apple")
	assert.Equal(t, "absent", before.Verdict)
	assert.Empty(t, before.Set)
	assert.Len(t, before.Probed, 3)

	b.Add("apple")
	after := view(t, b, "apple")
	assert.Equal(t, "present", after.Verdict)
	assert.Equal(t, before.Probed, after.Set)
}

func TestAFalsePositiveProbesOnlyBitsThatOthersSet(t *testing.T) {
	b, err := New(512, 3)
	require.NoError(t, err)
	key, _ := b.FindFalsePositive(1000)
	assert.Empty(t, key)

	b.Fill(25)
	b.Fill(25)
	key, _ = b.FindFalsePositive(1000)
	v := view(t, b, key)
	assert.Equal(t, 50, v.Keys)
	assert.Equal(t, "false-positive", v.Verdict)
	assert.Subset(t, v.Set, v.Probed)
}
