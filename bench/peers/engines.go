package main

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
)

// An engine is one way to set up a store. It has its own column.
type engine struct {
	name    string
	version func() string
	open    func(setup) (store, error)
	// unsynced lists the engine's modes that are weaker than synced, weakest first.
	unsynced []durability
	// only names the stages that it runs, unless it runs all.
	only []string
	// storeOf names the engine whose loaded store it reads, if it is a second way to look up keys.
	storeOf string
	// crossing returns the nanoseconds that a call to C takes. It is nil for an engine in Go.
	crossing func() float64

	btree        bool
	mapped       bool // it maps its files, so its reads can neither be counted nor sent to the device
	slowPuts     bool // a load of single Puts would take minutes, so it is loaded in batches
	showsExpired bool // a lookup may find an expired key, until compaction has dropped it
}

// The engines in C add themselves, if their build tags are set.
var engines = slices.Concat(siftdbEngines, pebbleEngines, []engine{badgerEngine, goleveldbEngine, bboltEngine, encrypted(siftdbEngines[0]), encrypted(badgerEngine)})

// encrypted returns e with its encryption on.
func encrypted(e engine) engine {
	open := e.open
	e.name, e.only = e.name+"-encrypted", []string{"load", "reads", "device", "batches"}
	e.open = func(s setup) (store, error) {
		s.key = bytes.Repeat([]byte{1}, 32)
		return open(s)
	}
	return e
}

var _ = []lsmStore{siftdbStore{}, pebbleStore{}, badgerStore{}, goleveldbStore{}}

// filterStages are the stages of an engine that differs from another only in its filters.
var filterStages = []string{"load", "reads", "device", "mixed", "batches"}

func (e engine) runs(s stage) bool {
	if s.prepare != nil && e.btree { // the suite is about what flushes and compactions cost
		return false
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

const unknownVersion = "of unknown version"

func moduleVersion(path string) func() string {
	return func() string {
		if info, ok := debug.ReadBuildInfo(); ok {
			for _, module := range info.Deps {
				if module.Path == path {
					return module.Version
				}
			}
		}
		return unknownVersion
	}
}
