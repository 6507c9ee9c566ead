package main

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/bloom"
)

func TestFeedNeverRepeatsAndItsCursorKeepsItsSize(t *testing.T) {
	r, err := browse()
	require.NoError(t, err)
	assert.Equal(t, maxShown, r.shown)
	assert.Zero(t, r.repeats)
	assert.Positive(t, r.offsetRepeats)
	for _, cursor := range r.cursors {
		assert.Len(t, cursor, len(r.cursors[0]))
		assert.Equal(t, cursor, url.QueryEscape(cursor))
	}
}

func TestCursorsFromElsewhereAreRefused(t *testing.T) {
	_, _, err := nextPage(nil, "made-up")
	assert.ErrorIs(t, err, bloom.ErrCorrupt)

	large, err := bloom.New(1_000_000, 0.01)
	require.NoError(t, err)
	cursor, err := large.MarshalText()
	require.NoError(t, err)
	_, _, err = nextPage(nil, string(cursor))
	assert.ErrorIs(t, err, bloom.ErrTooLarge)
}
