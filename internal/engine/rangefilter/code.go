package rangefilter

import (
	"math"
	"math/bits"
	"slices"
)

// maxDepth is how many bits of a code a filter can look at.
const maxDepth = 14 * 64

// A code is a key as a string of bits, the first of them highest, which goes on with zeros. A greater key never has a lesser code.
type code struct {
	length uint64
	words  [maxDepth/64 + 2]uint64
}

// The bounds of a range that is open on that side.
var (
	lowest  = &code{}
	highest = &code{words: [len(code{}.words)]uint64(slices.Repeat([]uint64{math.MaxUint64}, len(code{}.words)))}
)

// add adds the bits for the bytes of a key from position on, until there are depth of them. If it
// meets a byte that no key has in that place, it completes the code and reports false.
func (c *code) add(m *model, position int, bytes []byte, depth uint64) (known bool) {
	length := c.length
	word := c.words[length/64]
	var s symbol
	for i := 0; i < len(bytes) && length < depth && s.known(); i++ {
		s = m.symbol(position+i, bytes[i])
		if s == 0 { // all keys have this byte here
			continue
		}
		used := length % 64
		word |= s.bits() >> used
		if used+s.length() >= 64 {
			c.words[length/64], word = word, s.bits()<<(-used%64)
		}
		length += s.length()
	}
	c.length, c.words[length/64] = length, word
	if s&afterLesser != 0 {
		c.addOnes(depth)
	} else if !s.known() {
		c.length = depth
	}
	return s.known()
}

// addOnes completes the code, up to depth, with the greatest bits.
func (c *code) addOnes(depth uint64) {
	for ; c.length < depth; c.length += 64 - c.length%64 {
		c.words[c.length/64] |= math.MaxUint64 >> (c.length % 64)
	}
}

// bits returns count bits from position on, as a number.
func (c *code) bits(position, count uint64) uint64 {
	i := min(position, maxDepth) / 64
	return top(c.words[i]<<(position%64)|top(c.words[i+1], position%64), count)
}

// top returns the highest count bits of word, for a count below 64.
func top(word, count uint64) uint64 { return word >> 1 >> (^count % 64) }

// firstDifference returns the position of the first bit in which a and b differ, or at least depth. They must agree before from.
func firstDifference(a, b *code, from, depth uint64) uint64 {
	for i := min(from, depth) / 64; i <= depth/64; i++ {
		if differ := a.words[i] ^ b.words[i]; differ != 0 {
			return 64*i + uint64(bits.LeadingZeros64(differ))
		}
	}
	return depth
}
