// Package rangefilter tells, from a few bits for each key of a table, that the table has no key in a range.
//
// A filter recodes each key as a string of bits, with a code that keeps the keys' order and is fitted to them:
// a decimal digit takes little more than three bits, and a byte that all keys share takes none. A binary trie
// divides those codes until each part is spread evenly, which random ids are from the start. Such a part is a
// sorted list of numbers: its codes, cut short. Of a list of 2^k codes, k bits about tell them apart, and each further
// bit halves the chance that an empty range meets one. The lists get as many further bits as the budget allows.
//
// Of a long path without a branch, such as the name of a series, the trie holds the length and the first few
// bits. A search passes over the others if both bounds agree on them: either the keys agree too, or none of them is in the range.
//
// The stored form is searched in place. Whatever its bytes are, a search ends and does not panic.
package rangefilter

import (
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// maxWidth is how many bytes of a key a filter can tell apart, after those that all its keys share.
const maxWidth = 128

// A filter is
//
//	header | model | trie | zeros to the end of the byte | padding
//
// The header's fields are little-endian. See model.go and trie.go for the next two parts. A key's code is
// the model's symbol for each of its bytes after the prefix, up to the width.
type header struct {
	Prefix     uint32 // how many bytes all keys share; the filter leaves them out
	TrieBits   uint32
	ModelBytes uint16
	Depth      uint16 // how many bits of a code the filter looks at
	Width      uint8  // how many bytes after the prefix it looks at
	Contexts   uint8  // of the model
	LabelBits  uint8  // the most that a node has of the path to it
	ExtraBits  uint8  // what a list has of each code, beyond the bits that its length calls for
}

const (
	headerBytes  = 16
	paddingBytes = 8 // so that one load reads any bit of the trie
)

func (h *header) trieStart() uint64 { return 8 * (headerBytes + uint64(h.ModelBytes)) }

func (h *header) filterBytes() uint64 { return (h.trieStart()+uint64(h.TrieBits)+7)/8 + paddingBytes }

// A Filter is a view of a stored filter, and is safe for concurrent use.
type Filter struct {
	header
	model model
	data  []byte
}

// Open returns the filter that data holds, which it keeps, or nil if that is malformed.
func Open(data []byte) *Filter {
	f := &Filter{data: data}
	_, err := binary.Decode(data, binary.LittleEndian, &f.header)
	if err != nil || f.filterBytes() != uint64(len(data)) || f.Prefix > keys.MaxSize || f.Depth > maxDepth ||
		f.Contexts == 0 || contextBytes*uint16(f.Contexts) > f.ModelBytes {
		return nil
	}
	f.model = model{data[headerBytes:][:f.ModelBytes], int(f.Contexts)}
	return f
}

// MayOverlap reports false if no key lies in span. It is of use for spans that lie between the first key and the last.
func (f *Filter) MayOverlap(span keys.Range) bool {
	prefix, shared := int(f.Prefix), keys.SharedPrefixLen(span.Start, span.End)
	if shared < prefix || shared == len(span.End) {
		return true
	}
	limit, depth := prefix+int(f.Width), uint64(f.Depth)
	shared = min(shared, limit)
	var low code
	if !low.add(&f.model, 0, span.Start[prefix:shared], depth) {
		return false
	}
	high, from := low, low.length
	low.add(&f.model, shared-prefix, span.Start[shared:min(len(span.Start), limit)], depth)

	// The high bound is inclusive, so that both bounds of a prefix agree on all of it: for the end "ab" it is "aa" and then anything.
	last := min(len(span.End)-1, limit)
	high.add(&f.model, shared-prefix, span.End[shared:last], depth)
	if last < limit && span.End[last] > 0 {
		high.add(&f.model, last-prefix, []byte{span.End[last] - 1}, depth)
		high.addOnes(depth)
	}
	root := subtree{at: f.trieStart(), end: f.trieStart() + uint64(f.TrieBits)}
	return f.search(root, &low, &high, firstDifference(&low, &high, from, depth))
}
