package tablefile

import (
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// references is the section of a table that sums up its handles, by file and by block; see valuefile.Tally.
// An entry that has a handle has a block to itself, as it would with its value in place.
// So the section tells the size of any such entry, and no block has to be read for that.
type references struct {
	files  []valuefile.Reference
	blocks []referringBlock // has one extra element, for the total
}

type referringBlock struct {
	bytesBefore uint64
	slot        cache.Slot // for its value, if it has only one
}

// bytes returns what the blocks numbered [from, to) refer to. A nil section refers to nothing.
func (s *references) bytes(from, to int) uint64 {
	if s == nil {
		return 0
	}
	return s.blocks[to].bytesBefore - s.blocks[from].bytesBefore
}

func (s *references) footprint() int { return 16 * (len(s.files) + len(s.blocks)) }

func (s *references) slots(yield func(*cache.Slot) bool) {
	for i := range s.blocks {
		if !yield(&s.blocks[i].slot) {
			return
		}
	}
}

// decodeReferences returns nil unless data is well formed for a table of this many blocks and valueBytes.
func decodeReferences(data []byte, blocks int, valueBytes uint64) *references {
	d := base.NewDecoder(data)
	s := &references{files: valuefile.DecodeReferences(d, valueBytes), blocks: make([]referringBlock, blocks+1)}
	for i := range blocks {
		s.blocks[i+1].bytesBefore = s.blocks[i].bytesBefore + d.UpTo(valueBytes-s.blocks[i].bytesBefore)
	}
	if !d.Done() || s.bytes(0, blocks) != valueBytes {
		return nil
	}
	return s
}

// loadReferenceSection loads the section into slot, as decode makes it.
func (r *Sections) loadReferenceSection(slot *memory.Evictable[references], decode func(data []byte) *references) (*references, error) {
	return load(r, slot, func() (*references, error) {
		s, err := decodeSection(r, referenceSection, decode)
		if !r.canDoWithout(err) {
			return s, err
		}
		blocks, rebuildErr := r.rebuild()
		if rebuildErr != nil {
			return nil, rebuildErr
		}
		if s = decode(blocks.references.Encode()); s == nil { // a block is damaged too
			return nil, err
		}
		return s, nil
	})
}

// loadReferences returns the whole section, or nil if the table has no handle.
func (r *Sections) loadReferences() (*references, error) {
	if r.Properties.ValueBytes == 0 {
		return nil, nil
	}
	if s := r.references.Load(); s != nil {
		return s, nil
	}
	x, err := r.root()
	if err != nil {
		return nil, err
	}
	return r.loadReferenceSection(&r.references, func(data []byte) *references { return decodeReferences(data, x.Len(), r.Properties.ValueBytes) })
}

// References returns what the table refers to in each value file, in order of the
// files' numbers. It loads nothing that grows with the number of blocks.
func (r *Sections) References() ([]valuefile.Reference, error) {
	if r.Properties.ValueBytes == 0 {
		return nil, nil
	}
	s, err := r.loadReferenceSection(&r.fileReferences, func(data []byte) *references {
		if files := valuefile.DecodeReferences(base.NewDecoder(data), r.Properties.ValueBytes); files != nil {
			return &references{files: files}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.files, nil
}

// ValueSlot returns the cache's slot for the value of h, a handle in block number. It returns
// nil if there is no slot, or if the key has several values for the one slot.
func (r *Sections) ValueSlot(number int, h *valuefile.Handle) (*cache.Slot, error) {
	if r.noValueSlots.Load() {
		return nil, nil
	}
	s, err := r.loadReferences()
	if err != nil {
		r.noValueSlots.Store(r.canDoWithout(err))
		return nil, r.unlessDispensable(err)
	}
	if s.bytes(number, number+1) != uint64(h.Length) {
		return nil, nil
	}
	return &s.blocks[number].slot, nil
}
