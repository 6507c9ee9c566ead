package merge

import (
	"context"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// An Ingested holds writes of an ingestion, with any sequence numbers that order them.
type Ingested struct {
	Sources    []iterator.Source
	Tombstones *rangedel.Set
	// Keys and Bytes are about the size of the ingestion so far.
	Keys, Bytes uint64
	// Temporary says that the tables will only be merged again, and so need no filters, estimates or syncs.
	Temporary bool
}

// WriteIngested writes the latest of the writes as a run of tables that no version holds yet. It closes the sources.
// Values that are separated already stay where they are.
func (r Runner) WriteIngested(ctx context.Context, in Ingested) ([]*tree.Table, []manifest.ValueFile, error) {
	if err := r.Tree.Err(); err != nil {
		return nil, nil, err
	}
	v, err := r.Tree.Pin()
	if err != nil {
		return nil, nil, err
	}
	defer func() { v.Unpin() }()
	m := &merger{upTo: entry.MaxSeq, tombstones: in.Tombstones, keepTombstones: true}
	m.input.Init(in.Sources)
	plan := r.Picker.PlanIngestion(v, in.Keys, in.Bytes)
	if in.Temporary {
		// The next merge holds the index of one table of each run, so these tables are smaller than usual.
		const share, leastBytes = 8, 1 << 20
		plan = compaction.Output{TableBytes: max(plan.TableBytes/share, leastBytes), ValueFileBytes: plan.ValueFileBytes}
	} else {
		m.older, m.olderMemtables = v.Runs, v.Memtables
	}
	out := r.output(r.Tree.Folder, nil, plan, cutter{tableBytes: plan.TableBytes})
	out.options.Temporary = in.Temporary
	out.options.SeqBase = r.Tree.Snapshots.Committed.Load() + 1
	// A merge may take hours. It needs the store's tables and memtables only for estimates, and must not keep replaced ones.
	out.beforeTable = func() error {
		next, err := r.Tree.Pin()
		if err != nil {
			return err
		}
		v.Unpin()
		v = next
		if !in.Temporary {
			m.older, m.olderMemtables = v.Runs, v.Memtables
		}
		return nil
	}
	if err := m.run(ctx, out); err != nil {
		return nil, nil, err
	}
	for i, t := range out.tables { // what the merge found pinned says nothing of the readers at the commit
		out.tables[i] = &tree.Table{Table: t.Table, WrittenReferences: t.WrittenReferences}
	}
	r.Tree.TreeBytesWritten.Add(bytesWritten(tree.Edit{Written: out.tables, ValueFiles: out.values.files}))
	return out.tables, out.values.files, nil
}
