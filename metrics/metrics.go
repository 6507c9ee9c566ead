// Package metrics reports a store to Prometheus.
//
// It is a package of its own so that programs which do not use it need not compile the client library.
package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/private"
)

// NewCollector returns a collector of db's Stats and health, whose names start with "siftdb_". Each metric has the
// labels, which may be nil. To register several stores together, give each the same label with a value of its own.
func NewCollector(db *siftdb.DB, labels prometheus.Labels) prometheus.Collector {
	var labelled keeper
	_ = prometheus.WrapRegistererWith(labels, &labelled).Register(collector{db}) // a keeper never fails
	return labelled.kept
}

// A keeper is a Registerer that only keeps its collector. Before version 1.23, Prometheus adds labels in no other way.
type keeper struct {
	prometheus.Registerer
	kept prometheus.Collector
}

func (k *keeper) Register(c prometheus.Collector) error {
	k.kept = c
	return nil
}

type collector struct{ db *siftdb.DB }

// Describe can go by one collection, since each has the same metrics.
func (c collector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, r := c.db.Stats(), report(out)
	r.gauge("failing", "1 if writes, flushes or compactions are failing, the store has damage, or a follower cannot catch up.", oneIf(c.db.Err() != nil))
	r.operations(&s)
	r.syncTimes(private.API.SyncTimes(c.db))
	r.reads(&s)
	r.background(&s)
	r.space(&s)
	r.memory(&s)
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// A report takes the metrics of one collection.
type report chan<- prometheus.Metric

func (r report) operations(s *siftdb.Stats) {
	r.counter("gets_total", "Keys looked up.", s.Gets)
	r.counter("puts_total", "Values written.", s.Puts)
	r.counter("deletes_total", "Keys and ranges deleted.", s.Deletes)
	r.counter("commits_total", "Writes, batches and transactions committed.", s.Commits)
	r.counter("conflicts_total", "Attempts of transactions that had a conflict.", s.Conflicts)
	r.gauge("open_iterators", "Iterators that are open.", uint64(s.OpenIterators))
	r.gauge("open_snapshots", "Snapshots and transactions that are open.", uint64(s.OpenSnapshots))
}

func (r report) syncTimes(times *commit.SyncTimes) {
	count, total, within := times.Load()
	buckets := map[float64]uint64{}
	for i, bound := range commit.SyncBounds {
		buckets[bound.Seconds()] = within[i]
	}
	r <- prometheus.MustNewConstHistogram(describe("sync_duration_seconds", "How long syncs of the log took."), count, total.Seconds(), buckets)
}

func (r report) reads(s *siftdb.Stats) {
	r.counter("filter_skips_total", "Reads saved by filters: tables that a lookup skipped.", s.FilterSkips)
	r.counter("prefix_skips_total", "Tables that a scan skipped because of a prefix filter.", s.PrefixSkips)
	r.counter("range_skips_total", "Tables that a scan or a seek skipped because of a range filter.", s.RangeSkips)
	r.counter("filter_false_positives_total", "Tables that were read although they lacked the key.", s.FalsePositives)
	r.counter("cache_hits_total", "Blocks and large values that the cache had.", s.CacheHits)
	r.counter("block_reads_total", "Blocks read from files for lookups and scans.", s.BlockReads)
	r.counter("value_reads_total", "Large values read from files for lookups and scans.", s.ValueReads)
}

func (r report) background(s *siftdb.Stats) {
	r <- prometheus.MustNewConstMetric(describe("stalled_seconds_total", "Time for which writes were slowed or stopped."), prometheus.CounterValue, s.Stalled.Seconds())
	r.counter("flushes_total", "Memtables flushed.", s.Flushes)
	r.counter("compactions_total", "Compactions finished.", s.Compactions)
	r.gauge("compaction_debt_bytes", "Bytes that must move down a level before no level is too large.", s.CompactionDebt)
	r.counter("accepted_bytes_total", "Bytes of committed writes.", s.BytesAccepted)
	r.counter("written_bytes_total", "Bytes written to the store's files.", s.BytesWritten)
}

func (r report) space(s *siftdb.Stats) {
	r.gauge("keys", "Estimated number of keys.", s.Keys)
	r.gauge("disk_bytes", "Size of the store's files.", s.DiskBytes)
	r.gauge("value_file_bytes", "Size of the files of large values.", s.ValueFiles.Bytes)
	r.gauge("value_garbage_bytes", "Bytes in the files of large values that no table refers to.", s.ValueFiles.GarbageBytes)
	r.gauge("kept_change_bytes", "Size of the logs that are kept for watchers.", s.KeptChangeBytes)
	var levels [manifest.Levels]siftdb.LevelStats // so that an empty level reports 0
	for _, l := range s.Levels {
		levels[l.Level] = l
	}
	tables, bytes := describe("level_tables", "Tables in each level.", "level"), describe("level_bytes", "Size of each level's tables.", "level")
	for level, l := range levels {
		r <- prometheus.MustNewConstMetric(tables, prometheus.GaugeValue, float64(l.Tables), strconv.Itoa(level))
		r <- prometheus.MustNewConstMetric(bytes, prometheus.GaugeValue, float64(l.Bytes), strconv.Itoa(level))
	}
}

func (r report) memory(s *siftdb.Stats) {
	desc, m := describe("memory_bytes", "Memory in use, by part. A shared cache counts in full for each store.", "part"), s.Memory
	for part, bytes := range map[string]uint64{"memtables": m.Memtables, "cache": m.Cache, "filters": m.Filters, "indexes": m.Indexes, "work": m.Work} {
		r <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(bytes), part)
	}
	r.gauge("memory_limit_bytes", "The limit on that memory, or 0 if there is none.", m.Limit)
	r <- prometheus.MustNewConstMetric(describe("filter_lost_bytes_per_key", "How much of the filters has no room under the memory limit; times 8 for bits."), prometheus.GaugeValue, s.FilterBitsLost/8)
}

func (r report) counter(name, help string, value uint64) {
	r <- prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func (r report) gauge(name, help string, value uint64) {
	r <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, float64(value))
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("siftdb_"+name, help, labels, nil)
}
