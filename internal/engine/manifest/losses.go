package manifest

import (
	"math"
	"path/filepath"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// How a stored loss gives its keys.
const (
	lostKeys         = iota // any in its range
	lostValue               // see damage.Loss.OnlyValue
	lostFilteredKeys        // those that pass the filter which follows
	lostLikeTheLast         // those that pass the filter of the loss before
)

// appendLosses appends the stored form of a list of losses.
func appendLosses(dst []byte, losses []*damage.Loss) []byte {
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
			dst = tablefile.AppendFilterShape(base.AppendUints(dst, lostFilteredKeys), &l.Filter.Shape)
			dst = base.AppendBytes(dst, l.Filter.Bits)
		}
	}
	return dst
}

// decodeLosses undoes appendLosses for the store in dir. It uses up d.
func decodeLosses(d *base.Decoder, dir string) (losses []*damage.Loss) {
	var last *bloom.TableFilter
	for d.More() {
		l := &damage.Loss{Span: keys.Range{Start: d.Bytes(), End: d.Bytes()}.Clone(), MinSeq: d.Uint(), MaxSeq: d.UpTo(entry.MaxSeq)}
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
	shape, stored := tablefile.DecodeFilterShape(d), d.Bytes()
	if !d.Require(len(stored) > 0 && uint64(len(stored)) == shape.Bytes()) {
		return nil
	}
	bits := probe.Alloc(int(shape.Lines))
	copy(bits, stored)
	return bloom.FromTable(engine.Only, shape, bits)
}
