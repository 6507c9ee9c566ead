package tree

import (
	"bytes"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/sstable"
)

// LastLevel is the deepest level, which holds most of the data.
const LastLevel = manifest.Levels - 1

// A Table is an open table of the tree. Its file is removed once no pinned Version holds it.
type Table struct {
	Reader   *sstable.Reader
	Sections *tablefile.Sections // of the Reader
	*manifest.Table
	file *filecache.File

	// WrittenReferences holds the references of a table that this process has written, so that they need not be read.
	WrittenReferences []valuefile.Reference

	// PinnedHere and PinnedBelow are what snapshots kept when the table was written,
	// of the garbage in the table itself and of the garbage that it hides in older tables.
	// They are not stored, since no snapshot outlives its process.
	PinnedHere, PinnedBelow snapshot.Pinned
	// PurgedSeq says that the table was written without what the writes up to it hide. It is not
	// stored either, so after an Open a table may be purged once more for nothing.
	PurgedSeq uint64
}

// Size returns the bytes of the tables' own files, which are what a merge of them costs.
func Size(tables []*Table) (bytes uint64) {
	for _, t := range tables {
		bytes += t.Size
	}
	return bytes
}

// Levels holds level 0 newest first, and each deeper level in key order.
type Levels [manifest.Levels][]*Table

// Overlapping returns the indexes [from, to) of the tables that overlap span,
// among tables that are in key order. If there are none, from is the index at
// which a table of span would be inserted.
func Overlapping(sorted []*Table, span keys.Range) (from, to int) {
	from = sort.Search(len(sorted), func(i int) bool { return keys.Before(span.Start, sorted[i].Bounds.End) })
	return from, from + sort.Search(len(sorted)-from, func(i int) bool { return !keys.Before(sorted[from+i].Bounds.Start, span.End) })
}

// Level0Runs groups tables of level 0, which come newest first, into as few runs as their order allows.
// So each flush adds at most one run. Each run is in key order.
func Level0Runs(tables []*Table) (runs [][]*Table) {
	var run []*Table
	for _, t := range tables {
		at, end := Overlapping(run, t.Bounds)
		if at < end {
			runs = append(runs, run)
			run, at = nil, 0
		}
		run = slices.Insert(run, at, t)
	}
	if run != nil {
		runs = append(runs, run)
	}
	return runs
}

// Level0Backlog measures how far compaction is behind with these tables of level 0. It is the number of
// their runs. Flushes of keys in order make a single run, so it is at least the number of memtables that they
// would fill, but for one huge batch it is no more than the number of tables. An ingestion is only a run.
func Level0Backlog(tables []*Table, memtableBytes uint64) int {
	flushed := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return t.IsIngested() })
	memtables := int(Size(flushed) / max(memtableBytes, 1))
	return max(len(Level0Runs(tables)), min(memtables, len(flushed)))
}

// A Run is tables that share no key, in key order: a part of level 0, or a whole deeper level.
type Run struct {
	Level  int
	Tables []*Table
	bounds keys.Index // the start and the end of each table, in order
	// longBounds takes the place of bounds if they are too long to be copied for each version.
	longBounds [][]byte
}

// longBoundBytes is the length from which a run's bounds are searched where they are.
const longBoundBytes = 1 << 10

func newRun(level int, tables []*Table) Run {
	bounds := make([][]byte, 0, 2*len(tables))
	for _, t := range tables {
		bounds = append(bounds, t.Bounds.Start)
		if len(t.Bounds.End) > 0 {
			bounds = append(bounds, t.Bounds.End)
		}
	}
	if slices.ContainsFunc(bounds, func(bound []byte) bool { return len(bound) >= longBoundBytes }) {
		return Run{Level: level, Tables: tables, longBounds: bounds}
	}
	return Run{Level: level, Tables: tables, bounds: keys.NewIndex(bounds)}
}

// rank returns how many of the bounds are at or before key.
func (r *Run) rank(key []byte) int {
	if r.longBounds == nil {
		return r.bounds.Rank(key)
	}
	return sort.Search(len(r.longBounds), func(i int) bool { return bytes.Compare(r.longBounds[i], key) > 0 })
}

// Find returns the table whose bounds hold key, or nil.
func (r *Run) Find(key []byte) *Table {
	// An odd rank means that key lies between a table's start and its end.
	if passed := r.rank(key); passed&1 == 1 {
		return r.Tables[passed>>1]
	}
	return nil
}

// Overlapping returns the tables that overlap span.
func (r *Run) Overlapping(span keys.Range) []*Table {
	from, to := r.rank(span.Start)/2, len(r.Tables)
	if len(span.End) > 0 {
		to = (r.rank(span.End) + 1) / 2
		if to > 0 && bytes.Equal(r.Tables[to-1].Bounds.Start, span.End) {
			to--
		}
	}
	return r.Tables[from:max(from, to)]
}

// A Version is the store's memtables and tables at one time. It never changes,
// except that its newest memtable takes writes.
type Version struct {
	Memtables  []*memtable.Versioned // oldest first
	Runs       []Run                 // newest first
	Levels     Levels
	ValueFiles []ValueFile    // in order of their numbers
	Logs       []manifest.Log // Logs[i] holds the writes of Memtables[i]
	NextLog    uint64         // the number of the blank log that the next memtable gets, or 0
	nextLogKey *crypt.FileKey

	Losses      []*damage.Loss // see package damage
	lostEntries *damage.Set

	// FlushedSeq is the sequence number of the last write that has been flushed.
	FlushedSeq uint64
	history    *atomic.Pointer[history.History]

	// These are the tree's, except in a follower.
	Committed *atomic.Uint64
	Dead      *deadrange.Cache

	Tree                                 *Tree
	tableBytes, valueBytes, valueGarbage uint64
	RangeDeletes                         bool // some table has range tombstones

	LargestTableBytes, LargestValueFileBytes uint64
	Level0Backlog                            int

	// The padding keeps pins, which iterators change, off the cache line of the
	// fields above, which every lookup reads.
	_    [64]byte
	pins atomic.Int32
}

