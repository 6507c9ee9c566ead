// Package damage describes what a store cannot read, so that it can go on with the rest.
//
// Damaged bytes are described by a [Loss]: a range of keys and of sequence numbers in
// which writes may be missing. A read learns of one from the table that it reads. A compaction
// that meets one goes on without those writes, and records the loss in the manifest, from which
// later reads learn of it. Either way the same rule holds: a read fails if a lost write could
// change its result. None can once a newer write has replaced the key or deleted the range.
//
// What lies under a loss stays in the tables, so that Repair can offer it as out of date.
// A damaged value keeps its entry and goes on failing its checksum, so its loss is only for read.Damage.
package damage

import (
	"errors"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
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

// ForeignTable is the Reason for an intact table that has another's name.
const ForeignTable = "not the table that the manifest describes"

// IsForeign reports whether err says that a file is intact, but is not the one that the manifest describes.
func IsForeign(err error) bool {
	flaw, ok := errors.AsType[*base.CorruptError](err)
	return ok && (flaw.Reason == ForeignTable || flaw.Reason == crypt.ForeignFile)
}

// From returns err if it says that bytes of a file are wrong or cut off, and otherwise nil.
// A file that is missing or is another file does not count, since the right one may be put back.
func From(err error) *base.CorruptError {
	flaw, ok := errors.AsType[*base.CorruptError](err)
	if !ok || flaw.Reason == layout.MissingFile || IsForeign(flaw) {
		return nil
	}
	return flaw
}
