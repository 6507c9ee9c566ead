package read

import (
	"bytes"
	"runtime"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

// A Scan walks the live keys of a range, in one State, in the direction of
// its last seek. Each move reports whether it is on a key.
type Scan struct {
	Key     []byte        // nil when on no key
	Newest  entry.Version // its Seq is only for the scan's own use
	Span    keys.Range
	Forward bool
	Err     error
	// DeadKeys counts the keys that the scan has visited and found dead. Tests use it to measure how well scans skip.
	DeadKeys int

	// leader, unless nil, is the cursor that is on Key, and that can take the next steps without the merge.
	leader       *sstable.Cursor
	version      version
	state        State
	rangeDeletes bool
	skipState
	*scanBuffers
}

// scanBuffers is the memory that one scan leaves to the next, since a short scan
// would spend much of its time allocating it.
type scanBuffers struct {
	Target []byte // of the last seek

	merged  iterator.Merging
	sources []iterator.Source
	cursors []runCursor
	bounds  []byte // of Span
	value   []byte // see ReadValue

	skipped   []*damage.Loss // the damaged blocks that the cursors have passed since the last seek
	checkedTo []byte         // the bound up to which the scan is known to have passed no lost write
}

// maxPooledValueBytes keeps one huge value from holding on to its memory.
const maxPooledValueBytes = 4 << 20

var scanPool = sync.Pool{New: func() any {
	s := &Scan{scanBuffers: new(scanBuffers)}
	runtime.AddCleanup(s, (*iterator.Merging).Close, &s.merged) // the cursors of a scan that is never closed would hold on to parts of the cache
	return s
}}

// NewScan returns a scan of a copy of span, which the caller must Close.
func NewScan(t *tree.Tree, span keys.Range, state *State) (*Scan, error) {
	dead := &t.Dead
	if state.Snapshot != nil {
		dead = &state.Snapshot.dead
	} else if v := t.Current(); v != nil {
		dead = v.Dead
	}
	known := dead.Load()
	v, err := pinForRead(t, state)
	if err != nil {
		return nil, err
	}
	if state.Snapshot == nil && v.Dead != dead { // a follower has just moved on
		known = nil
	}
	s := scanPool.Get().(*Scan)
	s.version, s.state, s.rangeDeletes, s.known = version{v}, *state, v.RangeDeletes, known
	s.bounds = append(append(s.bounds[:0], span.Start...), span.End...)
	s.Span = keys.Range{Start: slices.Clip(s.bounds[:len(span.Start)]), End: slices.Clip(s.bounds[len(span.Start):])}
	if !span.Empty() {
		s.addSources()
	}
	s.merged.Init(s.sources)
	return s, nil
}

func (s *Scan) addSources() {
	v, sources := s.version, s.sources
	if writes := s.state.TxWrites; writes != nil {
		s.rangeDeletes = s.rangeDeletes || writes.RangeTombstones() != nil
		sources = writes.AppendSources(s.state.TxSeq, sources)
		for i := range sources {
			sources[i].Cursor = txCursor{sources[i].Cursor.(iterator.Skipper), s.state.TxSeq}
		}
	}
	for _, memtable := range slices.Backward(v.Memtables) {
		s.rangeDeletes = s.rangeDeletes || memtable.RangeTombstones() != nil
		sources = memtable.AppendSources(s.state.Seq, sources)
	}
	counters := &v.Tree.Counters[cpu.CurrentStripe()]
	s.cursors = slices.Grow(s.cursors, len(v.Runs))[:len(v.Runs)]
	for i := range v.Runs {
		c := &s.cursors[i]
		if c.tables = v.Runs[i].Overlapping(s.Span); len(c.tables) == 0 {
			continue
		}
		c.unseenFrom, c.Skipped = s.state.Seq+1, &s.skipped
		c.Stats = &counters.BlockStats
		if !v.Tree.NoFilters {
			c.span, c.counters = s.Span, counters
		}
		sources = append(sources, iterator.Source{Cursor: c, Age: len(sources)})
	}
	s.sources = sources
}

// Seek moves forward to the first live key at or after prefix and key together, or backward to the
// last one before them. If key is empty, it moves to the first or the last of all. The key may be s.Key.
func (s *Scan) Seek(prefix, key []byte, forward bool) bool {
	s.Forward, s.leader, s.Target = forward, nil, s.Target[:0]
	if len(key) > 0 {
		s.Target = append(append(s.Target, prefix...), key...)
	}
	if forward {
		return s.seek(keys.LaterStart(s.Span.Start, s.Target))
	}
	return s.seek(keys.EarlierEnd(s.Span.End, s.Target))
}

// Step moves on from the key that s is on.
func (s *Scan) Step() bool {
	if s.leader != nil {
		if key, value := s.leader.StepInBlock(); key != nil {
			s.Key, s.Newest.Value = key, value
			return true
		}
	}
	on := s.checked(s.advanceToLive(s.merged.Step()))
	s.leader = nil
	if on {
		s.findLeader()
	}
	return on
}

// findLeader sets leader if one table has given the last two keys, and nothing can hide that table's plain values. Most keys lie in the
// last level, so most steps stay in one block, and then need neither the merge nor the checks of advanceToLive.
func (s *Scan) findLeader() {
	first, rival := s.merged.Leader()
	c, ok := first.(*runCursor)
	if !ok || c.tables[c.current].MaxSeq > s.state.Seq || s.Newest.Kind != entry.Value || s.Newest.Separated {
		return
	}
	if s.rangeDeletes || s.inside != nil || s.mayMeetLoss() {
		return
	}
	s.leader = &c.Cursor
	if s.Forward {
		s.leader.StopAt(keys.EarlierEnd(s.Span.End, rival), 1)
	} else {
		s.leader.StopAt(keys.LaterStart(s.Span.Start, rival), -1)
	}
}

// advanceToLive moves on from key to the first key that is not deleted or expired.
func (s *Scan) advanceToLive(key []byte) bool {
	passed := false
	for ; key != nil && s.inSpan(key); passed = true {
		found, err := s.merged.At(s.state.Seq, &s.Newest)
		mayBeHidden := s.rangeDeletes || s.inside != nil
		if found && s.Newest.Kind == entry.Value && !mayBeHidden && !passed { // nearly every step
			s.Key = key
			return true
		}
		var d iterator.Deletion
		if found && mayBeHidden {
			d, err = s.hiddenBy(key)
		}
		if err != nil {
			s.Key, s.Err = nil, s.version.NoteDamage(err)
			return false
		}
		if found && d.Seq == 0 && (s.Newest.Kind == entry.Value || s.Newest.Kind == entry.Expiring && !s.newestExpired()) {
			s.Key = key
			if passed {
				s.endStretches(key)
			}
			return true
		}
		key = s.passDead(key, found, d)
	}
	s.Key, s.Err = nil, s.merged.Err()
	if passed {
		s.endStretches(nil)
	}
	return false
}

func (s *Scan) newestExpired() bool {
	expired := s.state.expired(s.version.Tree, &s.Newest)
	if expired {
		s.expired.Add(deadrange.Expired{Seq: s.Newest.Seq, Expiry: s.Newest.Expiry})
	}
	return expired
}

func (s *Scan) inSpan(key []byte) bool {
	if s.Forward {
		return keys.Before(key, s.Span.End)
	}
	return bytes.Compare(key, s.Span.Start) >= 0
}

// Close unpins the version. Nothing of s may be used afterwards.
func (s *Scan) Close() {
	s.merged.Close()
	clear(s.sources)
	clear(s.cursors)
	s.sources, s.cursors, s.skipped = s.sources[:0], s.cursors[:0], nil
	if cap(s.value) > maxPooledValueBytes {
		s.value = nil
	}
	s.version.Unpin()
	*s = Scan{scanBuffers: s.scanBuffers, skipState: skipState{committed: stretch{from: s.committed.from[:0]}}}
	scanPool.Put(s)
}
