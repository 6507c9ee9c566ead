// Package bench measures the disk reads that filters save a store. It is
// the experiment behind "kvcli bench".
//
// [Run] loads keys in random order into a store with the default filters. It
// makes a copy of that store with uniform filters that take the same memory and, if
// asked, one with Ribbon filters. It then looks up absent keys, present keys and a
// mix of both, in each store and with filters turned off. It does the same for scans, with
// prefix filters and with range filters. With no cache, the counts of reads are the same on every run.
//
// The cached figures use the default block cache, so a store that fits in it needs
// almost no reads, whatever its filters. A filter takes at least 64 bytes, so a store
// of a few hundred keys gets far more filter memory than its budget.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/vfs"
)

const (
	defaultKeys       = 200_000
	defaultLookups    = 100_000
	defaultBitsPerKey = 10
	defaultRangeBits  = 16
	cacheSize         = 64 << 20
)

// Config describes an experiment. With the zero value it runs for a few seconds.
type Config struct {
	// Keys are the keys to load; a repeat counts once. Nil generates them.
	Keys [][]byte
	// Generate is the number of keys to generate. The default is 200,000.
	Generate int
	// Absent are the absent keys to look up. Any that are also in Keys count as
	// present. If it is nil, Run generates keys that lie between the loaded ones.
	Absent [][]byte
	// Lookups is the most lookups that are made for each figure. The default is
	// 100,000.
	Lookups int
	// BitsPerKey is the filters' memory budget. The default is 10.
	BitsPerKey float64
	// RangeBitsPerKey is the range filters' budget. The default is 16, and a negative value means none.
	RangeBitsPerKey float64
	// Sweep adds more mixes of absent and present keys, and fills Result.Sweep.
	Sweep bool
	// Ribbon adds the setup "ribbon" to the end of Result.Lookups and Result.Sweep.
	Ribbon bool
	// Device also times lookups whose reads reach the device, and fills
	// Cost.DeviceLookupsPerSecond. It needs Linux and a temporary folder on a disk;
	// otherwise Run fails at once with an error that matches errors.ErrUnsupported.
	Device bool
	// Progress, if not nil, is called at the start of each step.
	Progress func(step string)
}

// A Result holds what an experiment measured.
type Result struct {
	Keys       int    `json:"keys"`
	AbsentKeys int    `json:"absent_keys"` // the number of absent keys that were looked up
	InBoth     int    `json:"in_both"`     // the number of keys in Config.Absent that were also loaded
	Probe      string `json:"probe"`       // the code that probes filters on this CPU
	CacheSize  int64  `json:"cache_size"`  // the block cache's size for the cached figures

	// Lookups has the setups "none", "uniform" and "default".
	Lookups []Setup `json:"lookups"`
	// Scans has "none" and "prefix", for prefix scans of generated keys.
	Scans []Setup `json:"scans"`
	// Ranges has "none" and "range", for scans of a window of time in generated series.
	Ranges []Setup `json:"ranges"`
	// Sweep has "none", and then "uniform" and "default" at each of several
	// budgets. It measures absent keys only, in stores that hold a sample of the
	// keys.
	Sweep []Setup `json:"sweep,omitempty"`
}

// A Setup is one store under one choice of filter.
type Setup struct {
	Filter      string  `json:"filter"`
	FilterBytes uint64  `json:"filter_bytes"`
	BitsPerKey  float64 `json:"bits_per_key"` // the actual figure, which may differ from the budget
	Keys        int     `json:"keys"`
	Tables      int     `json:"tables"`
	Runs        int     `json:"runs"`
	Costs       []Cost  `json:"costs"` // from all keys absent to all present
}

// A Cost is the mean cost of one lookup or scan. The fields whose names start
// with Cached are measured with a block cache, and the others without one.
type Cost struct {
	AbsentShare  float64 `json:"absent_share"`
	Operations   int     `json:"operations"`
	TablesProbed float64 `json:"tables_probed,omitzero"` // lookups only
	Reads        float64 `json:"reads"`
	Saved        float64 `json:"saved"` // the fraction of reads saved, compared with no filter
	// These are false-positive rates, per probe of a table that lacks the key.
	ObservedRate  float64 `json:"observed_rate,omitzero"`
	PredictedRate float64 `json:"predicted_rate,omitzero"`
	Nanoseconds   float64 `json:"nanoseconds"`

	CachedReads       float64 `json:"cached_reads"`
	CachedNanoseconds float64 `json:"cached_nanoseconds"`

	// DeviceLookupsPerSecond is measured with neither the block cache nor the operating system's.
	DeviceLookupsPerSecond float64 `json:"device_lookups_per_second,omitzero"`
}

// Run runs the experiment in a temporary folder, which it removes.
func Run(ctx context.Context, config Config) (_ *Result, err error) {
	if config.Generate < 0 || config.Lookups < 0 {
		return nil, errors.New("the numbers of keys and lookups cannot be negative")
	}
	keys, err := newKeySet(config)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "siftdb-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	e := newExperiment(ctx, unsyncedFS{vfs.OS()}, dir, 1, 0.5, 0)
	e.progress, e.ribbon = config.Progress, config.Ribbon
	if config.Device {
		if e.uncached, err = newUncachedFS(dir); err != nil {
			return nil, err
		}
	}
	if config.Sweep {
		e.shares = []float64{1, 0.75, 0.5, 0.25, 0}
	}
	bits := cmp.Or(config.BitsPerKey, defaultBitsPerKey)
	result := &Result{
		Keys: len(keys.loaded), AbsentKeys: len(keys.absent), InBoth: keys.inBoth,
		Probe: probe.Implementation(), CacheSize: cacheSize,
	}
	if result.Lookups, err = e.compareLookups(keys, bits); err != nil {
		return nil, err
	}
	if result.Scans, err = e.compareScans(orderKeys(len(keys.loaded), len(keys.absent)), bits); err != nil {
		return nil, err
	}
	rangeBits := max(cmp.Or(config.RangeBitsPerKey, defaultRangeBits), 0)
	if result.Ranges, err = e.compareRanges(eventKeys(len(keys.loaded), len(keys.absent)), bits, rangeBits); err != nil {
		return nil, err
	}
	if config.Sweep {
		if result.Sweep, err = e.sweep(keys.sample(defaultKeys / 2)); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// An experiment holds the settings that all measurements of one run share.
type experiment struct {
	ctx      context.Context
	fs       vfs.FS
	dir      string
	progress func(string)
	shares   []float64 // the fractions of absent keys at which lookups are measured
	ribbon   bool
	uncached vfs.FS // unless nil, lookups are also timed on this
}

func newExperiment(ctx context.Context, fs vfs.FS, dir string, shares ...float64) *experiment {
	return &experiment{ctx: ctx, fs: fs, dir: dir, shares: shares}
}

func (e *experiment) announce(format string, args ...any) {
	if e.progress != nil {
		e.progress(fmt.Sprintf(format, args...))
	}
}
