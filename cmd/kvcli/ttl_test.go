package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheTimeLeftIsInDaysAndWholeSeconds(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, expiry := range map[string]time.Time{
		"0s":         now.Add(-time.Second),
		"1m30s":      now.Add(90999 * time.Millisecond),
		"2d1h0m0s":   now.Add(49 * time.Hour),
		"146097d10s": now.AddDate(400, 0, 0).Add(10 * time.Second),
	} {
		assert.Equal(t, want, timeLeft(now, expiry))
	}
}
