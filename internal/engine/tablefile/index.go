package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu"
)

// An Index finds a key's block. Its stored form is each block's length, followed
// by a separator: the least key that belongs in the next block.
type Index struct {
	separators keys.Index
	blocks     []blockLocation // has one extra element, which marks where the last block ends
	longest    uint64          // the length of the longest block
}

type blockLocation struct {
	offset uint64
	slot   cache.Slot
}

// Len returns the number of blocks.
func (x *Index) Len() int { return len(x.blocks) - 1 }

// Extent returns where the blocks numbered [from, to) lie in the file.
func (x *Index) Extent(from, to int) page.Extent {
	return page.Extent{Offset: x.blocks[from].offset, Length: x.blocks[to].offset - x.blocks[from].offset}
}

// Slot returns the cache's slot for block number.
func (x *Index) Slot(number int) *cache.Slot { return &x.blocks[number].slot }

// Locate returns the number of the block where key belongs.
func (x *Index) Locate(key []byte) int {
	return x.separators.RankWithPrefetch(key, func(first int) {
		cpu.Prefetch(x.blocks[first:min(first+keys.Group+2, len(x.blocks))])
	})
}

func (x *Index) bytes() uint64 { return uint64(x.separators.Bytes() + 16*len(x.blocks)) }

// Index returns the index of a table that has keys.
func (r *Sections) Index() (*Index, error) {
	if x := r.index.Load(); x != nil {
		return x, nil
	}
	return load(r, &r.index, func() (*Index, error) {
		x, err := decodeSection(r, indexSection, func(data []byte) *Index { return decodeIndex(data, r.extentOf(indexSection).Offset) })
		if r.canDoWithout(err) {
			return r.rebuildIndex()
		}
		return x, err
	})
}

// LoadedIndex is Index for a caller that has had a block's number from it.
func (r *Sections) LoadedIndex() *Index { return r.index.Load() }

// Locate returns the number of the only block that may hold key. The table must have keys.
func (r *Sections) Locate(key []byte) (int, error) {
	x, err := r.Index()
	if err != nil {
		return 0, err
	}
	return x.Locate(key), nil
}

// PrefetchBlock starts to load the memory that a lookup in block number will need.
func (r *Sections) PrefetchBlock(number int) {
	r.Cache.Prefetch(&r.index.Load().blocks[number].slot)
}

// ReadaheadBlock starts to read block number from the disk, unless the cache has it.
func (r *Sections) ReadaheadBlock(number int) {
	if x := r.index.Load(); !r.Cache.Has(&x.blocks[number].slot) {
		r.Readahead(x.Extent(number, number+1))
	}
}

// separators holds those of the index whole. An Index keeps only as much of each as a search needs.
type separators [][]byte

// span returns the range of the keys that belong in block number, in a table with these bounds.
func (s separators) span(bounds keys.Range, number int) keys.Range {
	if number > 0 {
		bounds.Start = s[number-1]
	}
	if number < len(s) {
		bounds.End = s[number]
	}
	return bounds
}

func (s separators) bytes() (total uint64) {
	const sliceBytes = 24
	for _, separator := range s {
		total += uint64(sliceBytes + len(separator))
	}
	return total
}

// loadSeparators reads the index again. The Index must be loaded.
func (r *Sections) loadSeparators() (*separators, error) {
	return load(r, &r.separators, func() (*separators, error) {
		return decodeSection(r, indexSection, func(data []byte) *separators {
			if blocks, s := parseIndex(data, r.extentOf(indexSection).Offset); blocks != nil {
				return &s
			}
			return nil
		})
	})
}

// decodeIndex returns nil unless data is a well-formed index of blocks that take exactly dataBytes.
func decodeIndex(data []byte, dataBytes uint64) *Index {
	if blocks, separators := parseIndex(data, dataBytes); blocks != nil {
		return newIndex(blocks, separators)
	}
	return nil
}

func parseIndex(data []byte, dataBytes uint64) ([]blockLocation, separators) {
	count, end := 0, uint64(0)
	d := base.NewDecoder(data)
	for last := []byte(nil); d.More(); count++ {
		e, separator := page.Extent{Offset: end, Length: d.Uint()}, d.Bytes()
		d.Require(e.Length > page.TrailerBytes && e.Within(dataBytes) && (!d.More() || bytes.Compare(last, separator) < 0))
		end, last = end+e.Length, separator
	}
	if !d.Done() || count == 0 || end != dataBytes {
		return nil, nil
	}
	blocks, separators := make([]blockLocation, count+1), make([][]byte, count)
	d = base.NewDecoder(data)
	for i := range count {
		blocks[i+1].offset, separators[i] = blocks[i].offset+d.Uint(), d.Bytes()
	}
	return blocks, separators[:count-1]
}

func newIndex(blocks []blockLocation, separators [][]byte) *Index {
	x := &Index{separators: keys.NewIndex(separators), blocks: blocks}
	for i := range x.Len() {
		x.longest = max(x.longest, x.Extent(i, i+1).Length)
	}
	return x
}

// BytesIn returns about how many of the table's bytes on disk lie in span, with those that it refers to.
func (r *Sections) BytesIn(span keys.Range) (uint64, error) {
	if span.Covers(r.Properties.Bounds) {
		return r.Size + r.Properties.ValueBytes, nil
	}
	if r.Properties.Keys == 0 {
		return 0, nil
	}
	x, err := r.Index()
	if err != nil {
		return 0, err
	}
	from, to := x.separators.Rank(span.Start), x.Len()
	if len(span.End) > 0 {
		to = max(x.separators.Rank(span.End), from)
	}
	s, err := r.loadReferences()
	return x.Extent(from, to).Length + s.bytes(from, to), err
}

// EntryBytes returns about how many bytes on disk the entry of key takes, if the
// table has it, and whether it is large: separated, or too long to share a block. It reads no data block.
func (r *Sections) EntryBytes(key []byte) (size uint64, large bool, err error) {
	if r.Properties.Keys == 0 {
		return 0, false, nil
	}
	x, err := r.Index()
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
// It reads nothing, so while the index is not loaded, it reports that the answer is not known.
func (r *Sections) MayHaveLargeEntries() (may, known bool) {
	if r.Properties.ValueBytes > 0 {
		return true, true
	}
	if x := r.index.Load(); x != nil {
		return x.longest > uint64(block.MaxSharedBytes(0)), true
	}
	return r.Properties.Keys > 0, r.Properties.Keys == 0
}
