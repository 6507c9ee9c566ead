// Package page writes and reads pages: the compressed and checksummed pieces of tables and value files.
package page

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/siftdb/siftdb/internal/base"
)

// Compression is a way to compress a page.
type Compression int

// The kinds of compression. Their numbers are stored in files.
const (
	Snappy Compression = iota + 1
	Zstd
	NoCompression
)

const (
	// TrailerBytes follow each page: its Compression in one byte, and a checksum of both.
	TrailerBytes = 1 + base.ChecksumBytes

	// MaxBytes bounds a page, stored or decoded. The largest page is the block
	// of a single key with all the versions that open snapshots keep.
	MaxBytes = 1<<30 + 1<<28

	// ZstdExpansion and snappyExpansion are the most that one stored byte can decode to, by each format's rules.
	ZstdExpansion, snappyExpansion = 1 << 15, 22
)

// zstdDecoder is made at start-up, not on first use, because it holds a channel.
// If the first use were inside a user's synctest bubble, a later use outside the
// bubble would be a fatal error. The options are constant and valid, so NewReader
// cannot fail.
var zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))

// A compressor encodes the pages of one table.
type compressor struct{ zstd *zstd.Encoder }

func (c *compressor) zstdEncoder() *zstd.Encoder {
	if c.zstd == nil {
		c.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true))
	}
	return c.zstd
}

// appendPayload appends data compressed, unless that saves less than an eighth. It returns which it did.
func (c *compressor) appendPayload(dst, data []byte, compression Compression) ([]byte, Compression) {
	start := len(dst)
	switch compression {
	case Snappy:
		dst = slices.Grow(dst, snappy.MaxEncodedLen(len(data)))
		dst = dst[:start+len(snappy.Encode(dst[start:cap(dst)], data))]
	case Zstd:
		dst = c.zstdEncoder().EncodeAll(data, binary.AppendUvarint(dst, uint64(len(data))))
	}
	if compression == NoCompression || len(dst)-start >= len(data)-len(data)/8 {
		return append(dst[:start], data...), NoCompression
	}
	return dst, compression
}

// Decode checks and decodes a stored page. The result lies in stored or
// in *buffer, which grows as needed. It is nil if the page is damaged.
func Decode(stored []byte, buffer *[]byte) []byte {
	payload, ok := base.CutChecksum(stored)
	if !ok || len(payload) < 2 {
		return nil
	}
	return Decompress(payload[:len(payload)-1], Compression(payload[len(payload)-1]), buffer)
}

// Decompress is Decode for a payload whose checksum has been verified.
func Decompress(payload []byte, compression Compression, buffer *[]byte) []byte {
	if compression == NoCompression {
		return payload
	}
	// Both compressed forms start with the decoded length.
	size, n := binary.Uvarint(payload)
	if n <= 0 || size == 0 || size > MaxBytes {
		return nil
	}
	var data []byte
	var err error
	switch {
	case compression == Snappy && size <= snappyExpansion*uint64(len(payload)):
		data, err = snappy.Decode(Sized(buffer, int(size)), payload)
	case compression == Zstd && size <= ZstdExpansion*uint64(len(payload)):
		data, err = zstdDecoder.DecodeAll(payload[n:], Sized(buffer, int(size))[:0])
	}
	if err != nil || uint64(len(data)) != size {
		return nil
	}
	return data
}

// Sized returns the first size bytes of *buffer, which it replaces if it is too small.
func Sized(buffer *[]byte, size int) []byte {
	if cap(*buffer) < size {
		const step = 8 << 10 // so that a slightly larger block fits too
		*buffer = make([]byte, (size+step-1)/step*step)
	}
	return (*buffer)[:size]
}

// Length returns the length of the page that data starts with, or 0. A page
// ends where a valid compression byte is followed by the checksum of all bytes so far.
func Length(data []byte) int {
	sum, summed := uint32(0), 0
	for end := 2; end+base.ChecksumBytes <= len(data); end++ {
		if compression := Compression(data[end-1]); compression < Snappy || compression > NoCompression {
			continue
		}
		sum, summed = base.ExtendChecksum(sum, data[summed:end]), end
		if sum == binary.LittleEndian.Uint32(data[end:]) {
			return end + base.ChecksumBytes
		}
	}
	return 0
}
