package ingest

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

const (
	// readAheadBytes is how much of each run a merge reads at a time.
	readAheadBytes = 32 << 10
	// runBytes is about the memory that a merge takes for each run. Its buffers and its table's index lie on the heap, and so count twice.
	runBytes = 4 * readAheadBytes
)

// mergeAll makes one run of all. If there are too many for one merge, it first merges as few of them as it must.
func (s *Sorter) mergeAll() error {
	fanIn := max(s.memoryBytes/runBytes, 2)
	s.ToMerge.Store(int64(s.keys))
	for from := 0; len(s.runs) > fanIn; from++ {
		count := min(len(s.runs)-fanIn+1, fanIn)
		if from+count > len(s.runs) {
			from = 0
		}
		if err := s.merge(from, from+count); err != nil {
			return err
		}
	}
	return s.merge(0, len(s.runs))
}

// merge replaces runs[from:to] with one run. It removes each of their tables as soon as it has read it.
func (s *Sorter) merge(from, to int) error {
	buffers := s.runner.Tree.Memory.NewRegion(memory.Work)
	defer buffers.Free()
	buffers.AddHeap((to - from) * readAheadBytes)
	var sources []iterator.Source
	var tombstones []rangedel.Tombstone
	temporary := to-from < len(s.runs)
	for i, r := range s.runs[from:to] {
		seqBase := 1 + uint64(i)*manifest.IngestionSeqs
		for _, t := range r.tables {
			t.Rebase(seqBase)
			if temporary {
				s.ToMerge.Add(int64(t.Keys))
			}
		}
		for t := range r.tombstones.All() {
			tombstones = append(tombstones, rangedel.Tombstone{Range: t.Range, Seq: seqBase + manifest.IngestedRangeSeq})
		}
		cursor := &runReader{Cursor: sstable.Cursor{MaxReadAhead: readAheadBytes}, sorter: s, unread: r.tables}
		sources = append(sources, iterator.Source{Cursor: cursor, Age: to - i})
	}
	merged, err := s.write(sources, rangedel.New(tombstones), 0, temporary)
	if err == nil {
		s.runs = slices.Replace(s.runs, from, to, merged)
	}
	return err
}

// A runReader walks a run once, from its start. Only one of its tables is open, so its memory does not grow with the run.
type runReader struct {
	sstable.Cursor
	sorter *Sorter
	open   *tree.Version // of the cursor's table, or nil
	unread []*tree.Table
}

func (r *runReader) SeekGE([]byte) []byte { return r.nextTable() }

func (r *runReader) Next() []byte {
	r.sorter.Merged.Add(1)
	if key := r.Cursor.Next(); key != nil {
		return key
	}
	return r.nextTable()
}

// nextTable returns the first key of the next table that has one, or nil.
func (r *runReader) nextTable() (key []byte) {
	for key == nil && len(r.unread) > 0 && r.Err() == nil {
		r.Close()
		r.open, r.unread = r.sorter.runner.Tree.PinTemporary(r.unread[0].Table), r.unread[1:]
		if t := r.open.Levels[0][0]; t.Keys > 0 {
			r.Open(t.Reader)
			key = r.Cursor.SeekGE(nil)
		}
	}
	return key
}

func (r *runReader) Close() {
	r.Cursor.Close()
	if r.open != nil {
		r.open.Unpin()
	}
}
