package bloom

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"

	"github.com/siftdb/siftdb/internal/cpu/probe"
)

// The encoding is laid out in docs/filter-format.md.
const (
	magic             = "SBLM"
	version           = 1
	flagFixedEncoding = 1
	chunkBytes        = 4096 // the buffer size for writing or reading the compact encoding
)

type kind uint8

const (
	kindFilter kind = 1 + iota
	kindScalable
	kindCounting
	kindCuckoo
	kindRibbon
)

// preamble follows the magic number and the version.
type preamble struct {
	Kind  kind
	Flags uint8
	Seed  uint64
}

// arrayHeader precedes an array. The array is in the compact encoding if Stored
// is less than Size.
type arrayHeader struct {
	Size, Stored uint64
}

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errZeroValue = errors.New("bloom: a zero filter cannot be encoded")
)

// An encoder writes one filter. After an error it does nothing.
type encoder struct {
	w       io.Writer
	written int64
	crc     uint32 // of all bytes written so far, except the checksums
	fixed   bool
	err     error
}

func writeTo(s Set, w io.Writer) (int64, error) {
	if s.Bits() == 0 {
		return 0, errZeroValue
	}
	e := encoder{w: w}
	s.encode(&e)
	return e.written, e.err
}

func (e *encoder) write(data []byte) {
	if e.err == nil {
		var n int
		n, e.err = e.w.Write(data)
		e.written += int64(n)
		e.crc = crc32.Update(e.crc, castagnoli, data)
	}
}

// writeFields writes a struct of fixed-size fields, in order and unpadded.
func writeFields[T any](e *encoder, fields T) {
	data, _ := binary.Append(nil, binary.LittleEndian, fields) // fails only if a field has no fixed size
	e.write(data)
}

func (e *encoder) checksum() {
	crc := e.crc
	writeFields(e, crc)
	e.crc = crc
}

func (e *encoder) preamble(k kind, c base) {
	p := preamble{Kind: k, Seed: c.seed}
	e.fixed = c.fixedEncoding
	if e.fixed {
		p.Flags = flagFixedEncoding
	}
	e.write(append([]byte(magic), version))
	writeFields(e, p)
	e.checksum()
}

func (e *encoder) lines(shape probe.Shape, data []byte) {
	writeFields(e, shape)
	e.array(data)
}

// array writes data as it is, or as the gaps between its set bits if that is
// shorter. The header has a checksum of its own, so that a reader never
// allocates for a damaged size.
func (e *encoder) array(data []byte) {
	size := uint64(len(data))
	h := arrayHeader{Size: size, Stored: size}
	if !e.fixed && popCount(data) < size { // each set bit costs at least one byte
		compact := uint64(0)
		for gap := range gapsIn(data) {
			compact += uint64(bits.Len64(gap|1)+6) / 7
		}
		h.Stored = min(compact, size)
	}
	writeFields(e, h)
	e.checksum()
	if h.Stored == size {
		e.write(data)
	} else if h.Stored > 0 {
		e.gaps(data)
	}
	e.checksum()
}

func (e *encoder) gaps(data []byte) {
	chunk := make([]byte, 0, chunkBytes)
	for gap := range gapsIn(data) {
		if len(chunk) > chunkBytes-binary.MaxVarintLen64 {
			e.write(chunk)
			chunk = chunk[:0]
		}
		chunk = binary.AppendUvarint(chunk, gap)
	}
	e.write(chunk)
}

// gapsIn yields, for each set bit, the number of clear bits just before it.
func gapsIn(data []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		next := uint64(0)
		for i := 0; i < len(data); i += 8 {
			for word := binary.LittleEndian.Uint64(data[i:]); word != 0; word &= word - 1 {
				bit := 8*uint64(i) + uint64(bits.TrailingZeros64(word))
				if !yield(bit - next) {
					return
				}
				next = bit + 1
			}
		}
	}
}
