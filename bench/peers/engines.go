package main

import (
	"cmp"
	"fmt"
	"slices"
)

// An engine is one way to set up a store. It has its own column.
type engine struct {
	name string
	open func(setup) (store, error)
	// onlyWritten and onlyBuffered are set for an engine that lacks the other unsynced mode.
	onlyWritten, onlyBuffered bool
	// only names the stages of the comparison that it runs, unless it runs all.
	only []string
	// storeOf names the engine whose loaded store it reads, if it is a second way to look up keys.
	storeOf string
	// crossing returns the nanoseconds that a call to C takes. It is nil for an engine in Go.
	crossing func() float64

	inSuite      bool // its store is a suiteStore
	takesLimit   bool // it keeps its filters and indexes within setup.limit
	btree        bool
	mapped       bool // it maps its files, so its reads can neither be counted nor sent to the device
	slowPuts     bool // a load of single Puts would take minutes, so it is loaded in batches
	showsExpired bool // a lookup may find an expired key, until compaction has dropped it
}

// The engines in C add themselves, if their build tags are set.
var engines = slices.Concat(siftdbEngines, pebbleEngines, []engine{badgerEngine, goleveldbEngine, bboltEngine})

func (e engine) runs(s stage) bool {
	switch {
	case s.workload:
		return e.inSuite
	case s.setup.limit > 0:
		return e.takesLimit
	}
	return e.only == nil || slices.Contains(e.only, s.name)
}

// loader returns the name of the engine that loads e's store.
func (e engine) loader() string { return cmp.Or(e.storeOf, e.name) }

func engineNames() (names []string) {
	for _, e := range engines {
		names = append(names, e.name)
	}
	return names
}

func findEngine(name string) (engine, error) {
	i := slices.Index(engineNames(), name)
	if i < 0 {
		return engine{}, fmt.Errorf("no engine is named %q; there are %v (rocksdb and lmdb need build tags)", name, engineNames())
	}
	return engines[i], nil
}
