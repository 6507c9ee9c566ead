package valuefile

import (
	"math"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
)

// A Handle stands in a table for a separated value.
type Handle struct {
	File, Offset uint64
	Size         uint32 // of the value
	Length       uint32 // of the value as stored
	Checksum     uint32 // of the key and then the stored bytes
	Codec        page.Compression
}

// Append appends the stored form of h, which starts with Size, as entry.Version.Len expects.
func (h *Handle) Append(dst []byte) []byte {
	dst = base.AppendUints(dst, uint64(h.Size), h.File, h.Offset, uint64(h.Length), uint64(h.Codec))
	return base.AppendUints(dst, uint64(h.Checksum))
}

// Decode undoes Append, and reports whether data is well formed.
func (h *Handle) Decode(data []byte) bool {
	d := base.NewDecoder(data)
	*h = Handle{Size: uint32(d.UpTo(entry.MaxValueSize)), File: d.Uint(), Offset: d.UpTo(math.MaxInt64 - page.MaxBytes), Length: uint32(d.UpTo(page.MaxBytes))}
	h.Codec, h.Checksum = page.Compression(d.UpTo(uint64(page.NoCompression))), uint32(d.UpTo(math.MaxUint32))
	d.Require(h.Codec > 0 && h.Size > 0 && uint64(h.Size) <= page.ZstdExpansion*uint64(h.Length))
	d.Require(h.Codec != page.NoCompression || h.Size == h.Length)
	return d.Done()
}

// Extent returns where the value lies in its file.
func (h *Handle) Extent() page.Extent {
	return page.Extent{Offset: h.Offset, Length: uint64(h.Length)}
}
