package rangefilter

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A model gives the bits for each byte of a key. They depend on the byte's context, which is its position
// modulo the number of contexts, a power of two. The stored form is
//
//	context... | symbol...
//
// A context is the least and the greatest byte that occur in it, and the offset of their symbols and of those
// between them. If all three are 0, each byte stands for itself.
type model struct {
	stored   []byte
	contexts int
}

const (
	maxContexts  = 64
	contextBytes = 4
	symbolBytes  = 2
)

// A symbol has the bits for a byte in its highest 10, then two flags, and the number of the bits in its lowest 4.
//
// A byte that no key has in that context ends the code. If there is a lesser byte, it sorts after all
// that starts with that, so it gets the same bits and then ones.
type symbol uint16

const (
	afterLesser symbol = 1 << 5
	beforeAll   symbol = 1 << 4

	maxSymbolBits = 10
)

func (s symbol) length() uint64 { return uint64(s % 16) }

// bits returns the bits at the top of a word.
func (s symbol) bits() uint64 { return uint64(s>>(16-maxSymbolBits)) << (64 - maxSymbolBits) }

func (s symbol) known() bool { return s&(afterLesser|beforeAll) == 0 }

func (m *model) symbol(position int, b byte) symbol {
	context := binary.LittleEndian.Uint32(m.stored[position&(m.contexts-1)*contextBytes:])
	at := int(context>>16) + symbolBytes*int(b-byte(context))
	switch {
	case context == 0:
		return symbol(b)<<8 | 8
	case b < byte(context):
		return beforeAll
	case b > byte(context>>8) || at > len(m.stored)-symbolBytes:
		return afterLesser
	}
	return symbol(binary.LittleEndian.Uint16(m.stored[at:]))
}

// byteCounts says how often each byte occurs in a context.
type byteCounts [256]uint32

// fitModel returns the model with the most contexts that takes at most maxBytes. It uses up counts.
func fitModel(counts []byteCounts, maxBytes int) model {
	for ; len(counts) > 0; counts = fold(counts) {
		stored := make([]byte, len(counts)*contextBytes)
		for i := range counts {
			stored = appendContext(stored, i, &counts[i])
		}
		if len(stored) <= maxBytes {
			return model{stored, len(counts)}
		}
	}
	return model{make([]byte, contextBytes), 1}
}

// fold returns the counts for half as many contexts.
func fold(counts []byteCounts) []byteCounts {
	half := len(counts) / 2
	for i := range half {
		for b, count := range &counts[half+i] {
			counts[i][b] += count
		}
	}
	return counts[:half]
}

// appendContext appends the symbols of a context to a stored model, unless so many bytes occur that a code would save little.
func appendContext(stored []byte, number int, counts *byteCounts) []byte {
	var seen []byte
	var total uint64
	for b, count := range counts {
		if count > 0 {
			seen, total = append(seen, byte(b)), total+uint64(count)
		}
	}
	if len(seen) == 0 || len(seen) > len(counts)/2 {
		return stored
	}
	// Each byte gets a share of the numbers that have maxSymbolBits: at least one of them, and of the others as many as its count earns.
	middles, spare := make([]int, len(seen)), uint64(1<<maxSymbolBits-len(seen))
	var before uint64
	for i, b := range seen {
		middles[i] = i + int((2*before+uint64(counts[b]))*spare/(2*total))
		before += uint64(counts[b])
	}
	symbols := appendSymbols(nil, middles, 0, 0)

	least, greatest := seen[0], seen[len(seen)-1]
	binary.LittleEndian.PutUint32(stored[number*contextBytes:], uint32(least)|uint32(greatest)<<8|uint32(len(stored))<<16)
	var s symbol
	for _, count := range counts[least : int(greatest)+1] {
		s |= afterLesser
		if count > 0 {
			s, symbols = symbols[0], symbols[1:]
		}
		stored = binary.LittleEndian.AppendUint16(stored, uint16(s))
	}
	return stored
}

// appendSymbols appends a symbol for each of some rising numbers, which starts with the given bits. It goes
// on with those bits of its number that tell it from the others, so a number that lies far from them gets few.
func appendSymbols(dst []symbol, numbers []int, start, length int) []symbol {
	if len(numbers) == 1 {
		return append(dst, symbol(start<<(16-length)|length))
	}
	last := numbers[len(numbers)-1]
	below := bits.Len(uint(numbers[0]^last)) - 1
	split, _ := slices.BinarySearch(numbers, last>>below<<below)
	dst = appendSymbols(dst, numbers[:split], start<<1, length+1)
	return appendSymbols(dst, numbers[split:], start<<1|1, length+1)
}
