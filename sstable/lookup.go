package sstable

import (
	"bytes"
	"sync"

	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
)

// maxPooledBytes is the largest buffer that is pooled, so that one huge value does not keep its memory.
const maxPooledBytes = 4 << 20

// blockBuffers holds a block as it is stored, and decoded.
type blockBuffers struct{ stored, decoded []byte }

var blockBufferPool = sync.Pool{New: func() any { return new(blockBuffers) }}

func (b *blockBuffers) recycle() {
	if cap(b.stored) <= maxPooledBytes && cap(b.decoded) <= maxPooledBytes {
		blockBufferPool.Put(b)
	}
}

// decodeBlock checks and decodes the stored block that was read from offset.
func (r *Reader) decodeBlock(stored []byte, offset uint64, buffer *[]byte) ([]byte, error) {
	data := decodePage(stored, buffer)
	if data == nil {
		return nil, r.corrupt(offset, "a data block fails its checksum")
	}
	// The stored block must stay as it is. Only a block of one key can be large, and
	// prepareBlock changes nothing in that, so it needs no copy.
	if &data[0] == &stored[0] && !bytes.HasPrefix(data, []byte{1, 0}) {
		data = append(sized(buffer, len(data))[:0], data...)
	}
	if !prepareBlock(data) {
		return nil, r.corrupt(offset, "malformed data block")
	}
	return data, nil
}

// readWholeBlock reads the block at e, and returns it both decoded and as stored.
func (r *Reader) readWholeBlock(e extent, buffers *blockBuffers) (data, stored []byte, err error) {
	stored = sized(&buffers.stored, int(e.length))
	if err = r.readAt(stored, e.offset); err == nil {
		data, err = r.decodeBlock(stored, e.offset, &buffers.decoded)
	}
	return data, stored, err
}

// readForLookup reads block number, or only its first part if it has a history.
func (r *Reader) readForLookup(number int, buffers *blockBuffers) ([]byte, error) {
	if h := r.histories.of(number); h != nil {
		return r.readPart(number, h, 0, buffers)
	}
	data, stored, err := r.readWholeBlock(r.index.Load().extent(number, number+1), buffers)
	if err != nil {
		return nil, err
	}
	return r.histories.firstPart(number, data, stored), nil
}

func (r *Reader) malformedEntry(number int) error {
	return r.corrupt(r.index.Load().blocks[number].offset, "malformed entry")
}

// Locate returns the number of the only block that may hold key. The table must have keys.
//
// Only the engine can call it.
func (r *Reader) Locate(_ engine.Token, key []byte) (int, error) {
	x, err := r.blockIndex()
	if err != nil {
		return 0, err
	}
	return x.locate(key), nil
}

// PrefetchBlock starts to load the memory that GetBlock will need for block number.
//
// Only the engine can call it.
func (r *Reader) PrefetchBlock(_ engine.Token, number int) {
	r.cache.Prefetch(&r.index.Load().blocks[number].slot)
}

// ReadaheadBlock starts to read block number from the disk, unless the cache has it.
//
// Only the engine can call it.
func (r *Reader) ReadaheadBlock(_ engine.Token, number int) {
	if x := r.index.Load(); !r.cache.Has(&x.blocks[number].slot) {
		r.readahead(x.extent(number, number+1))
	}
}

// A BlockHandle gives access to one decoded block, which is either pinned in the
// cache or held in a pooled buffer.
//
// Only the engine can use it.
type BlockHandle struct {
	block   block
	reader  *Reader
	number  int
	pin     cache.Pin
	buffers *blockBuffers
	older   *blockBuffers // holds a part of the block's history
}

// GetBlock points h at the block whose number Locate gave, which it reads from
// the file unless the cache has it. If it succeeds, the caller must call Release
// soon, because the cache cannot reuse the block's memory until then.
//
// Only the engine can call it.
func (r *Reader) GetBlock(_ engine.Token, h *BlockHandle, number int, stripe cpu.Stripe) error {
	x := r.index.Load()
	slot := &x.blocks[number].slot
	data, pin := r.cache.Get(slot, stripe)
	h.reader, h.number, h.pin, h.buffers, h.older = r, number, pin, nil, nil
	if data == nil {
		h.buffers = blockBufferPool.Get().(*blockBuffers)
		var err error
		if data, err = r.readForLookup(number, h.buffers); err != nil {
			h.Release()
			return r.blockLoss(number, err)
		}
		r.cache.Offer(slot, data)
	}
	h.block.open(data)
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
	i, hasKey := h.block.search(key)
	if !hasKey {
		return false, false, nil
	}
	versions := h.block.versionsOf(i)
	cpu.Prefetch(versions[:min(len(versions), 256)])
	visible, ok := v.Pick(versions, seq)
	if !ok {
		visible, err = h.reader.pickOlder(h.number, seq, v, &h.older)
	}
	return true, visible, err
}

// MayKeep reports whether a value from Get stays valid after Release. That is so if
// it is too large for its buffer to be used again.
func (h *BlockHandle) MayKeep(value []byte) bool { return len(value) > maxPooledBytes && !h.Cached() }

// Release unpins the block, or returns its buffer to the pool.
func (h *BlockHandle) Release() {
	h.pin.Release()
	if h.buffers != nil {
		h.buffers.recycle()
	}
	if h.older != nil {
		h.older.recycle()
	}
}
