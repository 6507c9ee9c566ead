// Package ingest turns any number of writes, in any order, into one run of tables, in bounded memory.
//
// It is an external merge sort. Writes fill a memtable, and a goroutine writes each full one as a run of tables
// while the next fills. If the runs come in order, as with sorted input, they are the result. Otherwise they are
// merged. Large values go into value files with their first run, and no merge copies them.
//
// The runs are ordinary tables that no manifest lists, so Open removes them after a crash. Package commit
// makes the result part of the store.
package ingest

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

const (
	// A Sorter may take unlimitedBytes of memory, or under a memory limit, limitedMemtables times the size of the store's memtables.
	unlimitedBytes, limitedMemtables = 64 << 20, 2
	// bufferShare is the part of that memory which each of the two memtables holds. Their indexes, the sort
	// and the table that is being written take the rest.
	bufferShare = 4
	// carriedSeq is below the sequence number of each write in a memtable. See carryOver.
	carriedSeq = 1
)

// A Sorter is for one goroutine at a time.
type Sorter struct {
	// Merged counts the keys that merges have read, and ToMerge those that they are known to need.
	Merged, ToMerge atomic.Int64

	ctx         context.Context
	cancel      context.CancelFunc
	runner      merge.Runner
	memoryBytes int
	filling     *memtable.Versioned // nil while it would be empty

	spilling sync.WaitGroup // until it is done, its goroutine owns the fields below
	err      error
	runs     []run      // oldest first
	bounds   keys.Range // of all the runs
	overlap  bool       // some run lay within the bounds of those before it
	carried  []rangedel.Tombstone
	values   []manifest.ValueFile
	// The size of all the spills.
	keys, bytes uint64
}

// A run is the latest of some consecutive writes, in tables that share no key.
type run struct {
	tables     []*tree.Table // in key order
	tombstones *rangedel.Set // those of the tables, with other sequence numbers
}

