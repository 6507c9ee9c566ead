// Package ribbon builds and asks a standard Ribbon filter (Dillinger and Walzer,
// "Ribbon filter: practically smaller than Bloom and Xor", 2021), given a
// well-mixed 64-bit hash of each key.
//
// A filter is an array of slots, each of a few bits. A key's hash gives an
// equation: the XOR of certain slots, among 128 that follow a start, must equal a
// fingerprint. [Solve] finds slots that satisfy the equations of all the keys. Any
// other key then satisfies its equation only by chance, which halves with each bit
// of a slot.
//
// The slots are stored in blocks of 64. A column is one bit of every slot, so a
// block has one 64-bit word for each column. Stored filters depend on every detail
// of this: see docs/filter-format.md.
package ribbon

import (
	"encoding/binary"
	"math/bits"

	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	blockSlots = 64
	wordBytes  = 8
	// spanBlocks is how many blocks the 128 slots of an equation can lie in.
	spanBlocks = 3
	// maxColumns is the number of bits in a fingerprint.
	maxColumns = 64
	// leadingColumns are stored apart, before all the others. They reject 15 of 16
	// absent keys, from an array that is more likely to be in the CPU's cache.
	leadingColumns = 4
	leadingBytes   = leadingColumns * wordBytes
)

// Shape is what a reader needs besides a filter's bits.
type Shape struct {
	Blocks uint64
	Seed   uint8 // chooses the equations
}

// Valid reports whether a filter of this shape can have size bytes. Check it on a decoded Shape.
func (s Shape) Valid(size uint64) bool {
	return s.Blocks >= spanBlocks && s.Blocks <= 1<<54 && size%wordBytes == 0 && size/wordBytes <= maxColumns*s.Blocks
}

// An Equation says that the XOR of the slots start+i, for each set bit i of the
// 128 bits high:low, equals the fingerprint. Bit 0 is always set.
type Equation struct{ low, high, fingerprint uint64 }

// start returns the first slot of hash's equation, and the hash from which the rest of it derives.
func (s Shape) start(hash uint64) (slot, seeded uint64) {
	seeded = mix(hash+uint64(s.Seed)*0x9e3779b97f4a7c15, 0x6a09e667f3bcc909)
	slot, _ = bits.Mul64(seeded, (s.Blocks-spanBlocks+1)*blockSlots)
	return slot, seeded
}

func equationOf(seeded uint64) Equation {
	return Equation{mix(seeded, 0xbb67ae8584caa73b) | 1, mix(seeded, 0x3c6ef372fe94f82b), mix(seeded, 0xa54ff53a5f1d36f1)}
}

// mix folds the 128-bit product of its arguments into 64 bits.
func mix(x, factor uint64) uint64 {
	high, low := bits.Mul64(x, factor)
	return high ^ low
}

// A layout says where the words of a filter lie. Words that do not divide evenly
// among the blocks give the last blocks, which are called wide, one more column.
type layout struct {
	Shape
	columns   uint64 // of a block that is not wide
	firstWide uint64
	leading   uint64 // leadingColumns, or 0 if the blocks have fewer
}

func layoutOf(s Shape, size uint64) layout {
	words := size / wordBytes
	l := layout{Shape: s, columns: words / s.Blocks, firstWide: s.Blocks - words%s.Blocks}
	if l.columns >= leadingColumns {
		l.leading = leadingColumns
	}
	return l
}

// trailing returns the offset in bytes of a block's first word after the leading ones.
func (l *layout) trailing(block uint64) uint64 {
	return wordBytes * (l.leading*l.Blocks + (l.columns-l.leading)*block + max(block, l.firstWide) - l.firstWide)
}

// A Filter is a filter's bits with their layout.
type Filter struct {
	bits []byte
	layout
}

// New returns the filter that has these bits, which it keeps. The shape must be Valid for them.
func New(s Shape, bits []byte) Filter { return Filter{bits, layoutOf(s, uint64(len(bits)))} }

// Bits returns the filter's own bits.
func (f *Filter) Bits() []byte { return f.bits }

// Contains reports whether the slots satisfy the equation of hash.
func (f *Filter) Contains(hash uint64) bool {
	start, seeded := f.start(hash)
	e, block, shift := equationOf(seeded), start/blockSlots, start%blockSlots
	// The masks select the equation's slots in each of its three blocks.
	mask0, mask1, mask2 := e.low<<shift, e.high<<shift|e.low>>1>>(63-shift), e.high>>1>>(63-shift)
	if f.leading > 0 {
		// Branch once for all four columns, since the CPU could not predict a branch on each.
		w := (*[spanBlocks * leadingBytes]byte)(f.bits[leadingBytes*block:])
		sums := parity(word(w[0:])&mask0^word(w[32:])&mask1^word(w[64:])&mask2) |
			parity(word(w[8:])&mask0^word(w[40:])&mask1^word(w[72:])&mask2)<<1 |
			parity(word(w[16:])&mask0^word(w[48:])&mask1^word(w[80:])&mask2)<<2 |
			parity(word(w[24:])&mask0^word(w[56:])&mask1^word(w[88:])&mask2)<<3
		if sums != e.fingerprint&15 {
			return false
		}
	}
	// The first block has the fewest columns of the three.
	words0, words1, words2 := f.bits[f.trailing(block):f.trailing(block+1)], f.bits[f.trailing(block+1):], f.bits[f.trailing(block+2):]
	wanted, wrong := e.fingerprint>>f.leading, uint64(0)
	for at := 0; at < len(words0); at += wordBytes {
		wrong |= parity(word(words0[at:])&mask0^word(words1[at:])&mask1^word(words2[at:])&mask2) ^ wanted&1
		wanted >>= 1
	}
	return wrong == 0
}

// Prefetch starts to load the leading columns that Contains will read for hash.
func (f *Filter) Prefetch(hash uint64) {
	if start, _ := f.start(hash); f.leading > 0 {
		cpu.Prefetch(f.bits[leadingBytes*(start/blockSlots):][:spanBlocks*leadingBytes])
	}
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

func parity(x uint64) uint64 { return uint64(bits.OnesCount64(x)) & 1 }
