package server

import (
	"bytes"
	"math/rand/v2"
	"sync"
)

const (
	generationBytes = 8 << 20
	cursorOverhead  = 64
	// Cursors stay below this, so that a client that reads one into a float
	// gets it back unchanged.
	cursorLimit = 1 << 53
)

// cursors maps SCAN's cursors, which must be numbers, to the keys that scans
// resume at. Any connection may use any cursor, as those of a pool do.
//
// A scan keeps two: its latest, and the one before in case that call is
// retried. When the young generation is full, the old one is forgotten.
type cursors struct {
	mu         sync.Mutex
	young, old map[uint64]position
	youngBytes int
}

type position struct {
	key      []byte
	previous uint64 // the cursor that led to this one
}

// resume returns the key that a scan goes on from. A cursor that is not known,
// such as one from before a restart, leads back to the start: SCAN may repeat
// keys, but must not miss any.
func (cs *cursors) resume(cursor uint64) []byte {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	at, ok := cs.young[cursor]
	if !ok {
		at = cs.old[cursor]
	}
	if spent, ok := cs.young[at.previous]; ok {
		cs.youngBytes -= len(spent.key) + cursorOverhead
		delete(cs.young, at.previous)
	}
	return at.key
}

// issue returns a new cursor for the scan that has come from previous to key.
func (cs *cursors) issue(previous uint64, key []byte) uint64 {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.young == nil || cs.youngBytes >= generationBytes {
		cs.old, cs.young, cs.youngBytes = cs.young, map[uint64]position{}, 0
	}
	cursor := 1 + rand.Uint64N(cursorLimit-1)
	cs.young[cursor] = position{bytes.Clone(key), previous}
	cs.youngBytes += len(key) + cursorOverhead
	return cursor
}
