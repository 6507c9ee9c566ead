package txn

import (
	"context"
	"sync/atomic"
)

// A Turn lets one transaction at a time, after it has lost a few conflicts,
// claim what it read. Other retrying transactions then give way to it, and line
// up for the turn themselves, so that each is sure to finish.
type Turn struct {
	holder  chan struct{}
	claimed atomic.Pointer[Reads]
}

// NewTurn returns a turn that nobody holds.
func NewTurn() *Turn { return &Turn{holder: make(chan struct{}, 1)} }

// Take waits for the turn. If it succeeds, the caller must Release it.
func (t *Turn) Take(ctx context.Context) error {
	select {
	case t.holder <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Claim is for the holder: others are to leave the frozen reads alone.
func (t *Turn) Claim(reads *Reads) { t.claimed.Store(reads) }

// Release drops the claim and passes the turn on.
func (t *Turn) Release() {
	t.claimed.Store(nil)
	<-t.holder
}

// Forbids reports whether the encoded writes would spoil the holder's attempt.
func (t *Turn) Forbids(writes []byte) bool {
	claimed := t.claimed.Load()
	return claimed != nil && claimed.TouchedBy(writes)
}
