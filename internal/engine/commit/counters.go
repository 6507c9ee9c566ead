package commit

import (
	"slices"
	"sync/atomic"
	"time"
)

// Counters counts what a pipeline has done since it started.
type Counters struct {
	// BytesAccepted counts the committed batches' bytes, and Stalled the
	// nanoseconds for which writes were held back.
	BytesAccepted, Stalled atomic.Uint64
	Commits, Puts, Deletes atomic.Uint64
	Syncs                  SyncTimes
}

func (c *Counters) countCommit(bytes, writes, deletes uint64) {
	c.BytesAccepted.Add(bytes)
	c.Commits.Add(1)
	c.Puts.Add(writes - deletes)
	c.Deletes.Add(deletes)
}

// SyncBounds are the upper bounds of the buckets of SyncTimes, but for the last, which has none.
var SyncBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 10 * time.Second,
}

// SyncTimes is a histogram of the durations of the log's syncs.
type SyncTimes struct {
	buckets [len(SyncBounds) + 1]atomic.Uint64
	total   atomic.Int64
}

func (s *SyncTimes) add(took time.Duration) {
	i, _ := slices.BinarySearch(SyncBounds[:], took)
	s.buckets[i].Add(1)
	s.total.Add(int64(took))
}

// Load returns the number of syncs, their total time, and how many took at most each of SyncBounds.
func (s *SyncTimes) Load() (count uint64, total time.Duration, within [len(SyncBounds)]uint64) {
	for i := range within {
		count += s.buckets[i].Load()
		within[i] = count
	}
	return count + s.buckets[len(within)].Load(), time.Duration(s.total.Load()), within
}
