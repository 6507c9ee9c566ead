package snapshot

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// A Clock gives reads the time at which they check expiry. That is the system's
// time, which may step either way. The Clock remembers the times that it gave out,
// for two reasons:
//
//   - A value that has expired stays expired if the system's time steps back. A
//     value that is written after the step is checked against the new time alone.
//   - A transaction can find out whether anyone has seen a value expire that it
//     read as live.
//
// The zero Clock is ready, and is safe for concurrent use.
type Clock struct {
	// Source, unless nil, holds the time in Unix milliseconds, in place of the system's.
	Source *atomic.Int64
	// Skew is added to the system's time, in milliseconds. Only tests set it.
	Skew       atomic.Int64
	state      atomic.Pointer[clockState]
	committing commitSet

	saved       atomic.Pointer[clockState] // what the store's files say, or soon will; see savedclock.go
	newExpiries atomic.Uint64
}

// A clockState never changes. The Clock replaces it when the time has moved on.
type clockState struct {
	// readings has rising sequence numbers and falling times. It has more than one
	// element only while the system's time is behind an earlier reading.
	readings []manifest.Reading
}

// latest returns the latest time that was read after the write seq was in the log, or 0.
func (s *clockState) latest(seq uint64) int64 {
	for _, r := range s.readings {
		if r.Seq >= seq {
			return r.Time
		}
	}
	return 0
}

// A Time is one reading of a Clock. It always gives the same answers, whatever the clock does later.
type Time struct {
	UnixMilli int64
	state     *clockState // nil until the clock is read
}

// TimeAt returns a Time that no Clock has given out or remembers.
func TimeAt(unixMilli int64) Time { return Time{unixMilli, &unusedClock} }

// IsZero reports whether t is the zero Time, which stands for a clock that has not been read yet.
func (t Time) IsZero() bool { return t.state == nil }

// Expired reports whether v, which must be of the kind Expiring, has expired at t.
func (t Time) Expired(v *entry.Version) bool {
	return v.Expiry <= max(t.UnixMilli, t.state.latest(v.Seq))
}

// Live reports whether v is a value that has not expired at t.
func (t Time) Live(v *entry.Version) bool {
	return v.Kind == entry.Value || v.Kind == entry.Expiring && !t.Expired(v)
}

// Peek returns the time in Unix milliseconds, without remembering it.
func (c *Clock) Peek() int64 {
	if c.Source != nil {
		return c.Source.Load()
	}
	return time.Now().UnixMilli() + c.Skew.Load()
}

var unusedClock clockState

func (c *Clock) remembered() *clockState { return cmp.Or(c.state.Load(), &unusedClock) }

// Tentative returns a Time that the clock does not remember. It may be used only to find a value live.
func (c *Clock) Tentative() Time {
	return Time{UnixMilli: c.Peek(), state: c.remembered()}
}

// remember records that expiry is about to be checked at now.
func (c *Clock) remember(lastOrdered func() uint64, now int64) Time {
	state := c.remembered()
	if last := len(state.readings) - 1; last < 0 || state.readings[last].Time != now {
		state = c.add(manifest.Reading{Seq: lastOrdered(), Time: now})
	}
	return Time{now, state}
}

// add makes the clock remember r, in place of the readings that r implies. It returns a state that implies r.
func (c *Clock) add(r manifest.Reading) *clockState {
	for {
		old := c.state.Load()
		known := cmp.Or(old, &unusedClock)
		if known.latest(r.Seq) >= r.Time {
			return known
		}
		readings := slices.DeleteFunc(slices.Clone(known.readings), func(o manifest.Reading) bool { return o.Seq <= r.Seq && o.Time <= r.Time })
		next := &clockState{append(readings, r)}
		slices.SortFunc(next.readings, func(a, b manifest.Reading) int { return cmp.Compare(b.Time, a.Time) })
		if c.state.CompareAndSwap(old, next) {
			return next
		}
	}
}

// CommitBefore is for the commit of a transaction that began when seq was ordered, and that
// read a value which expires at expiry. It returns ErrConflict if the clock has since been read at or after
// that time, because that reader may have seen the value gone and the transaction's writes missing.
// Otherwise such readers wait until the caller calls done, which it must do once, when the writes are visible or lost.
func (c *Clock) CommitBefore(seq uint64, expiry int64) (done func(), _ error) {
	// A reader remembers its time and then looks at the set. This does the reverse, so one sees the other.
	done = c.committing.add(seq, expiry)
	if c.remembered().latest(seq) >= expiry {
		done()
		return nil, base.ErrConflict
	}
	return done, nil
}
