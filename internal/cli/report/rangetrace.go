package report

import (
	"cmp"
	"fmt"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

// A RangeTrace is what the tables say of a range.
type RangeTrace struct {
	Steps []RangeStep `json:"steps"`
}

// A RangeStep is one table's answer, with its verdict.
type RangeStep struct {
	private.RangeStep
	Verdict siftdb.Verdict `json:"verdict"`
}

// NewRangeTrace returns the trace that has those steps.
func NewRangeTrace(steps []private.RangeStep) RangeTrace {
	trace := RangeTrace{make([]RangeStep, len(steps))}
	for i, s := range steps {
		trace.Steps[i] = RangeStep{s, verdictOf(s)}
	}
	return trace
}

func verdictOf(s private.RangeStep) siftdb.Verdict {
	switch {
	case s.Table == "":
		return siftdb.OutOfRange
	case s.HasKeys:
		return siftdb.Found
	case s.Skipped:
		return siftdb.FilterSaidNo
	case s.PrefixFilter != "" || s.RangeFilter != "":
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
		steps.add(levelName(s.Level), cmp.Or(s.Table, "-"), cmp.Or(s.PrefixFilter, "-"), cmp.Or(s.RangeFilter, "-"), string(s.Verdict))
		count[s.Verdict]++
	}
	inVain := count[siftdb.FalsePositive] + count[siftdb.NotThere]
	return fmt.Sprintf("%s\nA scan reads %s, %s in vain; filters save it %s.\n",
		&steps, Count(count[siftdb.Found]+inVain, "table"), number(inVain), number(count[siftdb.FilterSaidNo]))
}
