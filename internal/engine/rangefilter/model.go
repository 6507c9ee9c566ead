package rangefilter

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A model gives the bits for each byte of a key. They depend on the byte's context, which is its position
// modulo the number of contexts, a power of two. The stored form is
//
//	context... | symbol...
//
// A context is the least and the greatest byte that occur in it, and then two bytes: the offset, in the model, of
// their symbols and of those between them. If all three are 0, each byte stands for itself.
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
	for len(counts) > 1 && !slices.ContainsFunc(counts[len(counts)/2:], func(c byteCounts) bool { return c != byteCounts{} }) {
		counts = counts[:len(counts)/2]
	}
	for ; len(counts) > 0; counts = fold(counts) {
		stored := make([]byte, len(counts)*contextBytes)
		for i := range counts {
			stored = appendContext(stored, len(counts), i, &counts[i])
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

// appendContext sets a context of a stored model, and appends its symbols unless another context has the
// same. If so many bytes occur that a code would save little, it leaves each to stand for itself.
func appendContext(stored []byte, contexts, number int, counts *byteCounts) []byte {
	var seen []byte
	var weights []float64
	for b, count := range counts {
		if count > 0 {
			seen, weights = append(seen, byte(b)), append(weights, float64(count))
		}
	}
	if len(seen) == 0 || len(seen) > len(counts)/2 {
		return stored
	}
	symbols, least, greatest := appendSymbols(nil, spread(weights), 0, 0), seen[0], seen[len(seen)-1]
	var list []byte
	var s symbol
	for _, count := range counts[least : int(greatest)+1] {
		s |= afterLesser
		if count > 0 {
			s, symbols = symbols[0], symbols[1:]
		}
		list = binary.LittleEndian.AppendUint16(list, uint16(s))
	}
	at := contexts * contextBytes
	if i := bytes.Index(stored[at:], list); i >= 0 {
		at += i
	} else {
		at, stored = len(stored), append(stored, list...)
	}
	binary.LittleEndian.PutUint32(stored[number*contextBytes:], uint32(least)|uint32(greatest)<<8|uint32(at)<<16)
	return stored
}

// spread returns rising numbers of maxSymbolBits, each of which has about as much room around it as its count earns.
// It rounds the counts, so that contexts which differ only by chance, as those of random digits do, get the same numbers.
func spread(counts []float64) []int {
	mean := sum(counts) / float64(len(counts))
	for i, count := range counts {
		counts[i] = math.Exp2(math.Round(math.Log2(count / mean)))
	}
	numbers, total, spare := make([]int, len(counts)), sum(counts), float64(1<<maxSymbolBits-len(counts))
	var before float64
	for i, count := range counts {
		numbers[i] = i + int((before+count/2)*spare/total)
		before += count
	}
	return numbers
}

func sum(numbers []float64) (total float64) {
	for _, n := range numbers {
		total += n
	}
	return total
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
