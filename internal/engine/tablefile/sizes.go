package tablefile

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
)

// BytesIn returns about how many of the table's bytes on disk lie in span, with those that it refers to.
func (r *Sections) BytesIn(span keys.Range) (uint64, error) {
	if span.Covers(r.Properties.Bounds) {
		return r.Size + r.Properties.ValueBytes, nil
	}
	if r.Properties.Keys == 0 {
		return 0, nil
	}
	from, err := r.bytesBefore(span.Start)
	if err != nil {
		return 0, err
	}
	to := r.blockBytes.Load() + r.Properties.ValueBytes
	if len(span.End) > 0 {
		to, err = r.bytesBefore(span.End)
	}
	return max(to, from) - from, err
}

// bytesBefore returns the bytes of the blocks before that of key, with those that they refer to.
func (r *Sections) bytesBefore(key []byte) (uint64, error) {
	x, err := r.IndexOfKey(key)
	if err != nil {
		return 0, err
	}
	number := x.Locate(key)
	s, err := r.loadReferences()
	return x.offset(number) + s.bytes(0, number), err
}

// LargeEntryBytes returns about how many bytes on disk the entry of key takes, if the table has it and it
// is large: separated, or too long to share a block. It returns 0 for a small one. It reads no data block.
func (r *Sections) LargeEntryBytes(key []byte) (uint64, error) {
	if r.Properties.Keys == 0 {
		return 0, nil
	}
	x, err := r.IndexOfKey(key)
	if err != nil {
		return 0, err
	}
	number := x.Locate(key)
	s, err := r.loadReferences()
	length, referred := x.Extent(number, number+1).Length, s.bytes(number, number+1)
	if err != nil || referred > 0 || length > uint64(block.MaxSharedBytes(len(key))) {
		return length + referred, err
	}
	return 0, nil
}

// ReadSmallEntryBytes returns about how many bytes on disk the entries in span take, of the block in which span starts.
// It reads that block, but returns 0 instead if it holds a large entry.
func (r *Sections) ReadSmallEntryBytes(span keys.Range) (uint64, error) {
	if large, err := r.LargeEntryBytes(span.Start); large > 0 || err != nil || r.Properties.Keys == 0 {
		return 0, err
	}
	x, err := r.IndexOfKey(span.Start)
	if err != nil {
		return 0, err
	}
	number, buffers := x.Locate(span.Start), page.NewBuffers()
	defer buffers.Recycle()
	data, stored, err := block.Read(&r.Reader, x.Extent(number, number+1), buffers)
	if err != nil {
		return 0, err
	}
	var b block.Block
	b.Open(data)
	from, _ := b.Search(span.Start)
	to := b.Len()
	if len(span.End) > 0 {
		to, _ = b.Search(span.End)
	}
	return uint64(math.Ceil(float64(b.Bytes(from, to)) / float64(len(data)) * float64(len(stored)))), nil
}

// MayHaveLargeEntries reports whether the table has an entry that LargeEntryBytes may call large.
// It reads nothing, so until the index has been loaded, it reports that the answer is not known.
func (r *Sections) MayHaveLargeEntries() (may, known bool) {
	if r.Properties.ValueBytes > 0 {
		return true, true
	}
	if longest := r.longestBlock.Load(); longest > 0 {
		return longest > uint64(block.MaxSharedBytes(0)), true
	}
	return r.Properties.Keys > 0, r.Properties.Keys == 0
}
