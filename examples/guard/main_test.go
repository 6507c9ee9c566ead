package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGuardFindsEveryTakenNameWithFewQueries(t *testing.T) {
	r, err := simulate()
	require.NoError(t, err)
	assert.EqualValues(t, users/20, r.taken)
	assert.InEpsilon(t, 0.01*float64(attempts-r.taken), r.queries-r.taken, 0.15)
}
