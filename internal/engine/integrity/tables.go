package integrity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// VerifyFiles is Verify for the tables and value files of a pinned version. If ctx ends, that is all that it reports.
//
// It walks all the runs together, in key order. So it holds only one table of each run, whatever the store's size.
func VerifyFiles(ctx context.Context, account *memory.Account, v *tree.Version) (damage []error) {
	work := account.NewRegion(memory.Work)
	defer work.Free()
	values := &valueCheck{v, map[uint64]uint64{}, map[uint64]error{}}
	runs := make([]runCheck, len(v.Runs))
	for i, run := range v.Runs {
		runs[i] = runCheck{tables: run.Tables, values: values, yields: len(runs) > 1, work: work}
	}
	misplaced := verifyLevels(ctx, runs)
	for _, run := range runs {
		damage = append(damage, run.damage...)
	}
	damage = append(damage, values.finish(ctx, errors.Join(damage...) == nil)...)
	if ctx.Err() != nil {
		return []error{context.Cause(ctx)}
	}
	// A lack of descriptors or memory says nothing of the file that met it, so it is reported only once.
	if i := slices.IndexFunc(damage, base.IsExhausted); i >= 0 {
		exhausted := damage[i]
		damage = append(slices.DeleteFunc(damage, base.IsExhausted), exhausted)
	}
	return withoutNil(slices.Concat(damage, misplaced, read.LostWrites(v)))
}

func withoutNil(errs []error) []error {
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// A runCheck verifies the tables of one run.
type runCheck struct {
	tables []*tree.Table
	values *valueCheck
	work   *memory.Region
	yields bool // there are other runs, with which its keys must be compared

	path   string // of the table that it has reached
	damage []error
}

// walk checks each table in turn, and then yields its keys. It fails only if ctx ends.
func (r *runCheck) walk(ctx context.Context, yield func(key []byte, v *entry.Version) bool) error {
	wanted, counted := true, 0
	for _, table := range r.tables {
		r.work.AddHeap(table.ScanFootprint() - counted)
		counted = table.ScanFootprint()
		r.path = table.Sections.Path
		if _, err := checkSize(table.File().File, r.path, table.Size); err != nil {
			r.damage = append(r.damage, err)
			continue
		}
		scan, err := tablefile.ScanFile(ctx, table.Sections.Reader, &table.Properties)
		if err != nil {
			return err
		}
		r.damage = append(append(r.damage, scan.Damage...), r.values.checkTable(ctx, scan))
		if r.yields {
			r.damage = append(r.damage, scan.All(func(key []byte, v *entry.Version) bool {
				wanted = yield(key, v)
				return wanted
			}))
		}
		if !wanted {
			break
		}
	}
	return nil
}

// verifyLevels walks the runs, which must be given from the top. It checks that no table has a newer version
// of a key than a table above it. Lookups rely on that, since they stop at the first version that they find. It stops if ctx ends.
func verifyLevels(ctx context.Context, runs []runCheck) (damage []error) {
	var sources []source
	for i := range runs {
		sources = append(sources, func(yield func([]byte, *entry.Version) bool) error { return runs[i].walk(ctx, yield) })
	}
	var newerRun int
	var newerPath string
	reported := map[string]bool{}
	_ = merge(ctx, sources, func(h *head, newest bool) error {
		path := runs[h.source].path
		if !newest && h.source < newerRun && !reported[newerPath] {
			reported[newerPath] = true
			damage = append(damage, base.Corrupt(newerPath, 0, fmt.Sprintf("the key %.40q lies beneath an older version in %s", h.key, path)))
		}
		newerRun, newerPath = h.source, path
		return nil
	})
	return damage
}
