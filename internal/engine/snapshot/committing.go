package snapshot

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// A commitSet holds the transactions that read a value with an expiry, and whose writes are not visible
// yet. Each counts as having run before that expiry, so a reader that would see the value
// expired waits for the writes first. The zero commitSet is empty, and is safe for concurrent use.
type commitSet struct {
	// noExpiryBefore lets most readers pass without the lock. It is written under mu.
	noExpiryBefore atomic.Int64

	mu      sync.Mutex
	commits map[chan struct{}]manifest.Reading // by a channel that is closed at the end; see Clock.CommitBefore
}

// add puts a commit in the set until remove is called.
func (s *commitSet) add(seq uint64, expiry int64) (remove func()) {
	ended := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.commits == nil {
		s.commits = map[chan struct{}]manifest.Reading{}
	}
	s.commits[ended] = manifest.Reading{Seq: seq, Time: expiry}
	s.noExpiryBefore.Store(min(s.noExpiryBefore.Load(), expiry))
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.commits, ended)
		close(ended)
	}
}

// firstExpiry returns when the first of the values that the commits read expires, or math.MaxInt64.
func (s *commitSet) firstExpiry() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := int64(math.MaxInt64)
	for _, c := range s.commits {
		first = min(first, c.Time)
	}
	s.noExpiryBefore.Store(first)
	return first
}

// before returns the commits that a reader at t must see.
func (s *commitSet) before(t Time) (earlier commitWaits) {
	latest := t.state.latest(0)
	if latest < s.noExpiryBefore.Load() || latest < s.firstExpiry() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ended, c := range s.commits {
		if t.Expired(&entry.Version{Seq: c.Seq, Expiry: c.Time}) {
			earlier = append(earlier, ended)
		}
	}
	return earlier
}

// commitWaits has a channel for each of some commits, which is closed when that ends.
type commitWaits []chan struct{}

func (w commitWaits) wait() {
	for _, ended := range w {
		<-ended
	}
}
