package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// MayHoldRange reports false if the range filter says that the table has no key in span.
func (r *Sections) MayHoldRange(span keys.Range) (bool, error) {
	// A span that reaches an end of the table nearly always holds the key there, so a long scan loads no filters.
	p := r.Properties
	if bytes.Compare(span.Start, p.Bounds.Start) <= 0 || span.Covers(keys.Range{Start: span.Start, End: p.Bounds.End}) {
		return true, nil
	}
	defer r.Owner.Account.Enter().Leave()
	f, err := r.filter(RangeFilter)
	if f == nil {
		return err == nil, err
	}
	return f.ranges.MayOverlap(span), nil
}
