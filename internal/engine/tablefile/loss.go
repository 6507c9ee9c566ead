package tablefile

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine"
)

// A Loss is the error of a read that has met damaged bytes. It says which writes they
// may have held, so that the store can go on without them. It matches ErrCorrupt.
type Loss struct {
	Span           keys.Range
	MinSeq, MaxSeq uint64
	// Filter, unless nil, holds the key of each of those writes.
	Filter *bloom.TableFilter
	// OnlyValue says that Span is one key, whose entry is intact and whose separated value is not.
	OnlyValue bool
	Cause     base.CorruptError
}

func (l *Loss) Error() string { return l.Cause.Error() }

// Unwrap returns the Cause.
func (l *Loss) Unwrap() error { return &l.Cause }

// MayHold reports whether a write to key may be among those that are lost.
func (l *Loss) MayHold(key []byte) bool {
	return l.Span.Contains(key) && (l.Filter == nil || l.Filter.ContainsHash(keys.Hash(key)))
}

// foreignTable is the Reason for an intact table that has another's name.
const foreignTable = "not the table that the manifest describes"

func isForeign(err error) bool {
	flaw, ok := errors.AsType[*base.CorruptError](err)
	return ok && (flaw.Reason == foreignTable || flaw.Reason == crypt.ForeignFile)
}

// AsDamage returns err if it says that bytes of a file are wrong or cut off, and otherwise nil.
// A file that is missing or is another file does not count, since the right one may be put back.
func AsDamage(err error) *base.CorruptError {
	flaw, ok := errors.AsType[*base.CorruptError](err)
	if !ok || flaw.Reason == layout.MissingFile || isForeign(flaw) {
		return nil
	}
	return flaw
}

// rangeLoss returns the loss of the table's writes to span.
func (r *Sections) rangeLoss(span keys.Range, flaw *base.CorruptError) *Loss {
	l := &Loss{Span: span, MinSeq: r.Properties.MinSeq, MaxSeq: r.Properties.MaxSeq, Cause: *flaw}
	l.Cause.Reason += fmt.Sprintf("; this affects keys from %.200q up to %.200q", span.Start, span.End)
	return l
}

// BlockLoss returns err, which came from reading block number, as a Loss if it is damage.
func (r *Sections) BlockLoss(number int, err error) error {
	flaw := AsDamage(err)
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

// How a stored loss gives its keys.
const (
	lostKeys         = iota // any in its range
	lostValue               // see Loss.OnlyValue
	lostFilteredKeys        // those that pass the filter which follows
	lostLikeTheLast         // those that pass the filter of the loss before
)

// AppendLosses appends the stored form of a list of losses.
func AppendLosses(dst []byte, losses []*Loss) []byte {
	for i, l := range losses {
		dst = base.AppendBytes(base.AppendBytes(dst, l.Span.Start), l.Span.End)
		dst = base.AppendUints(dst, l.MinSeq, l.MaxSeq)
		dst = base.AppendBytes(dst, []byte(filepath.Base(l.Cause.File)))
		dst = base.AppendUints(dst, uint64(l.Cause.Offset))
		dst = base.AppendBytes(dst, []byte(l.Cause.Reason))
		switch {
		case l.OnlyValue:
			dst = base.AppendUints(dst, lostValue)
		case l.Filter == nil:
			dst = base.AppendUints(dst, lostKeys)
		case i > 0 && l.Filter == losses[i-1].Filter:
			dst = base.AppendUints(dst, lostLikeTheLast)
		default:
			dst = appendFilter(base.AppendUints(dst, lostFilteredKeys), &l.Filter.Shape)
			dst = base.AppendBytes(dst, l.Filter.Bits)
		}
	}
	return dst
}

// DecodeLosses undoes AppendLosses for the store in dir. It uses up d.
func DecodeLosses(d *base.Decoder, dir string) (losses []*Loss) {
	var last *bloom.TableFilter
	for d.More() {
		l := &Loss{Span: keys.Range{Start: d.Bytes(), End: d.Bytes()}.Clone(), MinSeq: d.Uint(), MaxSeq: d.UpTo(entry.MaxSeq)}
		name := string(d.Bytes())
		_, _, isStoreFile := layout.Parse(name)
		l.Cause = base.CorruptError{File: filepath.Join(dir, name), Offset: int64(d.UpTo(math.MaxInt64)), Reason: string(d.Bytes())}
		switch d.UpTo(lostLikeTheLast) {
		case lostValue:
			l.OnlyValue = true
		case lostFilteredKeys:
			l.Filter = decodeFilterWithBits(d)
		case lostLikeTheLast:
			l.Filter = last
		}
		d.Require(isStoreFile && !l.Span.Empty())
		losses, last = append(losses, l), l.Filter
	}
	return losses
}

func decodeFilterWithBits(d *base.Decoder) *bloom.TableFilter {
	shape, stored := decodeFilter(d), d.Bytes()
	if !d.Require(len(stored) > 0 && uint64(len(stored)) == shape.Bytes()) {
		return nil
	}
	bits := probe.Alloc(int(shape.Lines))
	copy(bits, stored)
	return bloom.FromTable(engine.Only, shape, bits)
}
