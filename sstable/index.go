package sstable

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
)

// An index finds a key's block. Its stored form is each block's length, followed
// by a separator: the least key that belongs in the next block.
type index struct {
	separators keys.Index
	blocks     []blockLocation // has one extra element, which marks where the last block ends
	longest    uint64          // the length of the longest block
}

type blockLocation struct {
	offset uint64
	slot   cache.Slot
}

func (x *index) len() int { return len(x.blocks) - 1 }

// extent returns where the blocks numbered [from, to) lie in the file.
func (x *index) extent(from, to int) extent {
	return extent{x.blocks[from].offset, x.blocks[to].offset - x.blocks[from].offset}
}

// locate returns the number of the block where key belongs.
func (x *index) locate(key []byte) int {
	return x.separators.RankWithPrefetch(key, func(first int) {
		cpu.Prefetch(x.blocks[first:min(first+keys.Group+2, len(x.blocks))])
	})
}

func (x *index) bytes() uint64 { return uint64(x.separators.Bytes() + 16*len(x.blocks)) }

// blockIndex returns the index of a table that has keys.
func (r *Reader) blockIndex() (*index, error) {
	if x := r.index.Load(); x != nil {
		return x, nil
	}
	x, err := load(r, &r.index, indexSection, func(e extent) (*index, error) {
		buffers := blockBufferPool.Get().(*blockBuffers)
		defer buffers.recycle()
		stored := sized(&buffers.stored, int(e.length))
		if err := r.readAt(stored, e.offset); err != nil {
			return nil, err
		}
		data := decodePage(stored, &buffers.decoded)
		if data == nil {
			return nil, r.corrupt(e.offset, "the index fails its checksum")
		}
		if x := decodeIndex(data, e.offset); x != nil {
			return x, nil
		}
		return nil, r.corrupt(e.offset, "malformed index")
	})
	if r.canDoWithout(err) {
		return r.rebuildIndex()
	}
	return x, err
}

// decodeIndex returns nil unless data is a well-formed index of blocks that take exactly dataBytes.
func decodeIndex(data []byte, dataBytes uint64) *index {
	count, end := 0, uint64(0)
	d := base.NewDecoder(data)
	for last := []byte(nil); d.More(); count++ {
		page, separator := extent{end, d.Uint()}, d.Bytes()
		d.Require(page.length > trailerBytes && page.within(dataBytes) && (!d.More() || bytes.Compare(last, separator) < 0))
		end, last = end+page.length, separator
	}
	if !d.Done() || end != dataBytes {
		return nil
	}
	blocks, separators := make([]blockLocation, count+1), make([][]byte, count)
	d = base.NewDecoder(data)
	for i := range count {
		blocks[i+1].offset, separators[i] = blocks[i].offset+d.Uint(), d.Bytes()
	}
	return newIndex(blocks, separators[:count-1])
}

func newIndex(blocks []blockLocation, separators [][]byte) *index {
	x := &index{separators: keys.NewIndex(separators), blocks: blocks}
	for i := range x.len() {
		x.longest = max(x.longest, x.extent(i, i+1).length)
	}
	return x
}

// BytesIn returns about how many of the table's bytes on disk lie in span, with those that it refers to.
//
// Only the engine can call it.
func (r *Reader) BytesIn(_ engine.Token, span keys.Range) (uint64, error) {
	if span.Covers(r.properties.Bounds) {
		return r.size + r.properties.ValueBytes, nil
	}
	if r.properties.Keys == 0 {
		return 0, nil
	}
	x, err := r.blockIndex()
	if err != nil {
		return 0, err
	}
	from, to := x.separators.Rank(span.Start), x.len()
	if len(span.End) > 0 {
		to = max(x.separators.Rank(span.End), from)
	}
	s, err := r.loadReferences()
	return x.extent(from, to).length + s.bytes(from, to), err
}

// EntryBytes returns about how many bytes on disk the entry of key takes, if the
// table has it, and whether it is large: separated, or too long to share a block. It reads no data block.
//
// Only the engine can call it.
func (r *Reader) EntryBytes(_ engine.Token, key []byte) (size uint64, large bool, err error) {
	if r.properties.Keys == 0 {
		return 0, false, nil
	}
	x, err := r.blockIndex()
	if err != nil {
		return 0, false, err
	}
	number := x.locate(key)
	s, err := r.loadReferences()
	length, referred := x.extent(number, number+1).length, s.bytes(number, number+1)
	if err != nil || referred > 0 || length > uint64(maxSharedBlockBytes(len(key))) {
		return length + referred, true, err
	}
	return max(length*uint64(x.len())/r.properties.Keys, 1), false, nil
}

// MayHaveLargeEntries reports whether the table has an entry that EntryBytes may call large.
// It reads nothing, so while the index is not loaded, it reports that the answer is not known.
//
// Only the engine can call it.
func (r *Reader) MayHaveLargeEntries(engine.Token) (may, known bool) {
	if r.properties.ValueBytes > 0 {
		return true, true
	}
	if x := r.index.Load(); x != nil {
		return x.longest > uint64(maxSharedBlockBytes(0)), true
	}
	return r.properties.Keys > 0, r.properties.Keys == 0
}
