package rangefilter

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A code goes on without end, with one of these.
const zeros, ones uint64 = 0, math.MaxUint64

// A code is a key as a string of bits. A greater key never has a lesser code.
type code struct {
	length uint64 // in bits, without the fill
	bytes  [256 + 8]byte
}

// windowBits is how many bits one load is sure to give, from any position.
const windowBits = 57

// The bounds of a range that is open on that side.
var (
	lowest  = &code{}
	highest = &code{bytes: [len(code{}.bytes)]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}
)

// window returns the bits from position on, the first of them highest.
func (c *code) window(position uint64) uint64 {
	position = min(position, c.length)
	return binary.BigEndian.Uint64(c.bytes[uint8(position/8):]) << (position % 8)
}

// top returns the first count bits of a window.
func top(window, count uint64) uint64 { return window >> 1 >> (^count % 64) }

// same is the firstDifference of equal codes.
const same = math.MaxUint32

// firstDifference returns the position of the first bit in which a and b differ. They must agree before from.
func firstDifference(a, b *code, from uint64) uint64 {
	for ; ; from += windowBits {
		if equal := uint64(bits.LeadingZeros64(a.window(from) ^ b.window(from))); equal < windowBits {
			return from + equal
		}
		if from >= max(a.length, b.length) {
			return same
		}
	}
}

// An encoder turns keys into codes.
type encoder struct {
	model
	starts [maxWidth + 1]uint16 // where the bits of each byte of the last key begin
}

// encode makes c the code of a key that has suffix from position on. Its bytes before that are those of the last key,
// and c must have their bits. It returns the position of the first byte that no key has there, or else the key's length.
func (e *encoder) encode(c *code, position int, suffix []byte, fill uint64) (known int) {
	length := uint64(e.starts[position])
	pending := uint64(c.bytes[uint8(length/8)]) >> (8 - length%8)
	for _, b := range suffix {
		s := e.symbol(position, b)
		pending = pending<<s.length() | s.bits()
		binary.BigEndian.PutUint64(c.bytes[uint8(length/8):], pending<<(-(length%8+s.length())%64))
		length += s.length()
		if s >= beforeAll {
			fill = s.fill()
			break
		}
		position++
		e.starts[position] = uint16(length)
	}
	c.length = length
	binary.BigEndian.PutUint64(c.bytes[uint8(length/8):], pending<<1<<(63-length%8)|fill>>(length%8))
	binary.BigEndian.PutUint64(c.bytes[uint8(length/8+8):], fill)
	return position
}
