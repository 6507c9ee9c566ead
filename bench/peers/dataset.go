package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	tailSize  = 16 // the part of a key that is derived from its index
	stampSize = 8  // the part of a value that no other value has
	// A long key is longPrefix followed by the tail. The byte at groupOffset is a copy of the tail's
	// first byte. Keys therefore fall into 256 groups, and the prefix that a whole table shares is
	// short.
	longPrefix  = "organisations/00000042/g?/collections/documents/"
	groupOffset = 24
	sharedText  = `","status":"active","region":"north","kind":"user"`
)

const (
	shapeShort    = "short"
	shapePrefixed = "prefixed"
	orderRandom   = "random"
	orderSorted   = "sorted"
)

type dataSpec struct {
	Keys         uint64
	ValueSize    int
	Shape, Order string
}

// A dataset derives keys and values from an index, so that the harness stores none of them.
// Indexes run in key order. Key i sits in slot 2i of the key space, and the absent key after it in
// slot 2i+1.
type dataset struct {
	dataSpec
	slotWidth uint64
	bodies    []byte // the values, before their stamps are written
	bodyMask  uint64
}

func newDataset(w dataSpec) *dataset {
	// Adjacent keys use consecutive bodies. Together the bodies are larger than Snappy's 64 KiB
	// window, so a repeated body never improves a block's compression.
	count := 1 << bits.Len(uint(max(64<<10/w.ValueSize, 4)))
	d := &dataset{
		dataSpec:  w,
		slotWidth: math.MaxUint64 / (2 * w.Keys),
		bodies:    make([]byte, count*w.ValueSize),
		bodyMask:  uint64(count - 1),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range uint64(count) {
		fillHalfCompressible(d.body(i), random)
	}
	return d
}

// fillHalfCompressible fills each 100 bytes with 50 random bytes and 50 bytes of a text that all
// values share. Repeating each value's own first half would be unfair to an engine that stores keys
// apart from values: after a column of random keys, Snappy skips ahead too fast to find so short a
// repeat.
func fillHalfCompressible(body []byte, random *rand.Rand) {
	period := min(len(body), 2*len(sharedText))
	for i := range body {
		if at := i%period - period/2; at < 0 {
			body[i] = byte(random.Uint32())
		} else {
			body[i] = sharedText[at]
		}
	}
}

func (d *dataset) newKey() []byte {
	var prefix []byte
	if d.Shape == shapePrefixed {
		prefix = []byte(longPrefix)
	}
	return append(prefix, make([]byte, tailSize)...)
}

func (d *dataset) newValue() []byte { return make([]byte, d.ValueSize) }

func (d *dataset) setKey(key []byte, i uint64) { d.setSlot(key, 2*i) }

func (d *dataset) setAbsentKey(key []byte, i uint64) { d.setSlot(key, 2*i+1) }

func (d *dataset) setSlot(key []byte, slot uint64) {
	position, noise := d.tail(slot)
	setTail(key, position, noise)
}

// setEmptyRange sets the bounds of the keys that differ from the absent key after key i only in their
// last 8 bytes.
func (d *dataset) setEmptyRange(start, end []byte, i uint64) {
	position, _ := d.tail(2*i + 1)
	setTail(start, position, 0)
	setTail(end, position+1, 0)
}

func setTail(key []byte, position, noise uint64) {
	tail := key[len(key)-tailSize:]
	binary.BigEndian.PutUint64(tail, position)
	binary.BigEndian.PutUint64(tail[8:], noise)
	if len(key) > tailSize {
		key[groupOffset] = tail[0]
	}
}

func (d *dataset) tail(slot uint64) (position, noise uint64) {
	noise = mix(slot)
	return slot*d.slotWidth + scale(noise*0xd6e8feb86659fd93, d.slotWidth), noise
}

// isKey reports whether got is key i. It compares in registers, because writing the expected key to
// memory and reading it back would slow a scan. scratch must come from newKey.
func (d *dataset) isKey(got, scratch []byte, i uint64) bool {
	if len(got) != len(scratch) {
		return false
	}
	position, noise := d.tail(2 * i)
	prefix := len(got) - tailSize
	if prefix > 0 {
		scratch[groupOffset] = byte(position >> 56)
		if !bytes.Equal(got[:prefix], scratch[:prefix]) {
			return false
		}
	}
	return binary.BigEndian.Uint64(got[prefix:]) == position && binary.BigEndian.Uint64(got[prefix+8:]) == noise
}

func (d *dataset) body(i uint64) []byte {
	return d.bodies[int(i&d.bodyMask)*d.ValueSize:][:d.ValueSize]
}

func (d *dataset) setValue(value []byte, i uint64, version uint8) {
	copy(value, d.body(i))
	binary.LittleEndian.PutUint64(value, stamp(i, version))
}

func (d *dataset) isValue(got []byte, i uint64, version uint8) bool {
	return len(got) == d.ValueSize &&
		binary.LittleEndian.Uint64(got) == stamp(i, version) &&
		bytes.Equal(got[stampSize:], d.body(i)[stampSize:])
}

// stamp returns the first 8 bytes of a value. It sets the top bit before mixing, so that a stamp
// never equals the noise in a key.
func stamp(i uint64, version uint8) uint64 { return mix(1<<63 | i<<8 | uint64(version)) }

// loaded returns the index of the nth key of the load. Over 0 to Keys-1 it is a permutation.
func (d *dataset) loaded(n uint64) uint64 {
	if d.Order == orderSorted {
		return n
	}
	// This is cycle walking: each step permutes the numbers below the next power of two, and
	// repeating it until the result is in range permutes the range.
	width := bits.Len64(d.Keys - 1)
	mask, half := uint64(1)<<width-1, width/2+1
	for {
		for range 3 {
			n = (n*0x9e3779b97f4a7c15 + 0x632be59bd9b4e019) & mask
			n ^= n >> half
		}
		if n < d.Keys {
			return n
		}
	}
}

// scattered maps successive numbers to indexes that are uniform over all keys.
func (d *dataset) scattered(n uint64) uint64 { return scale(mix(n), d.Keys) }

func (d *dataset) entryBytes() int64 { return int64(len(d.newKey()) + d.ValueSize) }

// rawBytes is the size of all keys and values before compression.
func (d *dataset) rawBytes() int64 { return int64(d.Keys) * d.entryBytes() }

// metadataBytes estimates the filters and indexes. An index takes about 32 bytes for each 4 KiB block.
func (d *dataset) metadataBytes() int64 {
	return int64(d.Keys)*bitsPerKey/8 + min(d.rawBytes()/128, 32*int64(d.Keys))
}

// zipfRank turns a uniform draw below 1<<53 into a rank from 1 to n, given the logarithm of n+1. If
// the logarithm of a rank is uniform, the chance of rank r is proportional to 1/r (Zipf's law).
func zipfRank(draw uint64, logRanks float64) uint64 {
	return uint64(math.Exp(float64(draw) / (1 << 53) * logRanks))
}

// mix is the output function of SplitMix64, a bijection.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// scale maps a uniform x into [0, n) without a division.
func scale(x, n uint64) uint64 {
	high, _ := bits.Mul64(x, n)
	return high
}
