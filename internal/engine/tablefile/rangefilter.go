package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/rangefilter"
)

// MayHoldRange reports false if the range filter says that the table has no key in span.
func (r *Sections) MayHoldRange(span keys.Range) (bool, error) {
	f := r.rangeFilter.Load()
	if f == nil {
		// A span that reaches an end of the table holds the key there, so a long scan loads no filters.
		p := r.Properties
		if p.RangeFilterBytes == 0 || bytes.Compare(span.Start, p.Bounds.Start) <= 0 || span.Covers(keys.Range{Start: span.Start, End: p.Bounds.End}) {
			return true, nil
		}
		var err error
		if f, err = r.loadRangeFilter(); f == nil {
			return err == nil, err
		}
	}
	return f.MayOverlap(span), nil
}

// loadRangeFilter returns nil, and no error, if the table has no range filter or must do without it.
func (r *Sections) loadRangeFilter() (*rangefilter.Filter, error) {
	if r.Properties.RangeFilterBytes == 0 || r.damagedFilters[rangeFilterSection].Load() {
		return nil, nil
	}
	f, err := load(r, &r.rangeFilter, func() (*rangefilter.Filter, error) {
		return decodeSection(r, rangeFilterSection, rangefilter.Open)
	})
	if r.canDoWithout(err) {
		r.damagedFilters[rangeFilterSection].Store(true)
		return nil, nil
	}
	return f, err
}
