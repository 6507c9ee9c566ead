package read

import (
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A RangeStep is what a scan would learn of one table.
type RangeStep struct {
	Level int    `json:"level"`
	Table string `json:"table,omitempty"` // empty for a run none of whose tables overlaps the range
	// These are "no" or "maybe". They are empty for a filter that the table lacks, or that does not apply. A filter also
	// counts as "maybe" if it is damaged or left out of memory, and a range filter if the range reaches an end of the table.
	PrefixFilter string `json:"prefix_filter,omitempty"`
	RangeFilter  string `json:"range_filter,omitempty"`

	Skipped bool `json:"-"` // a filter said no
	HasKeys bool `json:"-"` // in the range, deleted ones included
}

// ExplainRange returns a step for each table that overlaps span, from the newest run on. It reads a block of each that no filter rules out.
func ExplainRange(t *tree.Tree, span keys.Range) (steps []RangeStep, _ error) {
	v, err := t.Pin()
	if err != nil {
		return nil, err
	}
	defer v.Unpin()
	for _, run := range v.Runs {
		if span.Empty() || len(run.Overlapping(span)) == 0 {
			steps = append(steps, RangeStep{Level: run.Level})
			continue
		}
		for _, table := range run.Overlapping(span) {
			step := RangeStep{Level: run.Level, Table: layout.Table.Name(table.Number)}
			if err := step.ask(table, span, !t.NoFilters); err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
	}
	return steps, nil
}

func (s *RangeStep) ask(t *tree.Table, span keys.Range, filtered bool) (err error) {
	if filtered && t.PrefixRule.OfRange(span) != nil {
		s.PrefixFilter, err = s.note(t.Sections.MayOverlap(span))
	}
	if filtered && t.RangeFilterBytes > 0 && !s.Skipped {
		s.RangeFilter, err = s.note(t.Sections.MayHoldRange(span))
	}
	if s.Skipped { // as it is after an error
		return err
	}
	c := NewCursor([]*tree.Table{t})
	defer c.Close()
	key := c.SeekGE(span.Start)
	s.HasKeys = key != nil && span.Contains(key)
	return c.Err()
}

// note takes in a filter's answer, and returns it as a word.
func (s *RangeStep) note(maybe bool, err error) (string, error) {
	if maybe {
		return "maybe", err
	}
	s.Skipped = true
	return "no", err
}
