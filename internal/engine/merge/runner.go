// Package merge carries out the flushes and compactions that package compaction plans. It merges
// their inputs, leaves out what no reader can see, and writes the rest as tables and value files.
package merge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A Runner carries out a tree's flushes and compactions. One flush may run at a time, beside
// any compactions that were picked to run together. The versions that its methods take must be pinned.
type Runner struct {
	Tree   *tree.Tree
	Picker *compaction.Picker
}

// NewRunner returns a runner that plans by the tree's settings.
func NewRunner(t *tree.Tree, memtableBytes uint64) Runner {
	return Runner{t, compaction.NewPicker(engine.Only, t, memtableBytes)}
}

func (r Runner) output(folder layout.Folder, v *tree.Version, plan compaction.Output, cuts cutter) *output {
	settings := r.Tree.CurrentSettings()
	return &output{
		folder: folder, newNumber: r.Tree.NewNumber, cutter: cuts,
		values: separator{Output: plan, version: v, largeBytes: settings.LargeValueBytes()},
		options: tablefile.WriterOptions{
			Key: folder.Keys.Current(), Memory: r.Tree.Memory, Compression: settings.Compression, BitsPerKey: plan.BitsPerKey, Ribbon: settings.Ribbon,
			PrefixRule: settings.PrefixRule, RangeBitsPerKey: settings.RangeBitsPerKey,
		},
	}
}

// Flush turns the version's oldest memtable into a run of level 0. The same manifest makes the rest of edit, whose files are counted already.
func (r Runner) Flush(ctx context.Context, v *tree.Version, edit tree.Edit) error {
	start := time.Now()
	m := &merger{upTo: entry.MaxSeq, readers: r.Tree.Snapshots.Readers(), older: v.Runs, lost: v.LostEntries(), newer: sealedDeletions(v)}
	out := r.startFlush(r.Tree.Folder, v, v.Memtables[0], m)
	out.cutAtGaps(m, v.Levels[tree.LastLevel])
	if err := m.run(ctx, out); err != nil {
		return err
	}
	bytes := bytesWritten(tree.Edit{Written: out.tables, ValueFiles: out.values.files})
	r.Tree.TreeBytesWritten.Add(bytes)
	edit.Flushed, edit.Written, edit.ValueFiles = true, slices.Concat(out.tables, edit.Written), slices.Concat(out.values.files, edit.ValueFiles)
	if err := r.Tree.Apply(edit); err != nil {
		return err
	}
	r.Tree.Logger.Info("flush", "writes", v.Memtables[0].Writes(), "bytes", bytes, "took", time.Since(start))
	return nil
}

// WriteMemtables writes the version's memtables, up to the write seq, into another
// folder. It adds the new tables and value files to state, from which it takes their numbers.
func (r Runner) WriteMemtables(ctx context.Context, v *tree.Version, seq uint64, to layout.Folder, state *manifest.State) error {
	for i, mem := range v.Memtables {
		m := &merger{upTo: seq, older: v.Runs, olderMemtables: v.Memtables[:i], keepTombstones: true}
		out := r.startFlush(to, v, mem, m)
		out.newNumber = state.NewNumber
		if err := m.run(ctx, out); err != nil {
			return err
		}
		for _, t := range out.tables {
			state.Tables[0] = slices.Insert(state.Tables[0], 0, t.Table)
		}
		state.ValueFiles = append(state.ValueFiles, out.values.files...)
	}
	return nil
}

// startFlush makes mem the input of m, and returns the output for it.
func (r Runner) startFlush(to layout.Folder, v *tree.Version, mem *memtable.Versioned, m *merger) *output {
	m.tombstones = mem.RangeTombstones()
	m.input.Init(mem.AppendSources(entry.MaxSeq, nil))
	bounds := keys.Range{Start: m.input.SeekGE(nil), End: keys.After(m.input.SeekLT(nil))}
	plan := r.Picker.PlanFlush(v, bounds, uint64(mem.KeyCount()), uint64(mem.Size()))
	return r.output(to, v, plan, cutter{tableBytes: plan.TableBytes})
}

// Compact does a job that was planned on v. Now and then it calls giveWay, unless that is nil, which may block it.
func (r Runner) Compact(ctx context.Context, v *tree.Version, job *compaction.Compaction, giveWay func(context.Context)) error {
	start := time.Now()
	edit := tree.Edit{Removed: job.Tables(), Level: job.Level}
	switch {
	case job.Move:
		edit.Moved = edit.Removed
	case !job.Drop:
		err := r.merge(ctx, v, job, &edit, nil, giveWay)
		// The second merge reads the damaged part again, so a single bad read loses nothing.
		if _, damaged := errors.AsType[*damage.Loss](err); damaged {
			err = r.merge(ctx, v, job, &edit, &edit.Losses, giveWay)
		}
		if err != nil {
			return err
		}
	}
	if err := r.apply(edit); err != nil {
		return err
	}
	for _, loss := range edit.Losses {
		r.Tree.Logger.Error("a compaction has met damage, and goes on", "error", loss)
	}
	r.Tree.Logger.Info("compaction", "reason", job.Reason, "to_level", job.Level, "tables_in", len(edit.Removed),
		"bytes_in", tree.Size(edit.Removed), "bytes_out", bytesWritten(edit), "took", time.Since(start))
	return nil
}

