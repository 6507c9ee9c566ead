package main

import (
	"runtime"
	"slices"
)

const (
	hotKeys    = 5000
	seekLength = 50
	batchSize  = 1000
)

// A stage is the work of one process, from Open to Close.
type stage struct {
	name      string
	table     string // the title of the table that its rows join
	rows      []row
	loaded    bool // it starts from the store that the load left, and not from an empty one
	repeats   bool // it runs once in each pass
	onRequest bool // it runs only if -rows names it
	workload  bool // it is one of the suite's, and opens its own stores
	setup     setup
	run       func(*trial) error
}

// A rowName is what -rows takes, and the key of a figure in its table.
type rowName string

type row struct {
	name  rowName
	title string
	unit  unit
}

func (s stage) rowNames() (names []rowName) {
	for _, r := range s.rows {
		names = append(names, r.name)
	}
	return names
}

const mainTable = "A cache of 64 MiB"

var (
	// The load gives this row for an engine that has no Buffered mode.
	writtenRow = row{"put-written", "Put, Written", nanoseconds}

	readRows = []row{
		{"absent", "Get, absent key", nanoseconds},
		{"present", "Get, present, uniform", nanoseconds},
		{"seek", "Seek and 50 keys", nanoseconds},
		{"empty", "A bounded scan that finds nothing", nanoseconds},
		{"scan", "Full scan, per key", nanoseconds},
		{"memory", "Peak memory of reading", byteCount},
	}

	loadStage = stage{name: "load", table: mainTable, run: (*trial).load, rows: []row{
		{"put", "Put, in the least durable mode", nanoseconds},
		writtenRow,
		{"slowest", "Slowest Put of the load", nanoseconds},
		{"settle", "Settling after the load", noteOfTime},
		{"load-memory", "Peak memory of the load", byteCount},
		{"disk", "Bytes on disk", byteCount},
		{"bytes-written", "Bytes written", byteCount},
	}}
)

// comparisonStages run in this order. The first that writes to the loaded store uses it up.
var comparisonStages = []stage{
	loadStage,
	{name: "reads", table: mainTable, loaded: true, repeats: true, run: (*trial).reads, setup: setup{readsOnly: true}, rows: slices.Concat(readRows, []row{
		{"hot", "Get, 5,000 hot keys", nanoseconds},
		{"readers", "Two readers against one", speedup},
		{"wasted", "Wasted reads per absent key", reads},
		{"runs", "Sorted runs", note},
		{"open", "Open", nanoseconds},
	})},
	{name: "equal", table: "Equal memory", loaded: true, repeats: true, run: (*trial).reads, setup: setup{readsOnly: true, cachesAll: true}, rows: readRows},
	{name: "device", table: mainTable, loaded: true, run: (*trial).deviceGets, setup: setup{readsOnly: true}, rows: []row{
		{"device-absent", "Absent Gets on the device, thousands a second", perSecond},
		{"device-present", "Present Gets on the device, thousands a second", perSecond},
	}},
	{name: "mixed", table: mainTable, loaded: true, run: (*trial).mixed, rows: []row{
		{"zipf", "Half reads, half writes, Zipf", nanoseconds},
		{"beside-writer", "Get, two readers beside a writer", nanoseconds},
		{"mixed-memory", "Peak memory of reading and writing", byteCount},
	}},
	{name: "written", table: mainTable, run: (*trial).loadWritten, setup: setup{durability: written}, rows: []row{writtenRow}},
	{name: "batches", table: mainTable, run: (*trial).batches, setup: setup{durability: written}, rows: []row{
		{"batch", "Batches of 1,000, per key", nanoseconds},
	}},
	{name: "synced", table: mainTable, run: (*trial).synced, setup: setup{durability: synced}, rows: []row{
		{"synced1", "Put, Synced, 1 writer", nanoseconds},
		{"synced32", "Put, Synced, 32 writers", nanoseconds},
	}},
	{name: "ingest", table: "Ingestion", onRequest: true, run: (*trial).ingest, rows: []row{
		{"ingested", "Ingesting and settling, per key", nanoseconds},
		{"memory", "Peak memory", byteCount},
		{"bytes-written", "Bytes written", byteCount},
		{"disk", "Bytes on disk", byteCount},
	}},
	{name: "large", table: "Large values", onRequest: true, run: (*trial).largeValues, setup: setup{separates: true}, rows: []row{
		{"large-load", "Put, in a load", nanoseconds},
		{"large-load-written", "… bytes written for each byte", plainNumber},
		{"large-get", "Get", nanoseconds},
		{"large-keys", "Walk of the keys alone, per key", nanoseconds},
		{"large-overwrite", "Put, overwriting", nanoseconds},
		{"large-overwrite-written", "… bytes written for each byte", plainNumber},
		{"large-disk", "… bytes on disk for each live byte", plainNumber},
		{"large-peak-disk", "… and at their peak", plainNumber},
	}},
}

// Each of suiteStages imitates one kind of application. README.md describes them.
var suiteStages = []stage{
	workload("queue", "Job queue", func(t *trial) error { return t.queue(false) }),
	workload("queue-seek", "Job queue, with a seek", func(t *trial) error { return t.queue(true) }),
	workload("series", "Time series", (*trial).series),
	workload("sessions", "Sessions", (*trial).sessions),
	workload("overwrite", "Overwrites", func(t *trial) error { return t.overwrite(0) }),
	workload("busy", "Overwrites in a busy process", func(t *trial) error { return t.overwrite(3 * runtime.GOMAXPROCS(0)) }),
	workload("index", "Index", (*trial).index),
	workload("snapshot", "Long snapshot", (*trial).longSnapshot),
	workload("stores", "100 stores", (*trial).manyStores),
}

func workload(name, title string, run func(*trial) error) stage {
	return stage{name: name, table: title, workload: true, run: run, rows: []row{
		{"throughput", "1,000 operations/s", perSecond},
		{"p99.9", "99.9th percentile", nanoseconds},
		{"bytes-written", "Written", byteCount},
		{"disk", "On disk", byteCount},
		{"memory", "Memory", byteCount},
		{"operations", "Operations done", note},
	}}
}
