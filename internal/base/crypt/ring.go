package crypt

import "sync/atomic"

// A Ring holds the key of an open store, which may change. It is safe for concurrent use. A nil Ring has no key.
type Ring struct{ newest atomic.Pointer[generation] }

// A generation is a key, and the number of the first log that has it. Earlier ones stay in memory for the watchers of earlier logs.
type generation struct {
	key      *Key
	firstLog uint64
	earlier  *generation
}

// NewRing returns a ring whose key, which may be nil, is that of every log.
func NewRing(key *Key) *Ring {
	r := new(Ring)
	r.Change(key, 0)
	return r
}

// Change makes key the current one, and that of the logs from firstLog on. Calls must not overlap.
func (r *Ring) Change(key *Key, firstLog uint64) {
	r.newest.Store(&generation{key, firstLog, r.newest.Load()})
}

func (r *Ring) current() *generation {
	if r == nil {
		return new(generation)
	}
	return r.newest.Load()
}

// Current returns the key for new files.
func (r *Ring) Current() *Key { return r.current().key }

// FirstLog returns the number below which logs have an earlier key.
func (r *Ring) FirstLog() uint64 { return r.current().firstLog }

// At returns the key that was current when the log with this number was made.
func (r *Ring) At(number uint64) *Key {
	g := r.current()
	for number < g.firstLog {
		g = g.earlier
	}
	return g.key
}
