// Package integrity reads the whole of a store that may be damaged: to list what
// is wrong with it, or to salvage what is intact.
package integrity

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// A source yields versions in the order of their keys, and for one key newest first.
type source func(yield func(key []byte, v *entry.Version) bool) error

// A head is a source's current version.
type head struct {
	source  int
	key     []byte
	version *entry.Version
	next    func() ([]byte, *entry.Version, bool)
	err     error
}

func (h *head) before(other *head) bool {
	return cmp.Or(bytes.Compare(h.key, other.key), cmp.Compare(other.version.Seq, h.version.Seq)) < 0
}

// advance moves the last of the heads on, and then to its place among the others, which are in
// descending order. That passes only the sources that overlap it. If its source has ended, it drops it.
func advance(heads []*head) ([]*head, error) {
	i := len(heads) - 1
	h := heads[i]
	var ok bool
	if h.key, h.version, ok = h.next(); !ok {
		return heads[:i], h.err
	}
	for ; i > 0 && heads[i-1].before(h); i-- {
		heads[i] = heads[i-1]
	}
	heads[i] = h
	return heads, nil
}

// merge calls visit with every version of every source, by key and then newest
// first. The argument newest is true for the first version of each key. Unlike the
// read path, merge orders versions by sequence number alone, and does not trust
// the order of the levels.
func merge(ctx context.Context, sources []source, visit func(h *head, newest bool) error) (err error) {
	var heads []*head
	for i, src := range sources {
		h := &head{source: i}
		next, stop := iter.Pull2(func(yield func([]byte, *entry.Version) bool) { h.err = src(yield) })
		defer stop()
		h.next = next
		if heads, err = advance(append(heads, h)); err != nil {
			return err
		}
	}
	var previous []byte
	for len(heads) > 0 && err == nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		h := heads[len(heads)-1]
		if err := visit(h, !bytes.Equal(h.key, previous)); err != nil {
			return err
		}
		previous = append(previous[:0], h.key...)
		heads, err = advance(heads)
	}
	return err
}