// LostEntries returns those of the version's losses that are of more than a value, or nil.
func (v *Version) LostEntries() *damage.Set { return v.lostEntries }

// NoteDamage returns err, the error of a read. If that is a loss, it joins the tree's Suspects.
func (v *Version) NoteDamage(err error) error { return v.Tree.Suspects.Note(err, v.Losses) }

// Sealed returns how many memtables take no more writes and wait to be flushed.
func (v *Version) Sealed() int { return max(len(v.Memtables)-1, 0) }

// Active returns the memtable that takes writes.
func (v *Version) Active() *memtable.Versioned { return v.Memtables[len(v.Memtables)-1] }

// ActiveBaseSeq returns the last write before the active log. All writes up to it are durable.
func (v *Version) ActiveBaseSeq() uint64 {
	if len(v.Memtables) == 0 {
		return v.FlushedSeq
	}
	return v.Active().BaseSeq()
}

// lastWritten returns the last write that v holds, whether or not it is visible yet.
func (v *Version) lastWritten() uint64 {
	if len(v.Memtables) == 0 {
		return v.FlushedSeq
	}
	return v.Active().LastSeq()
}

// Seq returns the last visible write that v holds.
func (v *Version) Seq() uint64 { return min(v.Committed.Load(), v.lastWritten()) }

// Position returns that of the write Seq.
func (v *Version) Position() history.Position {
	seq := v.Seq()
	return v.History().At(seq)
}

// History returns the history of the writes that were visible before the call, or nil if the store has none.
func (v *Version) History() *history.History { return v.history.Load() }

// init derives the runs from the levels, and takes a reference to each memtable
// and file. It gives v one pin, which the tree holds until no lookup can be reading v.
func (v *Version) init() {
	v.history, v.Committed, v.Dead = &v.Tree.history, &v.Tree.Snapshots.Committed, &v.Tree.Dead
	v.Level0Backlog = Level0Backlog(v.Levels[0], v.Tree.MemtableBytes)
	for _, run := range Level0Runs(v.Levels[0]) {
		v.Runs = append(v.Runs, newRun(0, run))
	}
	for level, tables := range v.Levels {
		for _, t := range tables {
			if v.Tree.tableRefs.acquire(t) {
				t.Sections.Owner.Hold(t.footprint())
			}
			v.tableBytes += t.Size
			v.RangeDeletes = v.RangeDeletes || t.RangeTombstones > 0
			v.LargestTableBytes = max(v.LargestTableBytes, t.Size)
		}
		if level > 0 && len(tables) > 0 {
			v.Runs = append(v.Runs, newRun(level, tables))
		}
	}
	for _, f := range v.ValueFiles {
		v.Tree.valueFileRefs.acquire(f.openValueFile)
		v.LargestValueFileBytes = max(v.LargestValueFileBytes, f.Size)
		v.valueBytes, v.valueGarbage = v.valueBytes+f.Size, v.valueGarbage+f.Garbage()
	}
	v.lostEntries = damage.NewSet(v.Losses)
	for _, mem := range v.Memtables {
		v.Tree.memtableRefs.acquire(mem)
	}
	v.pins.Store(1)
}

// TryPin adds a pin to v, unless its last one is gone.
func (v *Version) TryPin() bool {
	for pins := v.pins.Load(); pins > 0; pins = v.pins.Load() {
		if v.pins.CompareAndSwap(pins, pins+1) {
			return true
		}
	}
	return false
}

// Unpin undoes Tree.Pin. The last Unpin frees the memtables and files that only v held.
func (v *Version) Unpin() {
	if v.pins.Add(-1) != 0 {
		return
	}
	for _, mem := range v.Memtables {
		if v.Tree.memtableRefs.release(mem) {
			mem.Release()
		}
	}
	for _, tables := range v.Levels {
		for _, t := range tables {
			if v.Tree.tableRefs.release(t) {
				v.Tree.removeTable(t)
			}
		}
	}
	for _, f := range v.ValueFiles {
		if v.Tree.valueFileRefs.release(f.openValueFile) {
			f.file.MarkObsolete()
			v.Tree.Remove(layout.Values, f.Number)
		}
	}
}

// BytesIn returns about how many bytes of the runs lie in span.
func BytesIn(runs []Run, span keys.Range) (total uint64) {
	for i := range runs {
		for _, t := range runs[i].Overlapping(span) {
			size, _ := t.Sections.BytesIn(span) // an estimate can do without a table that cannot be read
			total += size
		}
	}
	return total
}

// DataBytes returns the size of the tables, of the value files and of the writes in the logs.
func (v *Version) DataBytes() uint64 {
	bytes := v.tableBytes + v.valueBytes
	for _, mem := range v.Memtables {
		bytes += uint64(mem.Size())
	}
	return bytes
}

// DataBytesIn returns about how much of DataBytes lies in span. It reads every write of the memtables.
func (v *Version) DataBytesIn(span keys.Range) uint64 {
	bytes := BytesIn(v.Runs, span)
	for _, mem := range v.Memtables {
		var w entry.Write
		for seq := mem.LastSeq(); seq > mem.BaseSeq(); seq-- {
			w.Decode(mem.EncodedWrite(seq))
			if w.Kind != entry.RangeTombstone && span.Contains(w.Key) {
				bytes += uint64(len(w.Key) + len(w.Value))
			}
		}
	}
	return bytes
}
