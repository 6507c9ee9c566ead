package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/siftdb/siftdb/bench"
)

// A section is a table with its caption.
type section struct {
	caption string
	table   *table
}

// Bench lays out an experiment for a terminal of 80 columns.
func Bench(result *bench.Result) string {
	var text strings.Builder
	for _, s := range sections(result) {
		fmt.Fprintf(&text, "%s\n\n%s\n", s.caption, s.table)
	}
	return text.String() + headline(result) + "\n"
}

func sections(result *bench.Result) []section {
	loaded := fmt.Sprintf("%s, loaded in random order. Filter probe: %s.", Count(result.Keys, "key"), result.Probe)
	if result.InBoth > 0 {
		loaded += fmt.Sprintf("\nKeys in both lists count as present: %s.", number(result.InBoth))
	}
	all := []section{
		{loaded, setupTable(result.Lookups)},
		{fmt.Sprintf("Per lookup, over %s of each kind, with no block cache. The cached\ncolumns have a warm cache of %s.",
			number(result.AbsentKeys), humanize.IBytes(uint64(result.CacheSize))), lookupTable(result.Lookups)},
		{fmt.Sprintf("Per scan of one prefix, in a store of %s, four to a prefix.",
			Count(result.Scans[0].Keys, "generated key")), scanTable(result.Scans)},
		{fmt.Sprintf("Per scan of one second of a series, in a store of %s\nof tenant, series and time. A prefix filter could not help here.",
			Count(result.Ranges[0].Keys, "generated key")), scanTable(result.Ranges)},
	}
	if result.Lookups[0].Costs[0].DeviceLookupsPerSecond > 0 {
		all = append(all, section{"Lookups a second, one at a time, when every read reaches the device.", deviceTable(result.Lookups)})
	}
	return all
}

func headline(result *bench.Result) string {
	none, filtered := result.Lookups[0].Costs[0], result.Lookups[2].Costs[0]
	if none.Reads == 0 {
		return "Key ranges alone rejected every absent key, so filters had no reads to save."
	}
	text := fmt.Sprintf("Filters saved %s of an absent key's disk reads: %s in place of %s for each lookup.",
		saved(filtered.Saved), significant(filtered.Reads, 3), significant(none.Reads, 3))
	for _, ribbon := range result.Lookups[3:] {
		text += fmt.Sprintf("\nRibbon filters in the same memory left %s reads for each lookup.", significant(ribbon.Costs[0].Reads, 3))
	}
	return text + fmt.Sprintf("\nOf an empty scan's reads, prefix filters saved %s and range filters %s.",
		saved(result.Scans[1].Costs[0].Saved), saved(result.Ranges[1].Costs[0].Saved))
}

func saved(share float64) string {
	if 0.9995 <= share && share < 1 {
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

func setupTable(setups []bench.Setup) *table {
	t := &table{heading: []string{"filter", "runs", "tables", "filter memory", "bits/key"}, left: 1}
	for _, s := range setups {
		t.add(s.Filter, number(s.Runs), number(s.Tables), Count(s.FilterBytes, "byte"), fmt.Sprintf("%.2f", s.BitsPerKey))
	}
	return t
}

func lookupTable(setups []bench.Setup) *table {
	t := &table{left: 1, breaks: []int{4, 6}, heading: []string{
		"", "tables\nprobed", "disk\nreads", "saved", "false +\nobserved", "false +\npredicted", "time\nµs", "cached\nreads", "cached\nµs",
	}}
	t.eachCost(setups, func(filter, saved string, c bench.Cost) {
		t.add(filter, fmt.Sprintf("%.2f", c.TablesProbed), reads(c.Reads), saved, rate(c.ObservedRate), rate(c.PredictedRate),
			microseconds(c.Nanoseconds), reads(c.CachedReads), microseconds(c.CachedNanoseconds))
	})
	return t
}

func scanTable(setups []bench.Setup) *table {
	t := &table{left: 1, breaks: []int{3}, heading: []string{"", "disk\nreads", "saved", "time\nµs", "cached\nreads", "cached\nµs"}}
	t.eachCost(setups, func(filter, saved string, c bench.Cost) {
		t.add(filter, reads(c.Reads), saved, microseconds(c.Nanoseconds), reads(c.CachedReads), microseconds(c.CachedNanoseconds))
	})
	return t
}

func deviceTable(setups []bench.Setup) *table {
	t := &table{left: 1, heading: []string{"", "lookups\na second"}}
	t.eachCost(setups, func(filter, _ string, c bench.Cost) { t.add(filter, number(int(c.DeviceLookupsPerSecond))) })
	return t
}

func reads(mean float64) string { return fmt.Sprintf("%.4f", mean) }

// eachCost adds three groups of rows: absent keys, an even mix, and present
// keys. Each group has a heading, and a row for each filter, which addRow adds.
func (t *table) eachCost(setups []bench.Setup, addRow func(filter, saved string, c bench.Cost)) {
	kinds := map[float64]string{1: "absent", 0.5: "mixed", 0: "present"}
	for i, baseline := range setups[0].Costs {
		if kind, ok := kinds[baseline.AbsentShare]; ok {
			t.add(kind)
			addRow("  "+setups[0].Filter, "-", baseline)
			for _, s := range setups[1:] {
				addRow("  "+s.Filter, saved(s.Costs[i].Saved), s.Costs[i])
			}
		}
	}
}
