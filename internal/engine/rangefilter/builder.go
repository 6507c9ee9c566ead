package rangefilter

import (
	"encoding/binary"
	"iter"

	"github.com/siftdb/siftdb/internal/base/keys"
)

const (
	// minBytes is what a filter may take however few its keys are, as a Bloom filter takes a cache line.
	minBytes = 64
	// tailBytes is how far a filter looks past the last byte in which any two keys first differ. A leaf's bits come from there.
	tailBytes = 16

	maxLabelBits = 8
	maxLeafBits  = 32
)

// A Builder collects keys for a filter. The zero Builder is empty. It keeps of each key after the first
// only the bytes in which that differs from the one before, and at most maxWidth of them.
type Builder struct {
	suffixes []byte // for each key: how much it shares with the one before, the length of the rest, and the rest
	last     []byte
	count    int
	// The least and the most that two neighbours share.
	prefix, deepest int
	trie            trieWriter
}

// Add adds key, which must be greater than the last.
func (b *Builder) Add(key []byte) {
	shared := keys.SharedPrefixLen(b.last, key)
	b.prefix, b.deepest = min(b.prefix, shared), max(b.deepest, shared)
	if b.count == 0 {
		b.prefix = len(key)
	}
	b.count++
	suffix := key[shared:max(shared, min(len(key), b.prefix+maxWidth))]
	b.suffixes = binary.AppendUvarint(binary.AppendUvarint(b.suffixes, uint64(shared)), uint64(len(suffix)))
	b.suffixes = append(b.suffixes, suffix...)
	b.last = append(b.last[:shared], suffix...)
}

// width returns how many bytes after the prefix the filter looks at.
func (b *Builder) width() int { return min(max(b.deepest-b.prefix, 0)+tailBytes, maxWidth) }

// all yields each key as the position from which it differs from the one before, and its bytes from there.
// Positions count from the end of the prefix, and keys end at the width.
func (b *Builder) all() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		width := b.width()
		for rest := b.suffixes; len(rest) > 0; {
			shared, n := binary.Uvarint(rest)
			length, m := binary.Uvarint(rest[n:])
			suffix, position := rest[n+m:][:length], int(shared)-b.prefix
			rest = rest[n+m+len(suffix):]
			if position < 0 { // the first key
				suffix, position = suffix[-position:], 0
			}
			if position < width && !yield(position, suffix[:min(len(suffix), width-position)]) {
				return
			}
		}
	}
}

// Finish returns a filter of at most bitsPerKey, or nil if none fits in those. It empties the Builder,
// which keeps its memory. The result is valid until the next Finish.
func (b *Builder) Finish(bitsPerKey float64) []byte {
	defer func() { *b = Builder{suffixes: b.suffixes[:0], last: b.last[:0], trie: b.trie} }()
	if b.count == 0 || b.count > maxKeys {
		return nil
	}
	counts := make([]byteCounts, maxContexts)
	for position, suffix := range b.all() {
		for i, c := range suffix {
			counts[uint(position+i)%maxContexts][c]++
		}
	}
	budget := max(uint64(bitsPerKey*float64(b.count)), 8*minBytes) &^ 7
	m := fitModel(counts, int(budget/8/4))

	// Where the paths are long, as among file names, their labels would leave the leaves too little.
	t := &b.trie
	for labelBits := uint64(maxLabelBits); ; labelBits /= 4 {
		b.writeTrie(m, labelBits)
		leafBits := min((budget-min(t.length, budget))/uint64(len(t.leaves)), maxLeafBits)
		if leafBits > labelBits/2 {
			return t.finish(header{Prefix: uint32(b.prefix), Width: uint8(b.width()), Contexts: uint8(m.contexts), LeafBits: uint8(leafBits)})
		}
		if labelBits == 0 {
			return nil
		}
	}
}

// writeTrie writes the trie of the keys' codes. Keys that have the same code share a leaf.
func (b *Builder) writeTrie(m model, labelBits uint64) {
	b.trie.start(m, labelBits)
	e, previous, current := encoder{model: m}, new(code), new(code)
	first := true
	for position, suffix := range b.all() {
		shared := uint64(e.starts[position])
		copy(current.bytes[:shared/8+1], previous.bytes[:])
		e.encode(current, position, suffix, zeros)
		if branch := firstDifference(previous, current, shared); branch != same && !first {
			b.trie.addLeaf(previous, branch+1)
		}
		previous, current, first = current, previous, false
	}
	b.trie.addLeaf(previous, 0)
}
