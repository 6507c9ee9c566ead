package main

import (
	"fmt"
	"slices"
)

const (
	hotKeys    = 5000
	seekLength = 50
	batchSize  = 1000
	batchShare = 3 // the batches load one key in this many
)

// A rowName is what -rows takes, and the key of a figure in the saved results.
type rowName string

const (
	rowAbsent       rowName = "absent"
	rowPresent      rowName = "present"
	rowHot          rowName = "hot"
	rowWasted       rowName = "wasted"
	rowBuffered     rowName = "buffered"
	rowWritten      rowName = "written"
	rowBatches      rowName = "batches"
	rowSynced1      rowName = "synced1"
	rowSynced32     rowName = "synced32"
	rowMixed        rowName = "mixed"
	rowSeek         rowName = "seek"
	rowScan         rowName = "scan"
	rowSlowest      rowName = "slowest"
	rowMemory       rowName = "memory"
	rowStatsMemory  rowName = "stats-memory"
	rowLoadMemory   rowName = "load-memory"
	rowDisk         rowName = "disk"
	rowBytesWritten rowName = "bytes-written"
	rowWriteCalls   rowName = "write-calls"
	rowSettle       rowName = "settle"
	rowOpen         rowName = "open"
	rowReaders      rowName = "readers"
	rowBesideWriter rowName = "beside-writer"
)

type unit int

const (
	nanoseconds unit = iota
	byteCount
	reads
	speedup // the only unit of which more is better
)

// A target is met by a ratio against the best peer, or else by the subject's own figure.
type target struct {
	text  string
	ratio float64
	own   func(figure float64) bool
}

func times(n float64) target { return target{text: fmt.Sprintf("%g×", n), ratio: n} }

func within(percent float64) target {
	return target{text: fmt.Sprintf("within %g%%", percent), ratio: 100 / (100 + percent)}
}

type row struct {
	name      rowName
	title     string
	stage     stage
	unit      unit
	target    target
	goPeers   bool      // only peers written in Go set the mark
	aside     bool      // it explains another row, and has no ratio
	onRequest bool      // it runs only if -rows names it
	needs     []rowName // rows that must run for it to mean the same each time
}

var rows = []row{
	{name: rowAbsent, title: "Get, absent key", stage: stageGets, target: times(10)},
	{name: rowPresent, title: "Get, present, uniform", stage: stageGets, target: times(2.5)},
	{name: rowHot, title: "Get, 5,000 hot keys", stage: stageGets, target: times(3)},
	{name: rowWasted, title: "Wasted reads per absent key", stage: stageGets, unit: reads, target: times(1.25)},
	{name: rowBuffered, title: "Put, Buffered", stage: stageLoad, target: times(1.5)},
	{name: rowWritten, title: "Put, Written", stage: stageWritten, target: times(1.5)},
	{name: rowBatches, title: "Batches of 1,000, per key", stage: stageBatches, target: times(1.5)},
	{name: rowSynced1, title: "Put, Synced, 1 writer", stage: stageSynced, target: times(1)},
	{name: rowSynced32, title: "Put, Synced, 32 writers", stage: stageSynced, target: times(1)},
	{name: rowMixed, title: "Half reads, half writes, Zipf", stage: stageMixed, target: times(2)},
	{name: rowSeek, title: "Seek and 50 keys", stage: stageScans, target: times(1.5)},
	{name: rowScan, title: "Full scan, per key", stage: stageScans, target: times(2)},
	{name: rowSlowest, title: "Slowest Put of the load", stage: stageLoad, target: times(1), goPeers: true},
	{name: rowMemory, title: "Peak memory", stage: stageLoad, unit: byteCount, target: times(1), goPeers: true,
		needs: []rowName{rowPresent, rowSeek, rowScan, rowMixed, rowLoadMemory, rowStatsMemory}},
	{name: rowLoadMemory, title: "… during the load", stage: stageLoad, unit: byteCount, aside: true},
	{name: rowStatsMemory, title: "… as Stats counts it", stage: stageLoad, unit: byteCount, aside: true},
	{name: rowDisk, title: "Bytes on disk", stage: stageLoad, unit: byteCount, target: within(10)},
	{name: rowBytesWritten, title: "Bytes written", stage: stageLoad, unit: byteCount, target: within(20)},
	{name: rowWriteCalls, title: "… through write calls", stage: stageLoad, unit: byteCount, aside: true},
	{name: rowSettle, title: "Settling after the load", stage: stageLoad, aside: true},
	{name: rowOpen, title: "Open", stage: stageGets,
		target: target{text: "under 0.5 s", own: func(ns float64) bool { return ns < 0.5e9 }}},
	{name: rowReaders, title: "Two readers against one", stage: stageGets, unit: speedup, needs: []rowName{rowPresent},
		target: target{text: "1.8× itself", own: func(gain float64) bool { return gain >= 1.8 }}},
	{name: rowBesideWriter, title: "Get, two readers beside a writer", stage: stageMixed, onRequest: true},
}

// chooseRows returns the named rows and those they need; with no names, the usual ones.
func chooseRows(names []string) ([]rowName, error) {
	var chosen []rowName
	for _, name := range names {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == rowName(name) })
		if i < 0 {
			return nil, fmt.Errorf("no row is named %q; there are %v", name, rowNames())
		}
		chosen = append(append(chosen, rows[i].name), rows[i].needs...)
	}
	for _, r := range rows {
		if len(names) == 0 && !r.onRequest {
			chosen = append(chosen, r.name)
		}
	}
	return chosen, nil
}

func rowNames() []rowName {
	var names []rowName
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}
