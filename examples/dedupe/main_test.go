package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDedupeIsExactInUnderATenthOfTheMemory(t *testing.T) {
	const n = 50_000
	fresh, mapBytes := crawlWithMap(n)
	dir := t.TempDir()
	r, err := crawl(dir, n)
	require.NoError(t, err)
	assert.Equal(t, fresh, r.fresh)
	assert.Greater(t, r.lookups, n-fresh, "the store overruled some false positives")
	assert.Less(t, r.lookups, n-fresh+n/100)
	assert.Less(t, r.filterBytes, mapBytes/10)

	resumed, err := crawl(dir, n)
	require.NoError(t, err)
	assert.Zero(t, resumed.fresh)
}
