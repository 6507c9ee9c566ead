package report

import (
	"cmp"
	"fmt"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// A RangeTrace is what the tables say of a range.
type RangeTrace struct {
	Steps []RangeStep `json:"steps"`
}

// A RangeStep is a read.RangeStep as explain prints it.
type RangeStep struct {
	Level        int            `json:"level"`
	Table        string         `json:"table,omitempty"`
	PrefixFilter read.Answer    `json:"prefix_filter,omitempty"`
	RangeFilter  read.Answer    `json:"range_filter,omitempty"`
	Verdict      siftdb.Verdict `json:"verdict"`
}

// NewRangeTrace returns the trace that has those steps.
func NewRangeTrace(steps []read.RangeStep) RangeTrace {
	trace := RangeTrace{make([]RangeStep, len(steps))}
	for i, s := range steps {
		trace.Steps[i] = RangeStep{Level: s.Level, PrefixFilter: s.PrefixFilter, RangeFilter: s.RangeFilter, Verdict: verdictOf(s)}
		if s.Table != nil {
			trace.Steps[i].Table = layout.Table.Name(s.Table.Number)
		}
	}
	return trace
}

func verdictOf(s read.RangeStep) siftdb.Verdict {
	switch {
	case s.Table == nil:
		return siftdb.OutOfRange
	case s.HasKeys:
		return siftdb.Found
	case s.PrefixFilter == read.No || s.RangeFilter == read.No:
		return siftdb.FilterSaidNo
	case s.PrefixFilter == read.Maybe || s.RangeFilter == read.Maybe:
		return siftdb.FalsePositive
	}
	return siftdb.NotThere
}

// String shows each step, and then how many tables a scan reads.
func (trace RangeTrace) String() string {
	if len(trace.Steps) == 0 {
		return "The store has no tables, so a scan reads only its memtables.\n"
	}
	steps := table{heading: []string{"level", "table", "prefix filter", "range filter", "verdict"}, left: 5}
	count := map[siftdb.Verdict]int{}
	for _, s := range trace.Steps {
		steps.add(levelName(s.Level), cmp.Or(s.Table, "-"), string(cmp.Or(s.PrefixFilter, "-")), string(cmp.Or(s.RangeFilter, "-")), string(s.Verdict))
		count[s.Verdict]++
	}
	inVain := count[siftdb.FalsePositive] + count[siftdb.NotThere]
	return fmt.Sprintf("%s\nA scan reads %s, %s in vain; filters save it %s.\n",
		&steps, Count(count[siftdb.Found]+inVain, "table"), number(inVain), number(count[siftdb.FilterSaidNo]))
}
