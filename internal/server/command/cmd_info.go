package command

import (
	"fmt"
	"math"
	"os"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
)

func infoCommands() []command {
	return []command{
		{"info", -1, acl.Dangerous, keySpec{}, longRunning, info,
			"[section...]", "Returns the server's statistics."},
		{"role", 1, acl.Admin | acl.Fast | acl.Dangerous, keySpec{}, 0, roleCommand,
			"", "Says whether the server takes writes, and which servers replicate it."},
	}
}

// infoSection is a section of INFO. An expensive section reads every
// filter, so plain INFO omits it.
type infoSection struct {
	title     string
	aliases   []string
	expensive bool
	write     func(c *Client, r *report) error
}

var infoSections = []infoSection{
	{title: "Server", write: infoServer},
	{title: "Clients", write: infoClients},
	{title: "Memory", write: infoMemory},
	{title: "Persistence", write: infoPersistence},
	{title: "Stats", write: infoStats},
	{title: "Store", write: infoStore},
	{title: "Replication", write: infoReplication},
	{title: "Cluster", write: func(_ *Client, r *report) error { field(r, "cluster_enabled", 0); return nil }},
	{title: "bf_bloom_core_metrics", aliases: []string{"BF", "MODULES"}, expensive: true, write: infoBloom},
	{title: "Keyspace", write: infoKeyspace},
}

type report struct {
	strings.Builder
	named bool // the section was asked for by its name, or with all the others
}

func field[T string | int | int64 | uint64](r *report, name string, value T) {
	fmt.Fprintf(r, "%s:%v\r\n", name, value)
}

func (s *infoSection) isNamedBy(arg []byte) bool {
	name := keyword(arg)
	return name == "ALL" || name == "EVERYTHING" || strings.EqualFold(name, s.title) || slices.Contains(s.aliases, name)
}

func info(c *Client, names [][]byte) error {
	usual := len(names) == 0 || slices.ContainsFunc(names, func(name []byte) bool { return keyword(name) == "DEFAULT" })
	var r report
	for _, section := range infoSections {
		if r.named = slices.ContainsFunc(names, section.isNamedBy); !r.named && (!usual || section.expensive) {
			continue
		}
		if r.Len() > 0 {
			r.WriteString("\r\n")
		}
		r.WriteString("# " + section.title + "\r\n")
		if err := section.write(c, &r); err != nil {
			return err
		}
	}
	c.out.Text(r.String())
	return nil
}

func infoServer(c *Client, r *report) error {
	field(r, "redis_version", redisVersion)
	field(r, "server_name", "siftdb")
	field(r, "valkey_version", valkeyVersion)
	field(r, "server_mode", "standalone")
	field(r, "redis_mode", "standalone")
	field(r, "process_id", os.Getpid())
	field(r, "uptime_in_seconds", int64(time.Since(c.executor.started)/time.Second))
	return nil
}

func infoClients(c *Client, r *report) error {
	subscribers, _ := c.executor.tracker.Size()
	field(r, "connected_clients", c.executor.clients.count())
	field(r, "maxclients", c.executor.config.Limits.Clients)
	field(r, "blocked_clients", 0)
	field(r, "tracking_clients", subscribers)
	return nil
}

// infoMemory adds the parts of the store that are outside Go's heap on Unix.
func infoMemory(c *Client, r *report) error {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	store := c.executor.backend.Store().Stats().Memory
	used := heap[0].Value.Uint64() + store.Cache + store.Memtables + store.Filters + store.Work
	field(r, "used_memory", used)
	field(r, "used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20)))
	field(r, "mem_clients_normal", c.executor.memory.Used())
	field(r, "maxmemory", 0)
	field(r, "maxmemory_policy", "noeviction")
	return nil
}

func infoPersistence(c *Client, r *report) error {
	backup, inProgress := c.executor.backups.current(), 0
	if backup.inProgress {
		inProgress = 1
	}
	status := map[bool]string{false: "ok", true: "err"}
	field(r, "loading", 0)
	field(r, "durability", c.executor.config.Durability.String())
	field(r, "aof_rewrite_in_progress", 0)
	field(r, "aof_last_write_status", status[c.executor.backend.Store().Err() != nil])
	field(r, "rdb_bgsave_in_progress", inProgress)
	field(r, "rdb_last_bgsave_status", status[backup.failed])
	field(r, "rdb_last_save_time", backup.savedAt)
	return nil
}

func infoStats(c *Client, r *report) error {
	e := c.executor
	_, tracked := e.tracker.Size()
	field(r, "total_connections_received", e.stats.connections.Load())
	field(r, "rejected_connections", e.stats.rejected.Load())
	field(r, "evicted_clients", e.stats.evicted.Load())
	field(r, "total_commands_processed", e.stats.commands.Load())
	field(r, "total_commits", e.keyspace.Commits())
	field(r, "expiring_filters", e.keyspace.ExpiringFilters())
	field(r, "tracking_total_keys", tracked)
	return nil
}

func infoStore(c *Client, r *report) error {
	stats := c.executor.backend.Store().Stats()
	field(r, "store_gets", stats.Gets)
	field(r, "store_reads_saved", stats.FilterSkips)
	field(r, "store_false_positives", stats.FalsePositives)
	field(r, "store_block_reads", stats.BlockReads)
	field(r, "store_cache_hits", stats.CacheHits)
	field(r, "store_keys_estimate", stats.Keys)
	field(r, "store_disk_bytes", stats.DiskBytes)
	field(r, "store_filter_bytes", stats.FilterBytes)
	field(r, "store_bytes_accepted", stats.BytesAccepted)
	field(r, "store_bytes_written", stats.BytesWritten)
	return nil
}

func infoBloom(c *Client, r *report) error {
	var size, filters, layers, items, capacity int64
	err := c.view().EachFilter(func(h *diskbloom.Header) {
		size += h.Size()
		filters++
		layers += int64(h.Layers())
		items += h.Items()
		capacity += h.Capacity()
	})
	field(r, "bf_bloom_total_memory_bytes", size)
	field(r, "bf_bloom_num_objects", filters)
	field(r, "bf_bloom_num_filters_across_objects", layers)
	field(r, "bf_bloom_num_items_across_objects", items)
	field(r, "bf_bloom_capacity_across_objects", capacity)
	return err
}

func infoKeyspace(c *Client, r *report) error {
	// Many clients send a plain INFO whenever they connect, so that must not read every key.
	limit := int64(10_000)
	if r.named {
		limit = math.MaxInt64
	}
	keys, expiring, err := c.view().Count(limit)
	if keys > 0 {
		field(r, "db0", fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, expiring))
	}
	return err
}
