package main

import (
	"bytes"
	"errors"
	"strconv"
	"time"
)

// Every engine gets these settings. The suite has a smaller memtable.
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
	data       *dataset
	durability durability // an engine that lacks the mode takes the nearest
	memtable   int64
	limit      int64 // on all of its memory, or zero

	stores  int64 // how many stores the process opens; they share one cache
	sibling store // an open store of the same engine, whose cache this one shares

	readsOnly   bool          // no memtable will fill
	cachesAll   bool          // its cache is as large as a B-tree of the data
	separates   bool          // it keeps values apart from their keys, if it can
	deletesMost bool          // nearly every key is deleted soon after it is written
	ttl         time.Duration // for an engine that has one TTL for the whole store; zero is none
}

// cache returns the bytes of cache for data blocks. Keys that come in random order leave the pages of a
// B-tree two thirds full.
func (s setup) cache() int64 {
	if s.cachesAll {
		return max(cacheSize, s.data.rawBytes()*3/2)
	}
	return cacheSize
}

// scaled shrinks one of an engine's default sizes in proportion to the memtable, so that the tree
// keeps its shape.
func (s setup) scaled(size int64) int64 { return size * s.memtable / memtableSize }

// A getFunc looks up the newest value of a key and, if there is one, passes it to visit. The value
// is valid only during that call.
type getFunc func(key []byte, visit func(value []byte)) error

// unless returns err, unless it is the error with which an engine says that a key is absent.
func unless(absent, err error) error {
	if errors.Is(err, absent) {
		return nil
	}
	return err
}

// A store is one open engine.
type store interface {
	// getter returns a lookup for the use of one goroutine.
	getter() getFunc
	// scan passes the pairs from start up to end to visit, in key order, until visit returns false. A
	// pair is valid only during that call. A nil end is open. If start is nil the whole store is scanned,
	// and the engine may bypass its cache. One goroutine scans at a time.
	scan(start, end []byte, visit func(key, value []byte) bool) error
	put(key, value []byte) error
	// putBatch is called by one goroutine at a time.
	putBatch(keys, values [][]byte) error
	// settle flushes the memtable, if the engine has a call for that, and waits for compaction to finish.
	settle() error
	// runs counts the sorted runs.
	runs() (int, error)
	Close() error
}

// unlevelled has the methods of a store that never compacts.
type unlevelled struct{}

func (unlevelled) settle() error { return nil }

func (unlevelled) runs() (int, error) { return 1, nil }

// errUnsupported ends a stage that needs something that the engine lacks. It then has no figures.
var errUnsupported = errors.New("the engine cannot run the stage")

// A suiteStore has the calls that only the suite uses.
type suiteStore interface {
	store
	// snapshot returns a lookup that sees the store as it is now, until release is called.
	snapshot() (get getFunc, release func() error)
	delete(key []byte) error
	deleteRange(start, end []byte) error
}

var _ = []suiteStore{siftdbStore{}, pebbleStore{}}

// An expirer is a store whose keys can expire. A deadline is a whole second.
type expirer interface {
	putUntil(key, value []byte, deadline time.Time) error
}

// A writeGrouper is a store that shares a commit among writers only if it is told to.
type writeGrouper interface{ groupWrites(writers int) }

// waitUntilIdle polls an engine that has no call to wait for compaction. It needs three idle
// answers in a row, because a single one may fall between two compactions.
func waitUntilIdle(busy func() (bool, error)) error {
	for idle := 0; idle < 3; idle++ {
		time.Sleep(20 * time.Millisecond)
		isBusy, err := busy()
		if err != nil {
			return err
		}
		if isBusy {
			idle = -1
		}
	}
	return nil
}

// isBefore reports whether a key comes before the end of a scan.
func isBefore(key, end []byte) bool { return end == nil || bytes.Compare(key, end) < 0 }

// runsOfTables counts the sorted runs, given the number of tables in each level. It assumes that tables
// overlap only in level 0.
func runsOfTables(tables []int) int {
	runs := tables[0]
	for _, count := range tables[1:] {
		runs += min(count, 1)
	}
	return runs
}

// tablesByLevel reads the number of tables in each level from the properties of LevelDB or RocksDB.
func tablesByLevel(family string, property func(name string) (string, error)) ([]int, error) {
	tables := make([]int, 7)
	for level := range tables {
		text, err := property(family + ".num-files-at-level" + strconv.Itoa(level))
		if err != nil {
			return tables, err
		}
		if tables[level], err = strconv.Atoi(text); err != nil {
			return tables, err
		}
	}
	return tables, nil
}
