package base

import (
	"encoding/binary"
	"hash/crc32"
)

// ChecksumBytes is the length of a stored checksum.
const ChecksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// ExtendChecksum returns the Checksum of the bytes that gave checksum, followed by data.
func ExtendChecksum(checksum uint32, data []byte) uint32 {
	return crc32.Update(checksum, castagnoli, data)
}

// AppendChecksum appends the checksum of data to it.
func AppendChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, Checksum(data))
}

// CutChecksum undoes AppendChecksum, and reports whether the checksum matched.
func CutChecksum(sealed []byte) (data []byte, ok bool) {
	n := len(sealed) - ChecksumBytes
	if n < 0 {
		return nil, false
	}
	return sealed[:n], Checksum(sealed[:n]) == binary.LittleEndian.Uint32(sealed[n:])
}

// AppendUints appends each number as a varint.
func AppendUints(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// AppendBytes appends the length of data as a varint, and then data.
func AppendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// A Decoder reads what the Append functions wrote. After a malformed field it
// returns zeros, so a caller checks once, at the end.
type Decoder struct {
	data   []byte
	at     int // an index, since the garbage collector would have to look at each change of a slice
	failed bool
}

// NewDecoder returns a decoder of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{data: data} }

// Len returns how many bytes are left.
func (d *Decoder) Len() int { return len(d.data) - d.at }

// Uint reads a varint.
func (d *Decoder) Uint() uint64 {
	v, n := binary.Uvarint(d.data[d.at:])
	if !d.Require(n > 0) {
		return 0
	}
	d.at += n
	return v
}

// UpTo reads a varint that may not exceed limit.
func (d *Decoder) UpTo(limit uint64) uint64 {
	if v := d.Uint(); d.Require(v <= limit) {
		return v
	}
	return 0
}

// Bytes reads length-prefixed bytes, without copying them.
func (d *Decoder) Bytes() []byte {
	n := d.Uint()
	if !d.Require(n <= uint64(d.Len())) || n == 0 {
		return nil
	}
	data := d.data[d.at:][:n:n]
	d.at += int(n)
	return data
}

// Require fails the decoder unless ok holds, and returns ok.
func (d *Decoder) Require(ok bool) bool {
	if !ok {
		d.at, d.failed = len(d.data), true
	}
	return ok
}

// More reports whether input remains.
func (d *Decoder) More() bool { return d.Len() > 0 }

// Done reports whether the input was well formed and is used up.
func (d *Decoder) Done() bool { return !d.failed && !d.More() }
