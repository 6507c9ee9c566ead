package bench

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/siftdb/siftdb"
)

// An operation reads what a store has under a key or a prefix, or in the window that starts at a key.
type operation struct {
	read     func(db *siftdb.DB, key, buffer []byte) (found bool, err error)
	isLookup bool
}

var lookUp = operation{isLookup: true, read: func(db *siftdb.DB, key, buffer []byte) (bool, error) {
	_, err := db.AppendValue(buffer, key)
	if errors.Is(err, siftdb.ErrNotFound) {
		return false, nil
	}
	return true, err
}}

var scanPrefix = operation{read: func(db *siftdb.DB, prefix, _ []byte) (bool, error) {
	orders := 0
	err := db.Scan(siftdb.Prefix(prefix), func(_, _ []byte) error { orders++; return nil })
	if err == nil && orders != 0 && orders != ordersPerUser {
		err = fmt.Errorf("a scan of %q found %d keys of %d", prefix, orders, ordersPerUser)
	}
	return orders > 0, err
}}

var scanWindow = operation{read: func(db *siftdb.DB, start, buffer []byte) (found bool, _ error) {
	// The window is the times that differ from its start only in the last digits.
	end := append(append(buffer, start[:len(start)-windowDigits]...), '9'+1)
	err := db.Scan(siftdb.Range{Start: start, End: end}, func(_, _ []byte) error { found = true; return nil })
	return found, err
}}

// A pass is one run through a list of keys.
type pass struct {
	operations, found int
	elapsed           time.Duration
	before, after     siftdb.Stats
}

func (p pass) mean(total uint64) float64 { return float64(total) / float64(p.operations) }
func (p pass) reads() float64            { return p.mean(p.after.BlockReads - p.before.BlockReads) }
func (p pass) nanoseconds() float64      { return p.mean(uint64(p.elapsed)) }

// measure finds the cost of op, first with no cache and then with one.
func (e *experiment) measure(t trial, op operation, set keySet, absentShare float64) (Cost, error) {
	keys, present := set.mix(absentShare)
	// With no cache, warming up only loads the filters and indexes.
	cold, err := e.warmAndRun(t, op, -1, set.warmUp[:(len(set.warmUp)+9)/10], keys)
	if err != nil {
		return Cost{}, err
	}
	if cold.found != present {
		return Cost{}, fmt.Errorf("with filter %s the store found %d keys where %d are present", t.filter, cold.found, present)
	}
	cached, err := e.warmAndRun(t, op, cacheSize, set.warmUp, keys)
	if err != nil {
		return Cost{}, err
	}
	cost := Cost{
		AbsentShare: absentShare, Operations: len(keys),
		Reads: cold.reads(), Nanoseconds: cold.nanoseconds(),
		CachedReads: cached.reads(), CachedNanoseconds: cached.nanoseconds(),
	}
	if op.isLookup {
		// With no cache, each probed table is either skipped by its filter or read
		// once.
		cost.TablesProbed = cost.Reads + cold.mean(cold.after.FilterSkips-cold.before.FilterSkips)
		cost.ObservedRate, cost.PredictedRate = cold.rates()
	}
	if op.isLookup && e.uncached != nil {
		cost.DeviceLookupsPerSecond, err = e.measureOnDevice(t, set.warmUp, keys, cost.Reads)
	}
	return cost, err
}

// measureOnDevice returns the lookups a second when no cache has any block. It takes only
// the first of the keys, enough for a few thousand reads.
func (e *experiment) measureOnDevice(t trial, warmUp, keys [][]byte, readsPerKey float64) (float64, error) {
	const deviceReads = 2000
	onDevice := *t.store
	onDevice.options.FS, t.store = e.uncached, &onDevice
	count := int(min(math.Ceil(deviceReads/readsPerKey), float64(len(keys))))
	// Ten keys for each table leave hardly any filter or index to be loaded while the clock runs.
	p, err := e.warmAndRun(t, lookUp, -1, warmUp[:min(10*t.describe().Tables, len(warmUp))], keys[:count])
	return 1e9 / p.nanoseconds(), err
}

func (e *experiment) warmAndRun(t trial, op operation, cacheSize int64, warmUp, keys [][]byte) (_ pass, err error) {
	db, err := t.store.open(t.filtered(), cacheSize)
	if err != nil {
		return pass{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := e.run(db, lookUp, warmUp); err != nil {
		return pass{}, err
	}
	return e.run(db, op, keys)
}

func (e *experiment) run(db *siftdb.DB, op operation, keys [][]byte) (pass, error) {
	p := pass{operations: len(keys), before: db.Stats()}
	buffer := make([]byte, 0, maxValueSize)
	start := time.Now()
	for i, key := range keys {
		if i%1024 == 0 && e.ctx.Err() != nil {
			return p, e.ctx.Err()
		}
		found, err := op.read(db, key, buffer)
		if err != nil {
			return p, err
		}
		if found {
			p.found++
		}
	}
	p.elapsed = time.Since(start)
	p.after = db.Stats()
	return p, nil
}

// rates returns the observed and the predicted false-positive rate, over the
// probes of tables that lack the key. The prediction weights each level's rate
// by that level's number of probes.
func (p pass) rates() (observed, predicted float64) {
	var probes float64
	for i, after := range p.after.Levels {
		before := p.before.Levels[i]
		passed := float64(after.FalsePositives - before.FalsePositives)
		asked := passed + float64(after.FilterSkips-before.FilterSkips)
		probes, observed, predicted = probes+asked, observed+passed, predicted+asked*after.PredictedRate
	}
	if probes == 0 {
		return 0, 0
	}
	return observed / probes, predicted / probes
}
