package memtable

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
)

// A link leads from a write to the earlier ones to its key. It never changes once a reader can reach it.
type link struct {
	older writeIndex // the previous write
	jump  writeIndex // the write that is 2^rank - 1 versions back
	rank  uint8
}

// loadLinks returns a link for each write, or nil if no key has been written twice.
func (x *index) loadLinks() []link {
	if links := x.links.Load(); links != nil {
		return *links
	}
	return nil
}

// needLinks is loadLinks for the writer, and makes the links if there are none.
func (x *index) needLinks() []link {
	if x.links.Load() == nil {
		x.links.Store(new(memory.Make[link](x.region, len(x.addresses))))
	}
	return x.loadLinks()
}

// link makes older the version before r. The jumps are those of a skew-binary
// list: where two of equal length follow each other, the next one passes both. So
// a write takes constant time, and any version is a logarithm of steps away.
func (x *index) link(r, older writeIndex) {
	links := x.needLinks()
	if first := links[older]; first.jump != 0 && first.rank == links[first.jump].rank {
		links[r] = link{older, links[first.jump].jump, first.rank + 1}
	} else {
		links[r] = link{older, older, 1}
	}
}

// older returns the version before r, or 0.
func (x *index) older(r writeIndex) writeIndex {
	if links := x.loadLinks(); links != nil {
		return links[r].older
	}
	return 0
}

// versionAt returns the newest of r and its older versions that is at most last, or 0.
func (x *index) versionAt(r, last writeIndex) writeIndex {
	for r > last {
		r = x.towards(r, last)
	}
	return r
}

// towards returns the write to visit after r, in the search for the newest that is at most last.
func (x *index) towards(r, last writeIndex) writeIndex {
	if links := x.loadLinks(); links != nil && links[r].jump > last {
		return links[r].jump
	}
	return x.older(r)
}

// newestWrites returns, for each key that was written in (after, upTo], the last
// of those writes. They are in the order in which they came.
func (x *index) newestWrites(after, upTo writeIndex) []writeIndex {
	writes := make([]writeIndex, upTo-after)
	for r := after + 1; r <= upTo; r++ {
		if x.kind(r) != entry.RangeTombstone {
			writes[r-after-1] = r
		}
		if older := x.older(r); older > after {
			writes[older-after-1] = 0
		}
	}
	return slices.DeleteFunc(writes, func(r writeIndex) bool { return r == 0 })
}

// write returns the bytes from the start of the write r to the end of its chunk.
func (x *index) write(r writeIndex) []byte { return x.arena.from(x.addresses[r]) }

func (x *index) kind(r writeIndex) entry.Kind { return entry.Kind(x.write(r)[0]) }

func (x *index) key(r writeIndex) []byte { return entry.KeyOf(x.write(r)) }

// decode sets v to the write r.
func (x *index) decode(r writeIndex, baseSeq uint64, v *entry.Version) {
	var w entry.Write
	w.Decode(x.write(r))
	v.Seq, v.Kind, v.Separated, v.Expiry, v.Value = baseSeq+uint64(r), w.Kind, false, w.Expiry, w.Value
}
