package sstable

import (
	"sort"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// readPart reads part i of the block at e from the file. The result lies in buffers.
func (r *Reader) readPart(e page.Extent, h *block.Parts, i int, buffers *page.Buffers) ([]byte, error) {
	s := &h.List[i]
	var data []byte
	if h.Compressed {
		whole, _, err := block.Read(&r.sections.Reader, e, buffers)
		if err != nil {
			return nil, err
		}
		data = whole[min(int(s.Start), len(whole)):min(int(s.End), len(whole))]
	} else {
		data = page.Sized(&buffers.Decoded, int(s.End-s.Start))
		if err := r.sections.ReadAt(data, e.Offset+uint64(s.Start)); err != nil {
			return nil, err
		}
	}
	if base.Checksum(data) != s.Checksum || i == 0 && !block.Prepare(data) {
		return nil, r.sections.Corrupt(e.Offset, "a data block fails its checksum")
	}
	return data, nil
}

// pickOlder is entry.Version.Pick for a reader that has run off the end of the
// versions in block number. The value lies in *buffers, which it takes from the pool if need be.
func (r *Reader) pickOlder(index *tablefile.Index, number int, seq uint64, v *entry.Version, buffers **page.Buffers) (found bool, err error) {
	h, e := r.sections.Parts.Of(number), index.Extent(number, number+1)
	if h == nil {
		return false, r.malformedEntry(e)
	}
	i := 1 + sort.Search(len(h.List)-1, func(i int) bool { return h.List[1+i].OldestSeq <= seq })
	if i == len(h.List) {
		return false, nil
	}
	if *buffers == nil {
		*buffers = page.NewBuffers()
	}
	slot := &h.List[i].Slot
	data, pin := r.sections.Cache.Get(slot, cpu.CurrentStripe())
	if data != nil {
		data = append(page.Sized(&(*buffers).Decoded, len(data))[:0], data...)
		pin.Leave()
	} else {
		if data, err = r.readPart(e, h, i, *buffers); err != nil {
			return false, err
		}
		r.sections.Cache.Offer(slot, data)
	}
	found, ok := v.Pick(data, seq)
	if !ok {
		return false, r.malformedEntry(e)
	}
	return found, nil
}
