package bench

import (
	"errors"
	"log/slog"
	"math"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// The setups whose store is a copy of the default one.
const (
	uniformSetup = "uniform"
	ribbonSetup  = "ribbon"
)

// refilteredCopy returns a copy of model, table for table, whose filters are those of
// the setup and take the same memory. Loading the keys again with other FilterOptions
// would give another tree, because filters count in the sizes that compaction goes by.
func (e *experiment) refilteredCopy(model *store, setup string) (*store, error) {
	copied := &store{dir: model.dir + "-" + setup, options: model.options, keys: model.keys}
	db, err := model.open(true, -1)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(db.Checkpoint(e.ctx, copied.dir), db.Close()); err != nil {
		return nil, err
	}
	e.announce("writing %s filters", setup)
	if err := e.refilter(layout.Folder{FS: e.fs, Dir: copied.dir}, setup, model.stats.FilterBytes); err != nil {
		return nil, err
	}
	if db, err = copied.open(true, -1); err != nil {
		return nil, err
	}
	copied.stats = db.Stats()
	return copied, db.Close()
}

// refilter writes each table of a closed store again in its place.
func (e *experiment) refilter(folder layout.Folder, setup string, filterBytes uint64) (err error) {
	loaded, err := recovery.Load(folder, recovery.LogOptions{})
	if err != nil {
		return err
	}
	config := tree.Config{Folder: folder, Settings: loaded.State.Settings, MaxOpenFiles: 4, Logger: slog.New(slog.DiscardHandler)}
	config.Settings.Uniform, config.Settings.Ribbon = setup == uniformSetup, setup == ribbonSetup
	t := tree.New(config, loaded.State, loaded.Memtables)
	defer t.Close()

	runner, runs := merge.NewRunner(t, 0), t.Current().Runs
	runKeys := make([]uint64, len(runs))
	for i, run := range runs {
		for _, table := range run.Tables {
			runKeys[i] += table.Keys
		}
	}
	bits := runner.Picker.FilterBits(runKeys...)
	// Any rounding favours uniform filters over the default, and the default over Ribbon.
	under, scale := scaleToFill(runs, bits, filterBytes)
	if setup == ribbonSetup {
		scale = under
	}
	for i, run := range runs {
		for _, table := range run.Tables {
			view, err := t.Pin()
			if err != nil {
				return err
			}
			job := &compaction.Compaction{Inputs: [][]*tree.Table{{table}}, Level: run.Level, Output: compaction.Output{BitsPerKey: scale * bits[i]}}
			err = errors.Join(e.ctx.Err(), runner.Compact(e.ctx, view, job, nil))
			view.Unpin()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// scaleToFill returns two nearly equal factors for the runs' bits a key. With the first
// the filters, each rounded to whole lines, take less than filterBytes if they can.
// With the second they take at least that.
func scaleToFill(runs []tree.Run, bits []float64, filterBytes uint64) (under, enough float64) {
	under, enough = 1e-9, probe.LineBits
	for range 50 {
		scale, lines := (under+enough)/2, 0.0
		for i, run := range runs {
			for _, table := range run.Tables {
				lines += max(math.Round(float64(table.Keys)*(scale*bits[i])/probe.LineBits), 1)
			}
		}
		if lines*probe.LineBytes < float64(filterBytes) {
			under = scale
		} else {
			enough = scale
		}
	}
	return under, enough
}
