//go:build rocksdb || lmdb

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCrossingsAreChargedOnlyToEnginesInGo(t *testing.T) {
	stopC, stopGo := (&trial{crossing: float64(time.Hour)}).startClock(1), new(trial).startClock(1)
	timeCrossing() // which crosses many times
	require.Negative(t, stopC())
	require.Positive(t, stopGo())
}
