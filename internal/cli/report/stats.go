package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/siftdb/siftdb"
)

// Stats draws the tree level by level.
func Stats(stats siftdb.Stats) string {
	var text strings.Builder
	fmt.Fprintf(&text, "About %s in %s on disk, with %s of filters.\n",
		Count(stats.Keys, "key"), humanize.IBytes(stats.DiskBytes), humanize.IBytes(stats.FilterBytes))
	if stats.KeptChangeBytes > 0 {
		fmt.Fprintf(&text, "Of the space on disk, %s is kept for watchers.\n", humanize.IBytes(stats.KeptChangeBytes))
	}
	if stats.Rekeying {
		text.WriteString("A change of key is unfinished. Run kvcli rekey again.\n")
	}
	text.WriteString(memoryLimit(stats) + "\n")

	var largest uint64
	for _, level := range stats.Levels {
		largest = max(largest, level.Bytes)
	}
	levels := table{heading: []string{"level", "", "size", "tables", "entries", "bits/key", "false +"}, left: 2}
	var wastedReads float64
	for _, level := range stats.Levels {
		bits, predicted := "-", "no filter"
		if level.FilterBytes > 0 {
			bits, predicted = fmt.Sprintf("%.1f", level.BitsPerKey), rate(level.PredictedRate)
			wastedReads += float64(level.Runs) * level.PredictedRate
		} else {
			wastedReads += float64(level.Runs)
		}
		levels.add(levelName(level.Level), bar(level.Bytes, largest), humanize.IBytes(level.Bytes),
			number(level.Tables), number(level.Keys), bits, predicted)
	}
	if len(stats.Levels) == 0 {
		text.WriteString("There are no tables yet. Writes stay in the log until a memtable fills, or until kvcli compact.\n")
		return text.String()
	}
	text.WriteString(levels.String())
	if v := stats.ValueFiles; v.Files > 0 {
		fmt.Fprintf(&text, "\nLarge values take %s in %s, of which %s is garbage.\n",
			humanize.IBytes(v.Bytes), Count(v.Files, "value file"), humanize.IBytes(v.GarbageBytes))
	}
	text.WriteString(filterKinds(stats))
	if wastedReads > 0 { // the filters of a few keys would give dozens of zeros
		wastedReads = max(wastedReads, 1e-6)
	}
	fmt.Fprintf(&text, "\nAn absent key is expected to cost up to %s disk reads.\n", significant(wastedReads, 2))
	return text.String()
}

// memoryLimit says how the memory limit is spent. It returns "" if there is none.
func memoryLimit(stats siftdb.Stats) string {
	m := stats.Memory
	if m.Limit == 0 {
		return ""
	}
	size := humanize.IBytes
	return fmt.Sprintf("Of the memory limit of %s, memtables now take %s, the cache %s, filters %s, indexes %s and work %s.\n"+
		"The limit costs the filters %.1f bits a key.\n",
		size(m.Limit), size(m.Memtables), size(m.Cache), size(m.Filters), size(m.Indexes), size(m.Work), stats.FilterBitsLost)
}

// filterKinds says which tables have Ribbon filters. It returns "" for a store that uses only Bloom filters.
func filterKinds(stats siftdb.Stats) string {
	var tables, ribbons int
	for _, level := range stats.Levels {
		tables, ribbons = tables+level.Tables, ribbons+level.RibbonTables
	}
	if ribbons == 0 && stats.FilterKind == siftdb.Bloom {
		return ""
	}
	return fmt.Sprintf("\nTables with a ribbon filter: %s of %s. New tables get %s filters.\n", number(ribbons), number(tables), stats.FilterKind)
}

func levelName(level int) string {
	if level < 0 {
		return "memtable"
	}
	return fmt.Sprint("L", level)
}

func bar(size, largest uint64) string {
	const width = 20
	return strings.Repeat("█", int(math.Ceil(width*float64(size)/float64(max(largest, 1)))))
}
