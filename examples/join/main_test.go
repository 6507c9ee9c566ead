package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilteredJoinGivesTheSameRowsForLessTraffic(t *testing.T) {
	plain, filtered, err := compare()
	require.NoError(t, err)
	assert.NotEmpty(t, plain.joined)
	assert.Equal(t, plain.joined, filtered.joined)
	assert.Less(t, filtered.sent+filtered.received, plain.received/20)
}
