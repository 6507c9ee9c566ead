// Package memory keeps one account of the memory that all clients make the server hold.
//
// Each client has a [Share], from which it reserves memory before it allocates. When the account
// is full, whoever holds the most gives way: another client is dropped, or the one that asks is refused.
package memory

import (
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// releaseTimeout bounds the wait for dropped clients to let go of their memory. They
// do so at once, unless they wait for a commit, or for the client that waits for them.
const releaseTimeout = 5 * time.Second

// hugeBytes is the size of a block that seldom fits where others have been freed, and so makes the heap grow. Filling
// one takes about as long as a collection. So when memory is short, garbage goes back to the system first.
const hugeBytes = 16 << 20

// ErrFull means that a reservation was refused.
var ErrFull = errors.New("the request does not fit in the memory that the server has for its clients")

// A Meter counts memory. After an error, Reserve has counted nothing.
type Meter interface {
	Reserve(bytes int) error
	Release(bytes int)
}

// Usable returns how much may be in use if the process is to take at most systemBytes for it. Go's heap grows to
// twice what is in use before it is collected. The rest is for what is allocated meanwhile, and for what the runtime has not returned yet.
func Usable(systemBytes int64) int64 { return systemBytes / 5 * 2 }

// An Account is safe for concurrent use, and so are its shares.
type Account struct {
	limit int64
	used  atomic.Int64 // changes only under mu

	mu       sync.Mutex // guards the fields below, and those of each share
	shares   map[*Share]struct{}
	leaving  int64         // the part of used that dropped clients still hold
	released chan struct{} // if not nil, closed when used falls or a client is dropped
}

// NewAccount returns an Account of this many bytes.
func NewAccount(limit int64) *Account { return &Account{limit: limit, shares: map[*Share]struct{}{}} }

// Used returns what all shares hold.
func (a *Account) Used() int64 { return a.used.Load() }

// Free returns what no share holds.
func (a *Account) Free() int64 { return max(a.limit-a.Used(), 0) }

// Spare returns what one client may take merely to go faster. It is so small a part of
// what is free that clients slow down, rather than drop each other, as the account fills.
func (a *Account) Spare() int64 { return a.Free() / 64 }

// IsRoomy reports whether so little is in use that clients may keep buffers which they do not need now.
func (a *Account) IsRoomy() bool { return a.Used() < a.limit/8 }

// Open returns a new client's share. If that is dropped, disconnect is called once. It must not
// block, and must make the client release its memory soon.
func (a *Account) Open(disconnect func()) *Share {
	s := &Share{account: a, disconnect: disconnect}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shares[s] = struct{}{}
	return s
}

// largest returns the share that holds the most, among those that have not been dropped. The caller holds a.mu.
func (a *Account) largest() (largest *Share) {
	for s := range a.shares {
		if largest == nil || s.held > largest.held {
			largest = s
		}
	}
	return largest
}

// wake makes waiting reservations try again. The caller holds a.mu.
func (a *Account) wake() {
	if a.released != nil {
		close(a.released)
		a.released = nil
	}
}

// A Share is the Meter of one client.
type Share struct {
	account    *Account
	disconnect func()
	held       int64
	dropped    atomic.Bool // changes only under the account's lock
}

// Account returns the account of which s is a share.
func (s *Share) Account() *Account { return s.account }

// Held returns what s has reserved.
func (s *Share) Held() int64 {
	s.account.mu.Lock()
	defer s.account.mu.Unlock()
	return s.held
}

// Reserve makes room by dropping clients that hold more than s then would, and waits until they have let go.
func (s *Share) Reserve(bytes int) error {
	collect := bytes >= hugeBytes && !s.account.IsRoomy()
	err := s.await(bytes)
	if collect && err == nil {
		debug.FreeOSMemory()
	}
	return err
}

func (s *Share) await(bytes int) error {
	var timeout <-chan time.Time
	for {
		retry, err := s.reserve(int64(bytes), false)
		if retry == nil {
			return err
		}
		if timeout == nil {
			timeout = time.After(releaseTimeout)
		}
		select {
		case <-retry:
		case <-timeout:
			return ErrFull
		}
	}
}

// NoWait returns s as a Meter for callers that dropped clients may be waiting for, such
// as the committer. It hands out the memory of those clients before they have let go of it.
func (s *Share) NoWait() Meter { return noWait{s} }

type noWait struct{ *Share }

func (m noWait) Reserve(bytes int) error {
	_, err := m.reserve(int64(bytes), true)
	return err
}

// reserve returns a channel if the caller is to try again once that is closed.
func (s *Share) reserve(bytes int64, overdraw bool) (retry <-chan struct{}, _ error) {
	a := s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	for !s.IsDropped() && a.Used()-a.leaving+bytes > a.limit {
		largest := a.largest()
		if largest.held <= s.held+bytes {
			return nil, ErrFull
		}
		a.mu.Unlock()
		largest.Drop()
		a.mu.Lock()
	}
	if s.IsDropped() {
		return nil, ErrFull
	}
	if a.Used()+bytes > a.limit && !overdraw {
		if a.released == nil {
			a.released = make(chan struct{})
		}
		return a.released, nil
	}
	s.held += bytes
	a.used.Add(bytes)
	return nil, nil
}

// Release gives back what was reserved.
func (s *Share) Release(bytes int) {
	if bytes == 0 {
		return
	}
	a := s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	s.held -= int64(bytes)
	a.used.Add(-int64(bytes))
	if s.IsDropped() {
		a.leaving -= int64(bytes)
	}
	a.wake()
}

// Drop disconnects the client. It is for one that cannot go on without memory which it was refused.
func (s *Share) Drop() {
	if s.Close() {
		s.disconnect()
	}
}

// IsDropped reports whether s refuses all reservations.
func (s *Share) IsDropped() bool { return s.dropped.Load() }

// Close is Drop for a client that is disconnected already. What s holds counts until it is released.
func (s *Share) Close() (wasOpen bool) {
	a := s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.dropped.Swap(true) {
		return false
	}
	delete(a.shares, s)
	a.leaving += s.held
	a.wake()
	return true
}
