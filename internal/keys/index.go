package keys

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/siftdb/siftdb/internal/prefetch"
)

// Fragment returns the first eight bytes of key, padded with zeros, as a
// number. Keys with different fragments are ordered as their fragments are.
func Fragment(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var fragment uint64
	for i, b := range key {
		fragment |= uint64(b) << ((56 - 8*i) & 63)
	}
	return fragment
}

// A list of more than fewKeys is searched through a sample of its fragments.
const fewKeys, sampleEvery = 256, 16

// An Index is a sorted list of keys, laid out for searching. The search runs
// over a packed array of fragments, taken after the prefix that all the keys
// share, and reads a key itself only to break a tie.
type Index struct {
	prefix    []byte
	fragments []uint64
	samples   []uint64 // every sampleEvery-th fragment but the first, if there are many
	suffixes  []byte
	bounds    []uint32 // suffix i is suffixes[bounds[i]:bounds[i+1]]
}

// NewIndex returns an index that holds copies of sorted.
func NewIndex(sorted [][]byte) Index {
	if len(sorted) == 0 {
		return Index{}
	}
	shared, total := len(sorted[0]), 0
	for _, key := range sorted {
		shared = Shared(sorted[0][:shared], key)
		total += len(key)
	}
	x := Index{
		prefix:    bytes.Clone(sorted[0][:shared]),
		fragments: make([]uint64, len(sorted)),
		suffixes:  make([]byte, 0, total-shared*len(sorted)),
		bounds:    make([]uint32, len(sorted)+1),
	}
	for i, key := range sorted {
		x.fragments[i] = Fragment(key[shared:])
		x.suffixes = append(x.suffixes, key[shared:]...)
		x.bounds[i+1] = uint32(len(x.suffixes))
	}
	for i := sampleEvery; len(sorted) > fewKeys && i < len(sorted); i += sampleEvery {
		x.samples = append(x.samples, x.fragments[i])
	}
	return x
}

// Rank returns how many of the keys are at or before key.
func (x *Index) Rank(key []byte) int {
	from, to := x.Narrow(key)
	return x.RankIn(key, from, to)
}

// Narrow is the first half of Rank: it returns bounds on the result, from
// memory that is likely to be in the CPU's cache. The caller can then fetch
// what it keeps for those ranks while RankIn waits for the rest.
func (x *Index) Narrow(key []byte) (from, to int) {
	if len(x.prefix) > 0 && !bytes.HasPrefix(key, x.prefix) {
		if bytes.Compare(key, x.prefix) < 0 {
			return 0, 0
		}
		return len(x.fragments), len(x.fragments)
	}
	if len(x.samples) == 0 {
		return 0, len(x.fragments)
	}
	fragment := Fragment(key[len(x.prefix):])
	group := rank(x.samples, fragment)
	from, to = group*sampleEvery, min((group+1)*sampleEvery, len(x.fragments))
	prefetch.Slice(x.fragments[from:to])
	return from, to
}

// RankIn is the second half of Rank. Where fragments tie, the result may lie before from.
func (x *Index) RankIn(key []byte, from, to int) int {
	if from == to {
		return from
	}
	key = key[len(x.prefix):]
	fragment := Fragment(key)
	end := from + rank(x.fragments[from:to], fragment)
	if end == 0 || x.fragments[end-1] != fragment {
		return end
	}
	start := 0
	if fragment > 0 {
		start = rank(x.fragments[:end], fragment-1)
	}
	return start + sort.Search(end-start, func(i int) bool {
		return bytes.Compare(x.suffixes[x.bounds[start+i]:x.bounds[start+i+1]], key) > 0
	})
}

// rank returns how many of sorted are at most target. It steps by arithmetic,
// since a branch here would be mispredicted half the time.
func rank(sorted []uint64, target uint64) int {
	if len(sorted) == 0 {
		return 0
	}
	base := 0
	for n := len(sorted); n > 1; n -= n >> 1 {
		_, greater := bits.Sub64(target, sorted[base+n>>1], 0)
		base += (n >> 1) & (int(greater) - 1)
	}
	_, greater := bits.Sub64(target, sorted[base], 0)
	return base + 1 - int(greater)
}

// Bytes returns the memory that the index takes.
func (x *Index) Bytes() int {
	return len(x.prefix) + 8*(len(x.fragments)+len(x.samples)) + len(x.suffixes) + 4*len(x.bounds)
}
