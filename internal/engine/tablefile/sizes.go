package tablefile

import (
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/keys"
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

// EntryBytes returns about how many bytes on disk the entry of key takes, if the
// table has it, and whether it is large: separated, or too long to share a block. It reads no data block.
func (r *Sections) EntryBytes(key []byte) (size uint64, large bool, err error) {
	if r.Properties.Keys == 0 {
		return 0, false, nil
	}
	x, err := r.IndexOfKey(key)
	if err != nil {
		return 0, false, err
	}
	number := x.Locate(key)
	s, err := r.loadReferences()
	length, referred := x.Extent(number, number+1).Length, s.bytes(number, number+1)
	if err != nil || referred > 0 || length > uint64(block.MaxSharedBytes(len(key))) {
		return length + referred, true, err
	}
	return max(length*uint64(x.Len())/r.Properties.Keys, 1), false, nil
}

// MayHaveLargeEntries reports whether the table has an entry that EntryBytes may call large.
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
