package rangefilter

import (
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base/keys"
)

const (
	// minBytes is what a filter may take however few its keys are, as a Bloom filter takes a cache line.
	minBytes = 64
	// maxKeys keeps a list's count within one window, and the trie's size within 32 bits.
	maxKeys = 1<<26 - 1
	// tailBytes is how far a filter looks past the last byte in which any two keys first differ. The extra bits come from there.
	tailBytes = 16
)

// A Builder collects keys for a filter. The zero Builder is empty. It keeps of each key after the first
// only the bytes in which that differs from the one before, and at most maxWidth of them.
type Builder struct {
	suffixes []byte // for each key: how much it shares with the one before, the length of the rest, and the rest
	last     []byte
	count    int
	// The least and the most that two neighbours share.
	prefix, deepest int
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

// Footprint returns about how much memory b takes, and will take to finish.
func (b *Builder) Footprint() int { return 2 * cap(b.suffixes) }

// Finish returns a filter of at most bitsPerKey, or nil if none fits in those. It empties the Builder, which keeps its memory.
func (b *Builder) Finish(bitsPerKey float64) []byte {
	defer func() { *b = Builder{suffixes: b.suffixes[:0], last: b.last[:0]} }()
	if b.count == 0 || b.count > maxKeys {
		return nil
	}
	budget := max(uint64(bitsPerKey*float64(b.count)/8), minBytes)
	stored := suffixReader{b.suffixes, b.prefix, min(max(b.deepest-b.prefix, 0)+tailBytes, maxWidth)}
	m := fitModel(countBytes(stored), int(budget/3))

	p := plan{header: header{Prefix: uint32(b.prefix), Width: uint8(stored.width), Contexts: uint8(m.contexts), ModelBytes: uint16(len(m.stored))}}
	firstPass := coder{suffixReader: stored, model: m}
	p.divide(firstPass.branches(b.count), 0)
	if !p.fit(budget, uint64(b.count)) {
		return nil
	}
	return p.write(&coder{suffixReader: stored, model: m})
}

func countBytes(r suffixReader) []byteCounts {
	counts := new([maxContexts]byteCounts)
	for len(r.rest) > 0 {
		position, suffix := r.next()
		for i, c := range suffix {
			counts[uint(position+i)%maxContexts][c]++
		}
	}
	return counts[:]
}
