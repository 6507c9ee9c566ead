package read

import (
	"bytes"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Scan walks the live keys of a range, in one State, in the direction of
// its last seek. Each move reports whether it is on a key.
type Scan struct {
	Key     []byte // nil when on no key
	Newest  entry.Version
	Span    keys.Range
	Forward bool
	Err     error
	// DeadKeys counts the keys that the scan has visited and found dead.
	DeadKeys int

	version version
	state   State
	*scanBuffers
	rangeDeletes bool
	skipState
}

// scanBuffers is the memory that one scan leaves to the next, since a short scan
// would spend much of its time allocating it.
type scanBuffers struct {
	merged  iterator.Merging
	sources []iterator.Source
	cursors []runCursor
	value   []byte // see ReadValue

	skipped   []*tablefile.Loss // the damaged blocks that the cursors have passed since the last seek
	checkedTo []byte            // the bound up to which the scan is known to have passed no lost write
}

// maxPooledValueBytes keeps one huge value from holding on to its memory.
const maxPooledValueBytes = 4 << 20

var scanBufferPool = sync.Pool{New: func() any { return new(scanBuffers) }}

// Start makes s a scan of span in t, which it keeps. If that works, the caller must Close it.
func (s *Scan) Start(t *tree.Tree, span keys.Range, state State) error {
	dead := &t.Dead
	if state.Snapshot != nil {
		dead = &state.Snapshot.dead
	} else if v := t.Current(); v != nil {
		dead = v.Dead
	}
	known := dead.Load()
	v, err := pinForRead(t, &state)
	if err != nil {
		return err
	}
	if state.Snapshot == nil && v.Dead != dead { // a follower has just moved on
		known = nil
	}
	*s = Scan{Span: span, version: version{v}, state: state, rangeDeletes: v.RangeDeletes}
	if s.known, s.scanBuffers = known, scanBufferPool.Get().(*scanBuffers); !span.Empty() {
		s.addSources()
	}
	s.merged.Init(s.sources)
	return nil
}

func (s *Scan) addSources() {
	v, sources := s.version, s.sources
	if writes := s.state.TxWrites; writes != nil {
		s.rangeDeletes = s.rangeDeletes || writes.RangeTombstones(engine.Only) != nil
		sources = writes.AppendSources(engine.Only, s.state.TxSeq, sources)
		for i := range sources {
			sources[i].Cursor = txCursor{sources[i].Cursor.(iterator.Skipper), s.state.TxSeq}
		}
	}
	for _, memtable := range slices.Backward(v.Memtables) {
		s.rangeDeletes = s.rangeDeletes || memtable.RangeTombstones(engine.Only) != nil
		sources = memtable.AppendSources(engine.Only, s.state.Seq, sources)
	}
	counters := &v.Tree.Counters[cpu.CurrentStripe()]
	s.cursors = slices.Grow(s.cursors, len(v.Runs))[:len(v.Runs)]
	for i := range v.Runs {
		c := &s.cursors[i]
		if c.tables = v.Runs[i].Overlapping(s.Span); len(c.tables) == 0 {
			continue
		}
		c.unseenFrom, c.Skipped = s.state.Seq+1, &s.skipped
		if c.Stats = &counters.BlockStats; !v.Tree.NoFilters {
			c.span, c.counters = s.Span, counters
		}
		sources = append(sources, iterator.Source{Cursor: c, Age: len(sources)})
	}
	s.sources = sources
}

// SeekGE moves to the first live key at or after key, which must not share memory with s.Key.
func (s *Scan) SeekGE(key []byte) bool {
	s.Forward = true
	return s.seek(s.Span.Intersect(keys.Range{Start: key}).Start)
}

// SeekLT moves to the last live key before key, or the last of all if key is empty.
func (s *Scan) SeekLT(key []byte) bool {
	s.Forward = false
	return s.seek(s.Span.Intersect(keys.Range{End: key}).End)
}

// Step moves on from the key that s is on.
func (s *Scan) Step() bool { return s.checked(s.advanceToLive(s.merged.Step())) }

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
			if s.Key = key; passed {
				s.endStretches(key)
			}
			return true
		}
		key = s.passDead(key, found, d)
	}
	if s.Key, s.Err = nil, s.merged.Err(); passed {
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

// Close unpins the version.
func (s *Scan) Close() {
	s.merged.Close()
	clear(s.sources)
	clear(s.cursors)
	s.sources, s.cursors, s.skipped = s.sources[:0], s.cursors[:0], nil
	if cap(s.value) > maxPooledValueBytes {
		s.value = nil
	}
	scanBufferPool.Put(s.scanBuffers)
	s.version.Unpin()
	*s = Scan{Err: s.Err}
}
