package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/siftdb/siftdb/internal/cpu/probe"
)

// DefaultMaxBytes is the most memory that ReadFrom allocates for a filter. It
// is enough for 200 million keys at 1%. The limit of UnmarshalBinary and
// UnmarshalText is this or the length of their input, whichever is larger. Use
// [Decode] to set another limit.
const DefaultMaxBytes = 256 << 20

// Decode reads one filter of any kind, and nothing past its end. The result is
// a *Filter, *Scalable, *Counting, *Cuckoo or *Ribbon.
//
// A few bytes can describe a huge empty filter, so choose maxBytes with care
// for untrusted input. Decode allocates at most maxBytes and a small buffer,
// and returns [ErrTooLarge] for a filter that needs more. For invalid input it
// returns [ErrCorrupt]. If r was empty, that error also matches io.EOF.
func Decode(r io.Reader, maxBytes int64) (Set, error) {
	return newDecoder(r, maxBytes).filter()
}

// A decoder reads one filter. It keeps its first error, and from then on
// reads and allocates nothing.
type decoder struct {
	r               io.Reader
	read            int64
	crc             uint32 // of all bytes read so far, except the checksums
	reserved, limit uint64 // bytes of memory
	chunk           []byte
	err             error
}

func newDecoder(r io.Reader, maxBytes int64) *decoder {
	return &decoder{r: r, limit: uint64(max(maxBytes, 0))}
}

type decodable interface {
	Set
	decode(d *decoder, c base)
}

func (d *decoder) filter() (Set, error) {
	start := readFields[[len(magic)]byte](d)
	d.require(string(start[:]) == magic, "it does not start as one")
	if v := readFields[uint8](d); d.err == nil && v != version {
		return nil, fmt.Errorf("%w: version %d, where this program reads %d", ErrVersion, v, version)
	}
	p := readFields[preamble](d)
	d.checksum()
	if d.err != nil {
		return nil, d.err
	}
	var s decodable
	switch p.Kind {
	case kindFilter:
		s = new(Filter)
	case kindScalable:
		s = new(Scalable)
	case kindCounting:
		s = new(Counting)
	case kindCuckoo:
		s = new(Cuckoo)
	case kindRibbon:
		s = new(Ribbon)
	}
	if s == nil || p.Flags&^flagFixedEncoding != 0 {
		return nil, fmt.Errorf("%w: kind %d with flags %#x", ErrVersion, p.Kind, p.Flags)
	}
	s.decode(d, base{p.Seed, p.Flags != 0})
	if d.err != nil {
		return nil, d.err
	}
	return s, nil
}

// require records ErrCorrupt, with fault as its reason, if ok is false. It
// reports whether the decoder is still free of errors.
func (d *decoder) require(ok bool, fault string) bool {
	if d.err == nil && !ok {
		d.err = fmt.Errorf("%w: %s", ErrCorrupt, fault)
	}
	return d.err == nil
}

// reserve counts size against the memory limit, before that memory is
// allocated. It reports whether the decoder is still free of errors.
func (d *decoder) reserve(size uint64) bool {
	if d.err == nil {
		d.err = checkBytes(size)
	}
	d.reserved += size
	if d.err == nil && d.reserved > d.limit {
		d.err = fmt.Errorf("%w: it needs at least %d bytes and the limit is %d", ErrTooLarge, d.reserved, d.limit)
	}
	return d.err == nil
}

func (d *decoder) fill(data []byte) {
	if d.err != nil {
		return
	}
	n, err := io.ReadFull(d.r, data)
	d.read += int64(n)
	d.crc = crc32.Update(d.crc, castagnoli, data[:n])
	switch {
	case errors.Is(err, io.EOF) && d.read == 0:
		d.err = fmt.Errorf("%w: it is empty (%w)", ErrCorrupt, io.EOF)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		d.err = fmt.Errorf("%w: it is cut short (%w)", ErrCorrupt, io.ErrUnexpectedEOF)
	default:
		d.err = err
	}
}

// readFields reads what writeFields wrote, or after an error returns zeros.
func readFields[T any](d *decoder) T {
	var fields T
	if d.err == nil {
		data := make([]byte, binary.Size(fields))
		d.fill(data)
		_, _ = binary.Decode(data, binary.LittleEndian, &fields) // data has the right length
	}
	return fields
}

func (d *decoder) checksum() {
	want := d.crc
	d.require(readFields[uint32](d) == want, "a checksum does not match")
	d.crc = want
}

func (d *decoder) lines(lineBytes int) (probe.Shape, []byte) {
	shape, data := readFields[probe.Shape](d), d.array()
	d.require(shape.Valid() && len(data)%lineBytes == 0, "impossible lines")
	return shape, data
}

func (d *decoder) array() []byte {
	h := readFields[arrayHeader](d)
	d.checksum()
	if !d.require(h.Size > 0 && h.Size%probe.LineBytes == 0 && h.Stored <= h.Size, "impossible sizes") || !d.reserve(h.Size) {
		return nil
	}
	data := allocBytes(h.Size)
	if h.Stored == h.Size {
		d.fill(data)
	} else {
		d.gaps(data, h.Stored)
	}
	d.checksum()
	return data
}

// gaps decodes the compact encoding into data. The input is stored bytes long,
// and each varint in it is the number of clear bits before the next set bit.
func (d *decoder) gaps(data []byte, stored uint64) {
	if d.chunk == nil {
		d.chunk = make([]byte, chunkBytes)
	}
	var bit, shift uint64
	for stored > 0 && d.err == nil {
		chunk := d.chunk[:min(stored, chunkBytes)]
		stored -= uint64(len(chunk))
		d.fill(chunk)
		for _, b := range chunk {
			bit += uint64(b&0x7f) << shift
			if !d.require(shift < 56 && bit/8 < uint64(len(data)), "a bit past the end") {
				return
			}
			shift += 7
			if b < 0x80 {
				data[bit/8] |= 1 << (bit % 8)
				bit, shift = bit+1, 0
			}
		}
	}
	d.require(shift == 0, "an unfinished gap")
}
