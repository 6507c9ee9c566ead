package main

import (
	"errors"
	"time"
)

// What every engine is given.
const (
	memtableSize = 16 << 20
	cacheSize    = 64 << 20
	bitsPerKey   = 10
	maxOpenFiles = 4096
)

type durability int

const (
	buffered durability = iota // a write reaches the operating system soon
	written                    // it has reached the operating system
	synced                     // it has reached the disk
)

// A setup is what an engine needs to know to open a store.
type setup struct {
	dir        string
	durability durability
	readsOnly  bool // no memtable will fill
	// metadataBytes estimates the filters and indexes. An engine that keeps them in its block cache
	// gets this much more of it.
	metadataBytes int64
}

// A getFunc looks up the newest value of a key and, if there is one, lends it to see.
type getFunc func(key []byte, see func(value []byte)) (found bool, err error)

// A store is one open engine.
type store interface {
	// getter returns a lookup for the use of one goroutine.
	getter() getFunc
	// scan lends pairs to see in key order until it returns false. A nil from asks for the whole
	// store, which an engine may read past its cache.
	scan(from []byte, see func(key, value []byte) bool) error
	put(key, value []byte) error
	// putBatch is called by one goroutine at a time.
	putBatch(keys, values [][]byte) error
	// settle flushes the memtable, if the engine has a call for that, and waits out compaction.
	settle() error
	// runs counts the sorted runs of each level.
	runs() ([]int, error)
	Close() error
}

// An accountant is a store that knows how much memory it holds.
type accountant interface{ memoryBytes() uint64 }

type engine struct {
	name    string
	module  string        // where the build records its version
	version func() string // for an engine that is not a module
	open    func(setup) (store, error)
	// unsynced lists the modes short of synced that the engine has, weakest first.
	unsynced []durability
	mapped   bool // it maps its files, so its reads cannot be counted
	foreign  bool // it is not written in Go
	// twin is a second way to look up keys. It gets a copy of the loaded store and its own column.
	twin *engine
}

// subject is the engine that the others are compared with.
const subject = "siftdb"

var engines = []engine{siftdbEngine, pebbleEngine, badgerEngine, goleveldbEngine}

// waitUntilIdle polls an engine that has no call to wait with. One idle answer is not enough, as
// it may fall between two compactions.
func waitUntilIdle(busy func() (bool, error)) error {
	deadline := time.Now().Add(30 * time.Minute)
	for idle := 0; idle < 3; idle++ {
		time.Sleep(20 * time.Millisecond)
		isBusy, err := busy()
		if err != nil {
			return err
		}
		if isBusy {
			idle = -1
		}
		if time.Now().After(deadline) {
			return errors.New("compaction did not settle in 30 minutes")
		}
	}
	return nil
}

// runsOfTables turns tables a level into runs a level, for a tree whose level 0 alone overlaps.
func runsOfTables(tables []int) []int {
	runs := make([]int, len(tables))
	for level, count := range tables {
		if level > 0 {
			count = min(count, 1)
		}
		runs[level] = count
	}
	return runs
}
