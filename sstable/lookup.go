package sstable

import (
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// readForLookup reads block number, which lies at e, or only its first part if it is read in parts.
func (r *Reader) readForLookup(number int, e page.Extent, buffers *page.Buffers) ([]byte, error) {
	if h := r.sections.Parts.Of(number); h != nil {
		return r.readPart(e, h, 0, buffers)
	}
	data, stored, err := block.Read(&r.sections.Reader, e, buffers)
	if err != nil {
		return nil, err
	}
	return r.sections.Parts.FirstPart(&r.sections.Owner, number, data, stored), nil
}

// addSeqBase turns the stored sequence number of v into the true one, and returns it. Those differ only in an
// ingested table. That has one version of each key, so it is enough to call this for the version that was picked.
func (r *Reader) addSeqBase(v *entry.Version) uint64 {
	v.Seq += r.sections.Properties.SeqBase
	return v.Seq
}

func (r *Reader) malformedEntry(e page.Extent) error {
	return r.sections.Corrupt(e.Offset, "malformed entry")
}

// A BlockHandle gives access to one decoded block, which is either pinned in the
// cache or held in a pooled buffer.
//
// Only the engine can use it.
type BlockHandle struct {
	block   block.Block
	reader  *Reader
	index   *tablefile.Index
	number  int
	pin     grace.Reader
	buffers *page.Buffers
	older   *page.Buffers // holds older versions, if the block is read in parts
}

// Open points h at the block of r whose number the index gave, which it reads from
// the file unless the cache has it. If it succeeds, the caller must call Release
// soon, because the cache cannot reuse the block's memory until then.
func (h *BlockHandle) Open(r *Reader, number int, stripe cpu.Stripe) error {
	index, err := r.sections.IndexOfBlock(number)
	if err != nil {
		return err
	}
	slot := index.Slot(number)
	data, pin := r.sections.Cache.Get(slot, stripe)
	h.reader, h.index, h.number, h.pin, h.buffers, h.older = r, index, number, pin, nil, nil
	if data == nil {
		h.buffers = page.NewBuffers()
		if data, err = r.readForLookup(number, index.Extent(number, number+1), h.buffers); err != nil {
			h.Release()
			return r.sections.BlockLoss(number, err)
		}
		r.sections.Cache.Offer(slot, data)
	}
	h.block.Open(data)
	return nil
}

// Number returns the block's number.
func (h *BlockHandle) Number() int { return h.number }

// Cached reports whether the block came from the cache rather than the file.
func (h *BlockHandle) Cached() bool { return h.buffers == nil }

// Get reports whether the block holds key, and whether the key has a version whose
// Seq is at most seq. It sets v to the newest such version, which is valid until the next
// Get or Release.
func (h *BlockHandle) Get(key []byte, seq uint64, v *entry.Version) (hasKey, visible bool, err error) {
	i, hasKey := h.block.Search(key)
	if !hasKey {
		return false, false, nil
	}
	versions := h.block.Versions(i)
	cpu.Prefetch(versions[:min(len(versions), 256)])
	visible, ok := v.Pick(versions, seq)
	if !ok {
		visible, err = h.reader.pickOlder(h.index, h.number, seq, v, &h.older)
	}
	return true, visible && h.reader.addSeqBase(v) <= seq, err
}

// MayKeep reports whether a value from Get stays valid after Release. That is so if
// it is too large for its buffer to be used again.
func (h *BlockHandle) MayKeep(value []byte) bool {
	return len(value) > page.MaxPooledBytes && !h.Cached()
}

// Release unpins the block, or returns its buffer to the pool.
func (h *BlockHandle) Release() {
	h.pin.Leave()
	if h.buffers != nil {
		h.buffers.Recycle()
	}
	if h.older != nil {
		h.older.Recycle()
	}
}
