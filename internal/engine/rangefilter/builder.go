package rangefilter

import (
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
)

const (
	// minBytes is what a filter may take however few its keys are, as a Bloom filter takes a cache line.
	minBytes = 64
	// maxKeys keeps a list's count within one window, and the trie's size within 32 bits.
	maxKeys = 1<<26 - 1
	// tailBytes is how far a filter looks past the last byte in which any two keys first differ. The extra bits come from there.
	tailBytes = 16
)

// A Builder collects keys for one filter. It keeps of each key after the first only
// the bytes in which that differs from the one before, and at most maxWidth of them.
type Builder struct {
	Region *memory.Region // holds those bytes and the filter; it may be nil

	// For each key, one of the parts has how much it shares with the one before, the length of the rest, and the rest.
	parts [][]byte
	last  []byte
	count int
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
	part := b.partWithRoom(2*binary.MaxVarintLen32 + len(suffix))
	*part = append(binary.AppendUvarint(binary.AppendUvarint(*part, uint64(shared)), uint64(len(suffix))), suffix...)
	b.last = append(b.last[:shared], suffix...)
}

// partWithRoom returns the last part, which is a new one unless size bytes fit. Parts double in size, up to a limit.
func (b *Builder) partWithRoom(size int) *[]byte {
	const firstPartBytes, doublings = 2 << 10, 7
	if n := len(b.parts); n == 0 || cap(b.parts[n-1])-len(b.parts[n-1]) < size {
		b.parts = append(b.parts, b.Region.Alloc(max(firstPartBytes<<min(n, doublings), size))[:0])
	}
	return &b.parts[len(b.parts)-1]
}

// Finish returns a filter of at most bitsPerKey, or nil if none fits in those.
func (b *Builder) Finish(bitsPerKey float64) []byte {
	if b.count == 0 || b.count > maxKeys {
		return nil
	}
	budget := max(uint64(bitsPerKey*float64(b.count)/8), minBytes)
	stored := suffixReader{parts: b.parts, prefix: b.prefix, width: min(max(b.deepest-b.prefix, 0)+tailBytes, maxWidth)}
	m := fitModel(b.countBytes(stored), int(budget/3))

	branches := memory.Make[uint16](b.Region, b.count-1)
	(&coder{suffixReader: stored, model: m}).findBranches(branches)
	p := plan{header: header{Prefix: uint32(b.prefix), Width: uint8(stored.width), Contexts: uint8(m.contexts), ModelBytes: uint16(len(m.stored))}}
	p.divide(branches, 0)
	b.Region.AddHeap(cap(p.nodes) * nodeBytes)
	if !p.fit(budget, uint64(b.count)) {
		return nil
	}
	filter := b.Region.Alloc(int(p.filterBytes()))
	p.write(filter, &coder{suffixReader: stored, model: m})
	return filter
}

func (b *Builder) countBytes(r suffixReader) []byteCounts {
	counts := memory.Make[byteCounts](b.Region, maxContexts)[:maxContexts]
	for r.more() {
		position, suffix := r.next()
		for i, c := range suffix {
			counts[uint(position+i)%maxContexts][c]++
		}
	}
	return counts
}
