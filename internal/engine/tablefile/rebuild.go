package tablefile

import (
	"errors"
	"io"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// The index, the filters and the references only repeat what the data blocks hold. So
// if one of them is damaged, or the directory that locates it, a store does
// without: it rebuilds the index and the references, and takes a filter to pass every key.

// canDoWithout reports whether err is damage to such a section.
func (r *Sections) canDoWithout(err error) bool {
	return err != nil && !r.Strict && damage.From(err) != nil
}

// unlessDispensable returns err, unless it is such damage.
func (r *Sections) unlessDispensable(err error) error {
	if r.canDoWithout(err) {
		return nil
	}
	return err
}

// rebuilt is what the data blocks say of the sections that describe them.
type rebuilt struct {
	blockList
	blockChecker
}

// rebuild reads the blocks up to the first damaged one. If keys are then missing,
// it adds an empty block for the rest of the table, which fails like any damaged block.
func (r *Sections) rebuild() (*rebuilt, error) {
	work := r.Owner.Account.NewRegion(memory.Work)
	defer work.Free()
	data := work.Alloc(int(min(r.Size, page.MaxBytes)))
	n, err := r.File.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) && damage.From(err) == nil { // an encrypted file is read up to its damage
		return nil, layout.MissingIsCorrupt(r.Path, err)
	}
	found, complete := r.findBlocks(data[:n])
	p := r.Properties
	s := &rebuilt{blockList: *found, blockChecker: blockChecker{bounds: p.Bounds, minSeq: p.MinSeq - p.SeqBase, maxSeq: p.MaxSeq - p.SeqBase}}
	var buffer []byte
	for number := range found.count() {
		e := found.extent(number)
		decoded, err := block.Decode(&r.Reader, data[e.Offset:][:e.Length], e.Offset, &buffer)
		if err != nil {
			return nil, err
		}
		var b block.Block
		b.Open(decoded)
		if number > 0 {
			s.separators = append(s.separators, b.Key(nil, 0))
		}
		if s.flawOf(&b, func([]byte) {}) != "" {
			return nil, r.Corrupt(0, damage.ForeignTable)
		}
	}
	switch {
	case s.keys == p.Keys:
		return s, nil
	case complete || s.keys > p.Keys:
		return nil, r.Corrupt(0, damage.ForeignTable)
	case s.keys > 0:
		s.separators = append(s.separators, keys.After(s.lastKey))
	}
	s.offsets = append(s.offsets, s.offsets[len(s.offsets)-1])
	return s, nil
}

// rebuildBlockList rebuilds the list once, and from then on that takes the place of the stored index. Its
// last block may stand for the whole rest of the table, so the loss of that must never go by the stored one.
func (r *Sections) rebuildBlockList() (*blockList, error) {
	if l := r.rebuiltList.Load(); l != nil {
		return l, nil
	}
	s, err := r.rebuild()
	if err != nil {
		return nil, err
	}
	r.rebuiltList.Store(new(s.blockList))
	r.Owner.Hold(s.footprint())
	return r.rebuiltList.Load(), nil
}

// rebuildIndex returns an Index without partitions, since those could not be read again.
func (r *Sections) rebuildIndex() (*Index, error) {
	l, err := r.rebuildBlockList()
	if err != nil {
		return nil, err
	}
	r.blockBytes.Store(l.offsets[l.count()])
	return newIndex(l, 0, l.count()), nil
}
