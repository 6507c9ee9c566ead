// Package rangefilter tells, from a few bits for each key of a table, that the table has no key in a range.
//
// A filter recodes each key as a string of bits, with a code that keeps the keys' order and is fitted to them:
// a decimal digit takes little more than three bits, and a byte that all keys share takes none. It holds those
// strings in a binary trie, which ends where a key differs from all others. Each leaf has the next few bits of its
// key, as many as the budget allows. An empty range passes only if one of its bounds agrees with a key that far,
// so each further bit halves the false positives.
//
// Of a long path without a branch, such as the name of a series, the trie holds the length and the first few
// bits. A search passes over the others if both bounds agree on them: either the keys agree too, or none of them is in the range.
//
// The stored form is searched in place. Whatever its bytes are, a search ends and does not panic.
// The idea of cut keys is SuRF's (Zhang and others, SIGMOD 2018).
package rangefilter

import (
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base/keys"
)

// maxWidth is how many bytes of a key a filter can tell apart, after those that all its keys share.
const maxWidth = 128

// A filter is
//
//	header | model | trie | leaves
//
// of which the last two are one string of bits.
type header struct {
	Keys      uint32 // the number of leaves
	TrieEnd   uint32 // in bits from the start of the filter
	Prefix    uint32 // how many bytes all keys share; the filter leaves them out
	Width     uint8  // how many of the following bytes it looks at
	Contexts  uint8  // of the model
	LabelBits uint8  // the most that a node has of the path to it
	LeafBits  uint8
}

const headerBytes = 16

// A Filter is a view of a stored filter, and is safe for concurrent use.
type Filter struct {
	header
	data []byte
}

// Open returns the filter that data holds, which it keeps, or nil if that is malformed.
func Open(data []byte) *Filter {
	f := &Filter{data: data}
	_, err := binary.Decode(data, binary.LittleEndian, &f.header)
	size := (uint64(f.TrieEnd) + uint64(f.Keys)*uint64(f.LeafBits) + 7) / 8
	if err != nil || size != uint64(len(data)) || f.Prefix > keys.MaxSize || f.Width > maxWidth ||
		f.Contexts == 0 || headerBytes+contextBytes*int(f.Contexts) > len(data) {
		return nil
	}
	return f
}

// MayOverlap reports false if no key lies in span. It is of use for spans that lie between the first key and the last.
func (f *Filter) MayOverlap(span keys.Range) bool {
	prefix, width := int(f.Prefix), int(f.Width)
	if len(span.End) <= prefix || keys.SharedPrefixLen(span.Start, span.End) < prefix {
		return true
	}
	// Both bounds become inclusive, so that those of a prefix agree on all of it: "ab" ends "aa" followed by anything.
	var buffer [maxWidth]byte
	first := span.Start[prefix:min(len(span.Start), prefix+width)]
	last, fill := buffer[:copy(buffer[:width], span.End[prefix:])], zeros
	switch end := len(last) - 1; {
	case len(span.End) > prefix+width:
	case last[end] == 0:
		last = last[:end]
	default:
		last[end]--
		fill = ones
	}

	var low, high code
	e := encoder{model: model{f.data[headerBytes:], int(f.Contexts)}}
	shared := keys.SharedPrefixLen(first, last)
	if known := e.encode(&low, 0, first, zeros); known < shared {
		return false
	}
	high.bytes = low.bytes
	e.encode(&high, shared, last[shared:], fill)
	root := subtree{end: uint64(f.TrieEnd), keys: uint64(f.Keys)}
	return f.search(root, &low, &high, firstDifference(&low, &high, uint64(e.starts[shared])))
}
