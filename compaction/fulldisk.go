package compaction

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A compaction frees a deleted range only once the tombstone has been merged down
// to it, which takes room for all the tables on the way. On a full disk, the
// methods here apply the tombstone to one older table at a time instead.

// DeletedRanges returns the range tombstones of all memtables and tables that
// every reader sees. No commit may be running.
func (r Runner) DeletedRanges() (deleted *rangedel.Set, err error) {
	v, err := r.Tree.Pin()
	if err != nil {
		return nil, err
	}
	defer v.Unpin()
	readers := r.Tree.Snapshots.Readers()
	add := func(set *rangedel.Set) {
		for t := range set.All() {
			if readers.AllSee(t.Seq) {
				deleted = deleted.With(t)
			}
		}
	}
	for _, mem := range v.Memtables {
		add(mem.RangeTombstones(engine.Only))
	}
	for _, t := range slices.Concat(v.Levels[:]...) {
		set, readErr := t.Sections.RangeTombstones()
		add(set)
		if !errors.Is(readErr, base.ErrCorrupt) { // the other tables' tombstones still free space
			err = cmp.Or(err, readErr)
		}
	}
	return deleted, err
}

// Dropping returns a runner whose flushes and compactions also leave out what
// deleted hides. Those tombstones must come from DeletedRanges, and be durable.
func (r Runner) Dropping(deleted *rangedel.Set) Runner {
	r.deleted, r.Planner = deleted, r.Planner.within(0)
	return r
}

// A shrinkable is a table that lies partly in deleted ranges.
type shrinkable struct {
	table     *tree.Table
	level     int
	keptBytes uint64
}

// ShrinkTables removes the tables that lie wholly in a deleted range, which takes no
// space but for a manifest. Then it rewrites those that lie partly in one, starting
// with the one of which the least is kept, until one fails.
func (r Runner) ShrinkTables(ctx context.Context) error {
	var covered []*tree.Table
	var partial []shrinkable
	for level, tables := range r.Tree.Current().Levels { // no other compaction runs, so the tables stay
		for _, t := range tables {
			if r.deleted.Covering(t.Bounds, t.MaxSeq, entry.MaxSeq) != nil {
				covered = append(covered, t)
			} else if dead := r.deletedBytes(t); float64(dead) >= idleGarbageShare*float64(t.Size) {
				partial = append(partial, shrinkable{t, level, t.Weight() - min(dead, t.Weight())})
			}
		}
	}
	if len(covered) > 0 {
		if err := r.Tree.Apply(tree.Edit{Removed: covered, ObsoleteLosses: read.ObsoleteLosses(r.Tree)}); err != nil {
			return err
		}
		r.Tree.Logger.Info("compaction", "reason", "deleted range", "tables_in", len(covered), "bytes_in", size(covered), "bytes_out", 0)
	}
	slices.SortFunc(partial, func(a, b shrinkable) int { return cmp.Compare(a.keptBytes, b.keptBytes) })
	for _, s := range partial {
		v, err := r.Tree.PinTables()
		if err != nil {
			return err
		}
		shape := r.Planner.shape(&v.Levels)
		err = r.Compact(ctx, v, shape.sizeFilters(shape.rewrite("deleted range", s.level, []*tree.Table{s.table})))
		if v.Unpin(); err != nil {
			return err
		}
	}
	return nil
}

func worthEmptying(f tree.ValueFile) bool { return garbageShare(f) >= idleValueGarbage }

// HasValueGarbage reports whether EmptyValueFiles has anything to do.
func (r Runner) HasValueGarbage() bool {
	return slices.ContainsFunc(r.Tree.Current().ValueFiles, worthEmptying)
}

// EmptyValueFiles empties the value files that hold the most garbage, until an eighth of their
// space is free or a step fails. It starts with one file, and takes more at once as it gains room.
func (r Runner) EmptyValueFiles(ctx context.Context) error {
	for before, _ := r.Tree.Current().ValueBytes(); ; {
		v, err := r.Tree.PinTables()
		if err != nil {
			return err
		}
		var job *Compaction
		if now, _ := v.ValueBytes(); now > before-before/8 {
			job = r.Planner.within(before-min(now, before)).emptyWorst(v, 0, worthEmptying)
		}
		if job != nil {
			err = r.Compact(ctx, v, job)
		}
		if v.Unpin(); job == nil || err != nil {
			return err
		}
	}
}

// deletedBytes returns about how many of t's bytes the newer tombstones hide.
func (r Runner) deletedBytes(t *tree.Table) (bytes uint64) {
	for tombstone := range r.deleted.All() {
		if tombstone.Seq > t.MaxSeq && tombstone.Overlaps(t.Bounds) {
			inside, _ := t.Sections.BytesIn(tombstone.Range) // a table that cannot be read cannot be rewritten
			bytes += inside
		}
	}
	return bytes
}
