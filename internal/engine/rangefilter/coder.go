package rangefilter

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A suffixReader reads a Builder's keys, without their prefix and only as far as the width.
type suffixReader struct {
	rest          []byte   // of the current part
	parts         [][]byte // the later ones
	prefix, width int
}

func (r *suffixReader) more() bool { return len(r.rest) > 0 || len(r.parts) > 0 }

// next returns the position from which the next key differs from the one before, and its bytes from there.
func (r *suffixReader) next() (position int, suffix []byte) {
	if len(r.rest) == 0 {
		r.rest, r.parts = r.parts[0], r.parts[1:]
	}
	shared, n := binary.Uvarint(r.rest)
	length, m := binary.Uvarint(r.rest[n:])
	position, suffix = int(shared)-r.prefix, r.rest[n+m:][:length]
	r.rest = r.rest[n+m+len(suffix):]
	if position < 0 { // the first key
		position, suffix = 0, suffix[-position:]
	}
	position = min(position, r.width)
	return position, suffix[:min(len(suffix), r.width-position)]
}

// A coder goes through a Builder's keys. Of each it codes only what is asked for, from where it differs from the key before.
type coder struct {
	suffixReader
	model model
	key   []byte
	coded int // how many bytes of the key
	// after[i] is the code of the key's first i bytes: its length, and its last 64 bits.
	after [maxWidth + 1]struct{ length, last uint64 }
}

// move makes the key that has suffix from position on the current one.
func (c *coder) move(position int, suffix []byte) {
	c.key = append(c.key[:position], suffix...)
	c.coded = min(c.coded, position)
}

// code goes on with the current key until that many bytes are coded, or else depth bits. It returns the length of the code.
func (c *coder) code(bytes int, depth uint64) uint64 {
	i := c.coded
	length, last := c.after[i].length, c.after[i].last
	for i < bytes && length < depth {
		s := c.model.symbol(i, c.key[i])
		length, last = length+s.length(), last<<s.length()|top(s.bits(), s.length())
		i++
		c.after[i].length, c.after[i].last = length, last
	}
	c.coded = i
	return length
}

// bits returns count bits of the current key's code, from position on. With the bits of one byte more they must fit in a word.
func (c *coder) bits(position, count uint64) uint64 {
	end := position + count
	for c.coded > 0 && c.after[c.coded-1].length >= end {
		c.coded--
	}
	length := c.code(len(c.key), end)
	last := c.after[c.coded].last
	if length < end {
		return last << (end - length) & (1<<count - 1)
	}
	return last >> (length - end) & (1<<count - 1)
}

// findBranches fills found with the first bit in which the codes of each two neighbours differ.
func (c *coder) findBranches(found []uint16) {
	c.move(c.next())
	for i := range found {
		position, suffix := c.next()
		c.code(position, math.MaxUint64)
		var before uint64 // it stays so if the key before ends here
		if position < len(c.key) {
			before = c.model.symbol(position, c.key[position]).bits()
		}
		found[i] = noBranch
		depth := c.after[position].length
		for j, b := range suffix {
			s := c.model.symbol(position+j, b)
			if s.bits() != before {
				found[i] = uint16(min(depth+uint64(bits.LeadingZeros64(s.bits()^before)), noBranch))
				break
			}
			depth += s.length()
		}
		c.move(position, suffix)
	}
}