// merge writes the job's outputs. It puts them in edit, with the inputs that they replace.
// It fails at damage if losses is nil, and otherwise lists it there.
func (r Runner) merge(ctx context.Context, v *tree.Version, job *compaction.Compaction, edit *tree.Edit, losses *[]*damage.Loss, giveWay func(context.Context)) (err error) {
	work := r.Tree.Memory.NewRegion(memory.Work)
	defer work.Free()
	work.AddHeap(r.footprint(job))
	inputs, cuts := job.Inputs, cutter{tableBytes: job.TableBytes, joining: job.Join, cuts: slices.Clone(job.Cuts)}
	if job.Level < tree.LastLevel {
		cuts.next, cuts.maxOverlap = v.Levels[job.Level+1], job.MaxOverlap
	}
	inPlace := slices.Contains(v.Levels[job.Level], inputs[0][0])
	if losses == nil && !inPlace {
		if inputs, err = r.narrow(v, job, &cuts); err != nil {
			return err
		}
	}
	m, err := r.merger(v, job.Level, inputs, losses)
	if err != nil {
		return err
	}
	m.giveWay = giveWay
	out := r.output(r.Tree.Folder, v, job.Output, cuts)
	if job.Purge {
		m.newer = newNewerWrites(v, inputs[0][0])
		defer m.newer.Close()
		out.purgedSeq = min(m.newer.maxSeq, m.readers.Oldest())
	}
	err = m.run(ctx, out)
	edit.Removed, edit.Written, edit.ValueFiles = slices.Concat(inputs...), out.tables, out.values.files
	return err
}

// footprint returns about how much of the heap a merge takes to read the job's inputs.
func (r Runner) footprint(job *compaction.Compaction) int {
	const tombstoneForms = 3 // that it holds at once
	bytes := len(job.Inputs) * int(r.Tree.Memory.ReadAhead(page.MaxReadAhead))
	for _, t := range job.Tables() {
		bytes += int(t.RangeTombstones) * tombstoneForms * rangedel.BytesEach
	}
	return bytes
}

// narrow looks where the keys that come down lie, which the plan did not know. It
// returns the job's inputs less the tables that those keys do not touch, and adds to cuts.
func (r Runner) narrow(v *tree.Version, job *compaction.Compaction, cuts *cutter) ([][]*tree.Table, error) {
	upper, lower := job.Inputs, []*tree.Table(nil)
	if last := len(upper) - 1; slices.Contains(v.Levels[job.Level], upper[last][0]) {
		upper, lower = upper[:last:last], upper[last]
	}
	m, err := r.merger(v, job.Level, upper, nil)
	if err != nil {
		return nil, err
	}
	defer m.input.Close()
	if job.Level < tree.LastLevel {
		cuts.cutAtGaps(m, v.Levels[tree.LastLevel])
	}
	return append(upper, cuts.leaveUntouched(m, lower)), m.input.Err()
}

// merger returns a merger of inputs whose output goes to level.
func (r Runner) merger(v *tree.Version, level int, inputs [][]*tree.Table, losses *[]*damage.Loss) (*merger, error) {
	m := &merger{upTo: entry.MaxSeq, readers: r.Tree.Snapshots.Readers(), older: v.Runs, lost: v.LostEntries()}
	m.losses, m.keepTombstones = losses, losses != nil // any tombstone may lie over a loss that is yet to be found
	if level == 0 {                                    // a table is rewritten in its place
		m.older = m.older[runOf(v, inputs[0][0])+1:]
	}
	for level > 0 && len(m.older) > 0 && m.older[0].Level <= level {
		m.older = m.older[1:]
	}
	var sources []iterator.Source
	for age, run := range inputs {
		// A table that a newer run's range tombstone hides completely is dropped unread.
		run = slices.DeleteFunc(slices.Clone(run), func(t *tree.Table) bool { return t.HiddenBy(m.tombstones, &m.readers) })
		for _, t := range run {
			set, err := t.Sections.RangeTombstones()
			if err := m.survive(err); err != nil {
				return nil, err
			}
			m.tombstones = m.tombstones.With(slices.Collect(set.All())...)
		}
		sources = append(sources, iterator.Source{Cursor: read.NewSkippingCursor(run, losses), Age: age})
	}
	m.input.Init(sources)
	return m, nil
}

func (r Runner) apply(edit tree.Edit) error {
	r.Tree.TreeBytesWritten.Add(bytesWritten(edit))
	if len(edit.Removed) > 0 {
		edit.ObsoleteLosses = read.ObsoleteLosses(r.Tree)
	}
	return r.Tree.Apply(edit)
}

func bytesWritten(edit tree.Edit) uint64 {
	bytes := tree.Size(edit.Written)
	for _, f := range edit.ValueFiles {
		bytes += f.Size
	}
	return bytes
}

// runOf returns the index in v.Runs of the run that has t.
func runOf(v *tree.Version, t *tree.Table) int {
	return slices.IndexFunc(v.Runs, func(run tree.Run) bool { return slices.Contains(run.Tables, t) })
}
