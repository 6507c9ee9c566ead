package tablefile

import (
	"errors"
	"fmt"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// rangeLoss returns the loss of the table's writes to span.
func (r *Sections) rangeLoss(span keys.Range, flaw *base.CorruptError) *damage.Loss {
	l := &damage.Loss{Span: span, MinSeq: r.Properties.MinSeq, MaxSeq: r.Properties.MaxSeq, Cause: *flaw}
	l.Cause.Reason += fmt.Sprintf("; this affects keys from %.200q up to %.200q", span.Start, span.End)
	return l
}

// BlockLoss returns err, which came from reading block number, as a Loss if it is damage.
func (r *Sections) BlockLoss(number int, err error) error {
	flaw := damage.From(err)
	if flaw == nil || r.Strict {
		return err
	}
	blocks, spanErr := r.loadBlockList()
	filter, filterErr := r.filterForLoss()
	if failure := errors.Join(spanErr, filterErr); failure != nil {
		return failure
	}
	l := r.rangeLoss(blocks.span(r.Properties.Bounds, number), flaw)
	l.Filter = filter
	return l
}

// filterForLoss returns the key filter, or nil. It is a copy on the heap, which the table's losses share, since they outlive the table.
func (r *Sections) filterForLoss() (*bloom.TableFilter, error) {
	if r.Properties.Filter.Lines > 0 && r.lossFilter.Load() == nil {
		f, err := r.readFilter(KeyFilter, nil)
		if err != nil {
			return nil, r.unlessDispensable(err)
		}
		r.lossFilter.CompareAndSwap(nil, &f.hashes)
	}
	return r.lossFilter.Load(), nil
}
