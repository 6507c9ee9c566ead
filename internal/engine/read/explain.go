package read

import (
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A RangeStep is what a scan would learn of one table.
type RangeStep struct {
	Level int
	Table *tree.Table // nil for a run none of whose tables overlaps the range
	// These are empty for a filter that the table lacks, or that a scan would not ask.
	PrefixFilter, RangeFilter Answer
	HasKeys                   bool // in the range, deleted ones included
}

// An Answer is what a filter says of a range.
type Answer string

// The answers.
const (
	No    Answer = "no"
	Maybe Answer = "maybe"
)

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
			step := RangeStep{Level: run.Level, Table: table}
			if err := step.ask(span, !t.NoFilters); err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
	}
	return steps, nil
}

func (s *RangeStep) ask(span keys.Range, filtered bool) (err error) {
	t := s.Table
	if filtered && t.PrefixRule.OfRange(span) != nil {
		if s.PrefixFilter, err = answer(t.Sections.MayOverlap(span)); s.PrefixFilter == No {
			return err
		}
	}
	if filtered && t.RangeFilterBytes > 0 {
		if s.RangeFilter, err = answer(t.Sections.MayHoldRange(span)); s.RangeFilter == No {
			return err
		}
	}
	c := NewCursor([]*tree.Table{t})
	defer c.Close()
	key := c.SeekGE(span.Start)
	s.HasKeys = key != nil && span.Contains(key)
	return c.Err()
}

func answer(maybe bool, err error) (Answer, error) {
	if maybe {
		return Maybe, err
	}
	return No, err
}
