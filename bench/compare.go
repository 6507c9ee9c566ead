package bench

import (
	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// compareLookups measures lookups with no filter, with uniform filters, with
// the default filters, and perhaps with Ribbon filters.
func (e *experiment) compareLookups(keys keySet, bits float64) ([]Setup, error) {
	byDefault, err := e.load("default", keys.loaded, siftdb.FilterOptions{BitsPerKey: bits})
	if err != nil {
		return nil, err
	}
	uniform, err := e.refilteredCopy(byDefault, uniformSetup)
	if err != nil {
		return nil, err
	}
	trials := []trial{{"none", byDefault}, {uniformSetup, uniform}, {"default", byDefault}}
	if e.ribbon {
		ribbon, err := e.refilteredCopy(byDefault, ribbonSetup)
		if err != nil {
			return nil, err
		}
		trials = append(trials, trial{ribbonSetup, ribbon})
	}
	return e.compare(keys, lookUp, e.shares, trials)
}

// compareScans measures prefix scans with no filter and with a prefix filter.
func (e *experiment) compareScans(keys keySet, bits float64) ([]Setup, error) {
	s, err := e.load("prefix", keys.loaded, siftdb.FilterOptions{BitsPerKey: bits, Prefix: orderPrefix})
	if err != nil {
		return nil, err
	}
	return e.compare(keys, scanPrefix, []float64{1, 0}, []trial{{"none", s}, {"prefix", s}})
}

// compareRanges measures scans of a window of time with no filter and with a range filter.
func (e *experiment) compareRanges(keys keySet, bits, rangeBits float64) ([]Setup, error) {
	s, err := e.load("range", keys.loaded, siftdb.FilterOptions{BitsPerKey: bits, RangeBitsPerKey: rangeBits})
	if err != nil {
		return nil, err
	}
	return e.compare(keys, scanWindow, []float64{1, 0}, []trial{{"none", s}, {"range", s}})
}

// sweep repeats compareLookups for absent keys at a range of budgets. It needs
// counts and not times, so its many stores are in memory.
func (e *experiment) sweep(keys keySet) ([]Setup, error) {
	var all, ribbons []Setup
	for _, bits := range []float64{4, 6, 8, 10, 12, 14} {
		e.announce("measuring at %g bits a key", bits)
		inMemory := newExperiment(e.ctx, vfs.NewMem(), "", 1)
		inMemory.ribbon = e.ribbon
		setups, err := inMemory.compareLookups(keys, bits)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = append(all, setups[0])
		}
		all, ribbons = append(all, setups[1:3]...), append(ribbons, setups[3:]...)
	}
	return append(all, ribbons...), nil
}

// A trial is a store to measure. If filter is "none", the store's filters are
// ignored.
type trial struct {
	filter string
	store  *store
}

// compare measures each trial, and the reads that it saves compared with the
// first.
func (e *experiment) compare(keys keySet, op operation, absentShares []float64, trials []trial) ([]Setup, error) {
	setups := make([]Setup, len(trials))
	for i, t := range trials {
		e.announce("reading with filter %s", t.filter)
		setups[i] = t.describe()
		for j, share := range absentShares {
			cost, err := e.measure(t, op, keys, share)
			if err != nil {
				return nil, err
			}
			if i > 0 && setups[0].Costs[j].Reads > 0 {
				cost.Saved = 1 - cost.Reads/setups[0].Costs[j].Reads
			}
			setups[i].Costs = append(setups[i].Costs, cost)
		}
	}
	return setups, nil
}

func (t trial) filtered() bool { return t.filter != "none" }

func (t trial) describe() Setup {
	setup := Setup{Filter: t.filter, Keys: t.store.keys}
	if t.filtered() {
		setup.FilterBytes, setup.BitsPerKey = t.store.stats.FilterBytes, t.store.bitsPerKey()
	}
	for _, level := range t.store.stats.Levels {
		setup.Tables += level.Tables
		setup.Runs += level.Runs
	}
	return setup
}