// New returns a Sorter that writes into the runner's folder until ctx ends. The caller must close it.
func New(ctx context.Context, r merge.Runner) *Sorter {
	s := &Sorter{runner: r, memoryBytes: unlimitedBytes}
	if r.Tree.Memory.Limited() {
		s.memoryBytes = int(min(limitedMemtables*r.Tree.MemtableBytes, unlimitedBytes))
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// BufferBytes returns the size of the memtables, which is no more than that of the store's own.
func (s *Sorter) BufferBytes() int {
	return min(s.memoryBytes/bufferShare, int(s.runner.Tree.MemtableBytes))
}

// Add takes the next writes. After an error, only Close may be called.
func (s *Sorter) Add(b entry.Batch) error {
	if s.filling != nil && s.filling.Fullness(entry.Size{Bytes: len(b.Data), Writes: b.Count}) > 1 {
		if err := s.startSpill(true); err != nil {
			return err
		}
	}
	if s.filling == nil {
		s.filling = memtable.NewIn(engine.Only, s.runner.Tree.Memory.NewRegion(memory.Work), carriedSeq, s.BufferBytes())
	}
	s.filling.Apply(b)
	return nil
}

// startSpill waits for the last spill. Unless that failed, it starts to write the memtable as a run.
func (s *Sorter) startSpill(moreFollow bool) error {
	s.spilling.Wait()
	if s.err != nil {
		return s.err
	}
	full := s.filling
	s.filling = nil
	s.spilling.Go(func() {
		defer full.Release()
		s.err = s.spill(full, moreFollow)
	})
	return nil
}

func (s *Sorter) spill(mem *memtable.Versioned, moreFollow bool) error {
	tombstones := mem.RangeTombstones().With(s.carried...).Fragments(nil, entry.MaxSeq)
	s.carried = nil
	bounds, hasKeys := keyBounds(mem)
	if !hasKeys {
		bounds = tombstones[0].Range
	} else if moreFollow && len(tombstones) > 0 {
		tombstones = s.carryOver(tombstones, bounds.End)
	}
	for _, t := range tombstones {
		bounds = bounds.Hull(t.Range)
	}
	if len(s.runs) > 0 {
		s.overlap = s.overlap || bounds.Overlaps(s.bounds)
		bounds = bounds.Hull(s.bounds)
	}
	s.bounds = bounds
	s.keys += uint64(mem.KeyCount())

	written, err := s.write(mem.AppendSources(entry.MaxSeq, nil), rangedel.New(tombstones), uint64(mem.Size()), s.overlap)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, written)
	for _, t := range written.tables {
		s.bytes += t.Weight()
	}
	return nil
}

// keyBounds returns the smallest range that holds the keys of mem, if it has any.
func keyBounds(mem *memtable.Versioned) (_ keys.Range, hasKeys bool) {
	var sorted iterator.Merging
	sorted.Init(mem.AppendSources(entry.MaxSeq, nil))
	defer sorted.Close()
	first := bytes.Clone(sorted.SeekGE(nil))
	return keys.Range{Start: first, End: keys.After(sorted.SeekLT(nil))}, first != nil
}

// carryOver leaves to the next run what the last of the tombstones holds from end on, where this run has no key.
// So a deleted range that is then filled in key order does not make the runs overlap.
func (s *Sorter) carryOver(tombstones []rangedel.Tombstone, end []byte) []rangedel.Tombstone {
	last := &tombstones[len(tombstones)-1]
	if rest := last.Intersect(keys.Range{Start: end}); !rest.Empty() {
		s.carried = []rangedel.Tombstone{{Range: rest, Seq: carriedSeq}}
	}
	last.Range = last.Intersect(keys.Range{End: end})
	if last.Empty() {
		return tombstones[:len(tombstones)-1]
	}
	return tombstones
}

// write makes a run of the writes, which have about unspilledBytes that are in no run yet.
func (s *Sorter) write(sources []iterator.Source, tombstones *rangedel.Set, unspilledBytes uint64, temporary bool) (run, error) {
	in := merge.Ingested{Sources: sources, Tombstones: tombstones, Keys: s.keys, Bytes: s.bytes + unspilledBytes, Temporary: temporary}
	tables, values, err := s.runner.WriteIngested(s.ctx, in)
	s.values = append(s.values, values...)
	return run{tables: tables, tombstones: tombstones}, err
}

// Finish sorts the writes, of which there must be some, and passes the files to commit. That
// reports whether the store has taken them, which may be so even after an error.
func (s *Sorter) Finish(commit func([]*tree.Table, []manifest.ValueFile) (taken bool, _ error)) error {
	if err := s.startSpill(false); err != nil {
		return err
	}
	s.spilling.Wait()
	if s.err == nil && s.overlap {
		s.err = s.mergeAll()
	}
	if s.err != nil {
		return s.err
	}
	var tables []*tree.Table
	for _, r := range s.runs {
		tables = append(tables, r.tables...)
	}
	referred := map[uint64]bool{}
	for _, t := range tables {
		for _, r := range t.WrittenReferences {
			referred[r.File] = true
		}
	}
	values := slices.DeleteFunc(slices.Clone(s.values), func(f manifest.ValueFile) bool { return !referred[f.Number] })
	taken, err := commit(tables, values)
	if taken {
		s.runs = nil
		s.values = slices.DeleteFunc(s.values, func(f manifest.ValueFile) bool { return referred[f.Number] })
	}
	return err
}

// Close stops the Sorter, and removes the files that the store has not taken.
func (s *Sorter) Close() {
	s.cancel()
	s.spilling.Wait()
	if s.filling != nil {
		s.filling.Release()
	}
	for _, r := range s.runs {
		for _, t := range r.tables {
			s.runner.Tree.Remove(layout.Table, t.Number)
		}
	}
	for _, f := range s.values {
		s.runner.Tree.Remove(layout.Values, f.Number)
	}
}
