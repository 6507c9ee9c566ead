// Package diskbloom keeps scalable Bloom filters in a store. They behave like
// Valkey's.
//
// A filter is stored as a header and a sequence of small pages of bits. The
// header's key contains the filter's name. The pages' keys contain a random ID,
// which the header records. An add rewrites the header and the pages that it
// changes. A page that was never written reads as all zeros.
//
// Only the header has an expiry, so changing a filter's expiry takes one write.
// A [GarbageCollector] deletes the pages after the header has expired.
//
// # Format
//
// Numbers are big-endian. After the prefix [Reserved], a header's key is "h" and
// the filter's name. A page's key is "p", the filter's ID (8 bytes) and the page's
// number (4 bytes). A header holds these fields:
//
//	offset  bytes   field
//	0       4       "SBFH"
//	4       1       version: 1
//	5       8       the filter's ID
//	13      8       seed: random, or 0, or the xxHash64 of SEED
//	21      8       error rate, IEEE 754
//	29      8       tightening ratio, IEEE 754
//	37      8       capacity of the first layer
//	45      8       items added
//	53      4       expansion; 0 if the filter does not grow
//	57      6 each  for each layer: its lines (4), the lines that an item
//	                uses (1), and the probes in each of those (1)
//	last    4       CRC-32C of all preceding bytes
//
// Each layer is a blocked Bloom filter as in docs/filter-format.md, and uses the
// item's seeded xxHash64. Lines have 64 bytes, and are numbered consecutively
// across all layers. Line n is in page n/2, and comes first there if n is even.
// Pages have no checksum of their own, because the store's checksums cover them.
//
// An add writes one page at a false-positive rate of 0.01, and one more for each
// further 12 bits per item. Adds that share a commit write each page only once.
package diskbloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cpu/probe"
)

const (
	// Reserved is the prefix of every key that this package writes.
	Reserved = "\xff\xffbf:"
	// HeaderPrefix comes before a filter's name in the key of its header.
	HeaderPrefix = Reserved + "h"
	// PagePrefix starts the key of each page. A page must never be given an expiry.
	PagePrefix = Reserved + "p"
	// MaxNameSize is the maximum length of a filter's name, in bytes.
	MaxNameSize = siftdb.MaxKeySize - len(HeaderPrefix)

	pageLines = 2
	pageBytes = pageLines * probe.LineBytes

	magic         = "SBFH"
	version       = 1
	fixedBytes    = 57 // the part of a header that precedes its layers
	layerBytes    = 6
	checksumBytes = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	bigEndian  = binary.BigEndian

	// ErrDamaged means that the store holds, whole, a header or a page that makes no sense.
	ErrDamaged       = errors.New("damaged Bloom filter")
	errDamagedHeader = fmt.Errorf("%w header", ErrDamaged)
)

func appendHeaderKey(dst, name []byte) []byte {
	return append(append(dst, HeaderPrefix...), name...)
}

func appendPagePrefix(dst []byte, id uint64) []byte {
	return bigEndian.AppendUint64(append(dst, PagePrefix...), id)
}

func appendPageKey(dst []byte, id uint64, page uint32) []byte {
	return bigEndian.AppendUint32(appendPagePrefix(dst, id), page)
}

// cutPagePrefix returns the ID in the key of a page, and what follows it.
func cutPagePrefix(key []byte) (id uint64, rest []byte, ok bool) {
	if rest, ok = bytes.CutPrefix(key, []byte(PagePrefix)); !ok || len(rest) < 8 {
		return 0, nil, false
	}
	return bigEndian.Uint64(rest), rest[8:], true
}

// pagesOf returns the key range that contains all pages of a filter.
func pagesOf(id uint64) siftdb.Range {
	return siftdb.Prefix(appendPagePrefix(nil, id))
}

func (h *Header) encode(dst []byte) []byte {
	b := append(append(dst[:0], magic...), version)
	b = bigEndian.AppendUint64(b, h.id)
	b = bigEndian.AppendUint64(b, h.Seed)
	b = bigEndian.AppendUint64(b, math.Float64bits(h.Rate))
	b = bigEndian.AppendUint64(b, math.Float64bits(h.Tightening))
	b = bigEndian.AppendUint64(b, uint64(h.FirstCapacity))
	b = bigEndian.AppendUint64(b, uint64(h.items))
	b = bigEndian.AppendUint32(b, h.Expansion)
	for _, l := range h.layers {
		b = append(bigEndian.AppendUint32(b, l.lines), l.shape.Lines, l.shape.Probes)
	}
	return bigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (h *Header) decode(b []byte) error {
	if len(b) <= len(magic) || !bytes.HasPrefix(b, []byte(magic)) {
		return errDamagedHeader
	}
	if got := b[len(magic)]; got != version {
		return fmt.Errorf("Bloom filter of version %d: %w", got, siftdb.ErrVersion) //nolint:staticcheck // Bloom is a name
	}
	end := len(b) - checksumBytes
	if end <= fixedBytes || (end-fixedBytes)%layerBytes != 0 ||
		bigEndian.Uint32(b[end:]) != crc32.Checksum(b[:end], castagnoli) {
		return errDamagedHeader
	}
	*h = Header{
		id: bigEndian.Uint64(b[5:]),
		Params: Params{
			Seed:          bigEndian.Uint64(b[13:]),
			Rate:          math.Float64frombits(bigEndian.Uint64(b[21:])),
			Tightening:    math.Float64frombits(bigEndian.Uint64(b[29:])),
			FirstCapacity: int64(bigEndian.Uint64(b[37:])),
			Expansion:     bigEndian.Uint32(b[53:]),
		},
		items:  int64(bigEndian.Uint64(b[45:])),
		layers: h.layers[:0],
	}
	if !h.valid() {
		return errDamagedHeader
	}
	for b = b[fixedBytes:end]; len(b) > 0; b = b[layerBytes:] {
		capacity, err := h.nextCapacity()
		l := layer{capacity, bigEndian.Uint32(b), probe.Shape{Lines: b[4], Probes: b[5]}}
		if err != nil || l.lines == 0 || l.lines > maxLines-h.lines || !l.shape.Valid() {
			return errDamagedHeader
		}
		h.appendLayer(l)
	}
	if h.items < 0 || h.items > h.capacity {
		return errDamagedHeader
	}
	return nil
}
