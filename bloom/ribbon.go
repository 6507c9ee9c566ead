package bloom

import (
	"errors"
	"iter"
	"slices"

	"github.com/siftdb/siftdb/internal/cpu/ribbon"
)

// Ribbon is a filter of a fixed set of keys. It takes about 30% less memory than a
// [Filter] of the same rate, but no key can be added once it is built.
type Ribbon struct {
	base
	keys   uint64
	filter ribbon.Filter
}

var errUnsolvable = errors.New("bloom: the keys' hashes are too alike for a Ribbon; use another seed, with WithSeed")

// NewRibbon returns a filter of keys whose false-positive rate is at most rate, such
// as 0.01. It ranges over keys once, and keeps none of them. They may repeat, and come
// in any order. While it works, it takes about 35 bytes of memory for each key.
func NewRibbon(keys iter.Seq[[]byte], rate float64, opts ...Option) (*Ribbon, error) {
	if err := checkRate(0, rate); err != nil {
		return nil, err
	}
	r := &Ribbon{base: settingsOf(opts).base}
	var hashes []uint64
	for key := range keys {
		if len(hashes) == cap(hashes) { // so that repeated keys take no memory
			hashes = distinct(hashes)
			hashes = slices.Grow(hashes, len(hashes)+1024)
		}
		hashes = append(hashes, r.Hash(key))
	}
	hashes = distinct(hashes)
	r.keys = uint64(len(hashes))
	if err := checkRate(r.keys, rate); err != nil {
		return nil, err
	}
	blocks, size := ribbon.Size(r.keys, rate-collisionRate(r.keys))
	if err := checkBytes(size); err != nil {
		return nil, err
	}
	var solved bool
	if r.filter, solved = ribbon.Solve([][]uint64{hashes}, make([]ribbon.Equation, ribbon.Rows(blocks)), allocBytes(size)); !solved {
		return nil, errUnsolvable
	}
	return r, nil
}

func distinct(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// Contains reports false if key is certainly absent, and true if it is
// probably present.
func (r *Ribbon) Contains(key []byte) bool { return r.ContainsHash(r.Hash(key)) }

// ContainsString is Contains for a string.
func (r *Ribbon) ContainsString(key string) bool { return r.Contains(bytesOf(key)) }

// ContainsHash is Contains for a key whose Hash is known.
func (r *Ribbon) ContainsHash(hash uint64) bool { return r.keys > 0 && r.filter.Contains(hash) }

// ContainsMany is like [Filter.ContainsMany].
func (r *Ribbon) ContainsMany(keys [][]byte, out []bool) {
	var hashes [prefetchedKeys]uint64
	for part := range slices.Chunk(keys, len(hashes)) {
		for i, key := range part {
			hashes[i] = r.Hash(key)
			r.filter.Prefetch(hashes[i])
		}
		for i := range part {
			out[i] = r.ContainsHash(hashes[i])
		}
		out = out[len(part):]
	}
}

// Bits returns the size of the filter.
func (r *Ribbon) Bits() uint64 { return 8 * uint64(len(r.filter.Bits())) }

// Count returns the number of distinct keys.
func (r *Ribbon) Count() uint64 { return r.keys }

// Rate returns the false-positive rate.
func (r *Ribbon) Rate() float64 {
	if r.keys == 0 {
		return 0
	}
	return min(r.filter.Rate(r.Bits()/8)+collisionRate(r.keys), 1)
}

// ribbonHeader precedes a Ribbon's array.
type ribbonHeader struct {
	Keys  uint64
	Shape ribbon.Shape
}

func (r *Ribbon) encode(e *encoder) {
	e.preamble(kindRibbon, r.base)
	writeFields(e, ribbonHeader{r.keys, r.filter.Shape})
	e.array(r.filter.Bits())
}

func (r *Ribbon) decode(d *decoder, c base) {
	h, bits := readFields[ribbonHeader](d), d.array()
	if d.require(h.Shape.Valid(uint64(len(bits))), "impossible blocks") {
		*r = Ribbon{c, h.Keys, ribbon.New(h.Shape, bits)}
	}
}
