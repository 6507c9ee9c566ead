package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
)

// The stored form of an index is each block's length, followed by a separator: the least key that belongs in the next block.

// checkIndex returns the number of blocks and the length of the longest. It returns
// zeros unless data is a well-formed index of blocks that take exactly dataBytes.
func checkIndex(data []byte, dataBytes uint64) (count int, longest uint64) {
	var end uint64
	d := base.NewDecoder(data)
	for last := []byte(nil); d.More(); count++ {
		e, separator := page.Extent{Offset: end, Length: d.Uint()}, d.Bytes()
		d.Require(e.Length > page.TrailerBytes && e.Within(dataBytes) && (!d.More() || bytes.Compare(last, separator) < 0))
		end, last, longest = end+e.Length, separator, max(longest, e.Length)
	}
	if !d.Done() || end != dataBytes {
		return 0, 0
	}
	return count, longest
}

// A blockList is a stored index, or a part of one, decoded. Unlike an Index, it holds the separators whole.
type blockList struct {
	offsets    []uint64 // has one extra element, which marks where the last block ends
	separators [][]byte // between the blocks
}

// decodeBlockList decodes count entries of a well-formed index, whose first block lies at offset. The result refers to data.
func decodeBlockList(data []byte, count int, offset uint64) *blockList {
	offsets, separators := make([]uint64, count+1), make([][]byte, count)
	offsets[0] = offset
	d := base.NewDecoder(data)
	for i := range count {
		offsets[i+1], separators[i] = offsets[i]+d.Uint(), d.Bytes()
	}
	return &blockList{offsets, separators[:count-1]}
}

// count returns the number of blocks.
func (l *blockList) count() int { return len(l.offsets) - 1 }

func (l *blockList) extent(number int) page.Extent {
	return page.Extent{Offset: l.offsets[number], Length: l.offsets[number+1] - l.offsets[number]}
}

// span returns the range of the keys that belong in block number, in a table with these bounds.
func (l *blockList) span(bounds keys.Range, number int) keys.Range {
	number = min(number, len(l.separators)) // a rebuilt list ends at the first damaged block
	if number > 0 {
		bounds.Start = l.separators[number-1]
	}
	if number < len(l.separators) {
		bounds.End = l.separators[number]
	}
	return bounds
}

func (l *blockList) footprint() int {
	const sliceBytes = 24
	size := 8 * len(l.offsets)
	for _, separator := range l.separators {
		size += sliceBytes + len(separator)
	}
	return size
}

// loadBlockList is for an estimate or a loss, which need the range of a block.
func (r *Sections) loadBlockList() (*blockList, error) {
	if l := r.rebuiltList.Load(); l != nil {
		return l, nil
	}
	return load(r, &r.blockList, func() (*blockList, error) {
		l, err := decodeSection(r, indexSection, func(data []byte) *blockList {
			if count, _ := checkIndex(data, r.extentOf(indexSection).Offset); count > 0 {
				return decodeBlockList(data, count, 0)
			}
			return nil
		})
		if r.canDoWithout(err) {
			return r.rebuildBlockList()
		}
		return l, err
	})
}
