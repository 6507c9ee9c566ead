package siftdb

import (
	"slices"
	"time"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Stats describes a store. Counters run from Open. It marshals to JSON, so
// expvar can publish it.
type Stats struct {
	Gets           uint64 `json:"gets"`            // keys looked up, by any method
	FilterSkips    uint64 `json:"filter_skips"`    // tables that a filter ruled out
	FalsePositives uint64 `json:"false_positives"` // tables that were read although they lacked the key
	PrefixSkips    uint64 `json:"prefix_skips"`    // tables that a prefix filter ruled out for a scan
	RangeSkips     uint64 `json:"range_skips"`     // tables that a range filter ruled out for a scan or a seek
	BlockReads     uint64 `json:"block_reads"`     // data blocks read from files for lookups and scans
	CacheHits      uint64 `json:"cache_hits"`      // data blocks and large values that the cache had
	ValueReads     uint64 `json:"value_reads"`     // large values read from files for lookups and scans

	Puts      uint64 `json:"puts"`
	Deletes   uint64 `json:"deletes"` // of keys and of ranges
	Commits   uint64 `json:"commits"`
	Conflicts uint64 `json:"conflicts"` // attempts of transactions that had to be made again
	Syncs     uint64 `json:"syncs"`     // of the log, apart from the one that starts each new log

	Keys        uint64       `json:"keys"`         // as Estimate gives them for the whole store
	DiskBytes   uint64       `json:"disk_bytes"`   // of the files in the store's folder, but for hidden ones
	FilterBytes uint64       `json:"filter_bytes"` // of all tables' filters, prefix and range filters included
	FilterKind  FilterKind   `json:"filter_kind"`  // for new tables
	Levels      []LevelStats `json:"levels"`       // those that hold tables, top first

	// FilterBitsLost is how many of the filters' BitsPerKey have no room under Options.MemoryLimit.
	FilterBitsLost float64 `json:"filter_bits_lost"`

	ValueFiles ValueFileStats `json:"value_files"`
	// KeptChangeBytes is the part of DiskBytes that only watchers need.
	KeptChangeBytes uint64 `json:"kept_change_bytes"`
	// CompactionDebt is about how many bytes must move down a level before no level is too large.
	CompactionDebt uint64 `json:"compaction_debt_bytes"`
	// Rekeying says that a Rekey is unfinished: some tables or value files are still plain, or have an earlier key.
	Rekeying bool `json:"rekeying"`

	Memory        MemoryStats `json:"memory"`
	OpenIterators int         `json:"open_iterators"`
	OpenSnapshots int         `json:"open_snapshots"` // transactions included

	Flushes            uint64        `json:"flushes"`
	Compactions        uint64        `json:"compactions"`
	BytesAccepted      uint64        `json:"bytes_accepted"`      // of committed writes
	BytesWritten       uint64        `json:"bytes_written"`       // to the store's files
	WriteAmplification float64       `json:"write_amplification"` // BytesWritten over BytesAccepted, or 0
	Stalled            time.Duration `json:"stalled_ns"`          // the time for which writes were slowed or stopped
}

// LevelStats describes one level of tables.
type LevelStats struct {
	Level  int `json:"level"`
	Tables int `json:"tables"`
	// RibbonTables is how many of the tables have a Ribbon filter of their keys.
	RibbonTables int `json:"ribbon_tables"`
	// Runs is how many of the tables one lookup may have to ask: one of each set of
	// level 0's tables that share no key, and one of a deeper level.
	Runs           int     `json:"runs"`
	Keys           uint64  `json:"keys"` // deleted ones included
	Bytes          uint64  `json:"bytes"`
	FilterBytes    uint64  `json:"filter_bytes"`
	BitsPerKey     float64 `json:"bits_per_key"` // without prefix and range filters
	FilterSkips    uint64  `json:"filter_skips"`
	FalsePositives uint64  `json:"false_positives"`
	// The false-positive rates are for each table asked about a key that it
	// lacks. ObservedRate is 0 until one has been.
	PredictedRate float64 `json:"predicted_rate"`
	ObservedRate  float64 `json:"observed_rate"`
}

// ValueFileStats describes the files that hold large values.
type ValueFileStats struct {
	Files int    `json:"files"`
	Bytes uint64 `json:"bytes"`
	// GarbageBytes is the part of Bytes that no table refers to any more.
	GarbageBytes uint64 `json:"garbage_bytes"`
}

// MemoryStats is the bytes in use, by part. It includes what only an open iterator still holds.
type MemoryStats struct {
	Memtables uint64 `json:"memtables"`
	Cache     uint64 `json:"cache"`   // all of it, if other stores share it
	Filters   uint64 `json:"filters"` // those loaded so far, the large ones in whole pages
	Indexes   uint64 `json:"indexes"` // those loaded so far, and what describes each table
	Work      uint64 `json:"work"`    // buffers of flushes, compactions, ingestions, Verify and Backup
	Limit     uint64 `json:"limit"`   // Options.MemoryLimit
}

// Stats returns the store's figures. It lists the store's folder, and reads no data. After Close they are its last.
func (db *DB) Stats() Stats {
	v, err := db.tree.Pin()
	if err != nil {
		last := db.last.Load().stats
		last.Levels = slices.Clone(last.Levels)
		return last
	}
	defer v.Unpin()
	counts := db.tree.ReadStats()
	s := Stats{
		Gets: counts.Gets, PrefixSkips: counts.PrefixSkips, RangeSkips: counts.RangeSkips,
		BlockReads: counts.BlockReads, CacheHits: counts.CacheHits, ValueReads: counts.ValueReads,
		Levels:        []LevelStats{},
		Rekeying:      v.AwaitsRekey(),
		FilterKind:    filterKind(db.tree.CurrentSettings().Ribbon),
		Memory:        db.memoryStats(),
		OpenIterators: int(db.iterators.Load()), OpenSnapshots: db.tree.Snapshots.Len(),
		Flushes: db.scheduler.Flushes.Load(), Compactions: db.scheduler.Compactions.Load(), Conflicts: db.conflicts.Load(),
		CompactionDebt: db.scheduler.Picker.Debt(&v.Levels), FilterBitsLost: db.scheduler.Picker.LostBits(&v.Levels),
	}
	// Close takes the last figures, and should not open tables for that. An unreadable one only makes Keys rougher.
	s.Keys, _, _ = read.Estimate(v, keys.Range{}, db.calls.closed())
	s.DiskBytes, s.KeptChangeBytes = v.DiskBytes()
	for level, tables := range v.Levels {
		l := LevelStats{Level: level, FilterSkips: counts.FilterSkips[level], FalsePositives: counts.FalsePositives[level]}
		s.FilterSkips += l.FilterSkips
		s.FalsePositives += l.FalsePositives
		if len(tables) > 0 {
			db.describeLevel(&l, tables)
			s.Levels = append(s.Levels, l)
			s.FilterBytes += l.FilterBytes
		}
	}
	s.ValueFiles.Files = len(v.ValueFiles)
	s.ValueFiles.Bytes, s.ValueFiles.GarbageBytes = v.ValueBytes()
	if p := db.pipeline; p != nil {
		s.BytesAccepted, s.BytesWritten = p.BytesAccepted.Load(), db.tree.TreeBytesWritten.Load()
		s.WriteAmplification = ratio(float64(s.BytesWritten), s.BytesAccepted)
		s.Puts, s.Deletes, s.Commits = p.Puts.Load(), p.Deletes.Load(), p.Commits.Load()
		s.Syncs, _, _ = p.Syncs.Load()
		s.Stalled = time.Duration(p.Stalled.Load())
	}
	return s
}

func (db *DB) memoryStats() MemoryStats {
	a := db.tree.Memory
	return MemoryStats{
		Memtables: a.Bytes(memory.Memtables), Cache: db.tree.Cache.Bytes(), Filters: a.Bytes(memory.Filters),
		Indexes: a.Bytes(memory.Indexes) + a.Bytes(memory.Tables), Work: a.Bytes(memory.Work), Limit: a.Limit(),
	}
}

func (db *DB) describeLevel(l *LevelStats, tables []*tree.Table) {
	runs := [][]*tree.Table{tables}
	if l.Level == 0 {
		runs = tree.Level0Runs(tables)
	}
	l.Tables, l.Runs = len(tables), len(runs)
	var bits, rates float64
	for _, t := range tables {
		l.Keys += t.Keys
		l.Bytes += t.Size
		l.FilterBytes += t.FilterBytes()
		bits += float64(8 * t.Filter.Bytes())
		if t.Filter.IsRibbon() {
			l.RibbonTables++
		}
	}
	// Each run is asked equally often, and a table within it in proportion to its keys.
	var asked uint64
	for _, run := range runs {
		var sum float64
		var keys uint64
		for _, t := range run {
			rate := 1.0
			if db.tree.Filtered(t) {
				rate = t.PredictedRate()
			}
			sum, keys = sum+rate*float64(t.Keys), keys+t.Keys
		}
		rates, asked = rates+ratio(sum, keys), asked+min(keys, 1)
	}
	l.BitsPerKey, l.PredictedRate = ratio(bits, l.Keys), ratio(rates, asked)
	l.ObservedRate = ratio(float64(l.FalsePositives), l.FalsePositives+l.FilterSkips)
}

// ratio returns part/whole, or 0 if whole is 0, since JSON cannot hold NaN or infinity.
func ratio(part float64, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return part / float64(whole)
}
