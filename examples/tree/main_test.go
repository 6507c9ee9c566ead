package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTreeFindsWhatAFullScanDoesAndPrunesTheRest(t *testing.T) {
	documents, want := corpus(), 0
	for i := range searches {
		sought := word(i)
		for _, d := range documents {
			if slices.Contains(d, sought) {
				want++
			}
		}
	}
	r, err := searchAll(documents)
	require.NoError(t, err)
	assert.Equal(t, want, r.found)
	assert.Less(t, r.read, want+searches/10)
	assert.Less(t, r.asked/searches, documentCount/20)
}
