package snapshot

import (
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// Readers describes everyone who can still read the writes committed so far: the
// open snapshots, and always one reader of the latest state, at entry.MaxSeq.
// The zero Readers is that reader alone.
type Readers struct {
	// Now is the time of the latest reader, or of the oldest transaction if that is earlier.
	Now int64

	seqs []uint64 // of the snapshots, ascending
	// cutoffs[i] is the earliest time of the snapshots from i on, or Now if that is earlier.
	cutoffs      []int64
	transactions []uint64 // the part of seqs that transactions hold

	times  []Time // of the snapshots
	latest Time   // Now, with all that the clock remembers
	// uncommitted is the first expiry of a value that a committing transaction has read. So that compaction
	// need not wait for that commit, no value that expires then or later counts as expired.
	uncommitted int64
}

// Latest returns the Time of the reader of the latest state.
func (r *Readers) Latest() Time { return r.latest }

// Readers returns the present readers. A snapshot that is taken later needs no
// version of a key that the reader of the latest state does not need now.
func (r *List) Readers() Readers {
	r.mu.Lock()
	defer r.mu.Unlock()
	readers := Readers{Now: math.MaxInt64}
	for e := r.open.Front(); e != nil; e = e.Next() {
		h := e.Value.(*Snapshot)
		readers.seqs, readers.cutoffs = append(readers.seqs, h.Seq), append(readers.cutoffs, h.Time.UnixMilli)
		readers.times = append(readers.times, h.Time)
		if h.Transaction { // a later reading of the clock could make it conflict
			readers.transactions, readers.Now = append(readers.transactions, h.Seq), min(readers.Now, h.Time.UnixMilli)
		}
	}
	readers.uncommitted = r.Clock.committing.firstExpiry()
	readers.Now = min(readers.Now, r.Clock.Peek(), readers.uncommitted-1)
	// The clock remembers the time, so that the values which compaction drops and
	// those that it has not reached yet stay expired alike if the time steps back.
	readers.latest = r.Clock.remember(r.LastOrdered, readers.Now)
	cutoff := readers.Now
	for i, time := range slices.Backward(readers.cutoffs) {
		cutoff = min(cutoff, time)
		readers.cutoffs[i] = cutoff
	}
	return readers
}

// Snapshots returns the sequence numbers of the open snapshots, ascending.
func (r *Readers) Snapshots() []uint64 { return r.seqs }

// Around returns the readers on either side of the write seq: the newest that
// is too old to see it, or 0, and the oldest that sees it.
func (r *Readers) Around(seq uint64) (before, after uint64) {
	if len(r.seqs) == 0 {
		return 0, entry.MaxSeq
	}
	i, _ := slices.BinarySearch(r.seqs, seq)
	after = entry.MaxSeq
	if i < len(r.seqs) {
		after = r.seqs[i]
	}
	if i > 0 {
		before = r.seqs[i-1]
	}
	return before, after
}

// Oldest returns the sequence number of the oldest reader.
func (r *Readers) Oldest() uint64 { return first(r.seqs) }

// OldestTransaction returns the sequence number of the oldest transaction, or entry.MaxSeq.
func (r *Readers) OldestTransaction() uint64 { return first(r.transactions) }

func first(seqs []uint64) uint64 {
	if len(seqs) == 0 {
		return entry.MaxSeq
	}
	return seqs[0]
}

// AllSee reports whether every reader sees the write seq.
func (r *Readers) AllSee(seq uint64) bool { return seq <= r.Oldest() }

// ExpiryCutoff returns the earliest time at which a reader that sees the write seq
// checks expiry. If that write had expired by then, it has expired for all of them.
func (r *Readers) ExpiryCutoff(seq uint64) int64 {
	if i, _ := slices.BinarySearch(r.seqs, seq); i < len(r.seqs) {
		return r.cutoffs[i]
	}
	return r.Now
}

// AllSeeExpired reports whether v, which must be of the kind Expiring, has expired for every reader that sees it.
// If the system's time has stepped back, that may be so although its expiry is after the ExpiryCutoff.
func (r *Readers) AllSeeExpired(v *entry.Version) bool {
	if v.Expiry <= r.ExpiryCutoff(v.Seq) {
		return true
	}
	if v.Expiry >= r.uncommitted || r.latest.Live(v) {
		return false
	}
	first, _ := slices.BinarySearch(r.seqs, v.Seq)
	return !slices.ContainsFunc(r.times[first:], func(t Time) bool { return t.Live(v) })
}

// LastBefore returns the sequence number of the newest snapshot whose time is before expiry, or 0.
func (r *Readers) LastBefore(expiry int64) uint64 {
	if i, _ := slices.BinarySearch(r.cutoffs, expiry); i > 0 {
		return r.seqs[i-1]
	}
	return 0
}

// A SeqRange is the sequence numbers from From up to, and not including, To.
type SeqRange struct{ From, To uint64 }

// AnyIn reports whether a snapshot is open within seqs.
func (r *Readers) AnyIn(seqs SeqRange) bool {
	_, oldest := r.Around(seqs.From)
	return oldest < seqs.To
}

// Pinned describes garbage that snapshots kept from being dropped.
type Pinned struct {
	Bytes float64
	// Sample says, for equal parts of Bytes, within which sequence numbers a snapshot pins that part.
	Sample []SeqRange
}

// StillPinned returns about how many of p's bytes the open snapshots keep.
func (r *Readers) StillPinned(p *Pinned) float64 {
	released := 0
	for _, seqs := range p.Sample {
		if !r.AnyIn(seqs) {
			released++
		}
	}
	return p.Bytes - p.Bytes*float64(released)/float64(max(len(p.Sample), 1))
}
