package memtable

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	// A new chunk is about as large as all the others together, so that a table which holds little takes little.
	// It is at most chunkBytes, unless that would hold fewer than writesPerChunk writes like the one that starts it.
	firstChunkBytes = 512
	chunkBytes      = 256 << 10
	writesPerChunk  = 8
	// roomyChunkBytes bounds a chunk that is made larger than its first write. A shared batch leaves the rest of the chunk
	// before it unused, and that must be little beside the batch, or the addresses would run out.
	roomyChunkBytes = 4 << 20
)

// An address is the place of a write in an arena. Each chunk starts at a multiple of chunkBytes.
type address = uint32

// An arena holds a table's encoded writes, in chunks that never move. A write lies in one chunk.
type arena struct {
	// starts has an element for each multiple of chunkBytes: the bytes from that address to the end of their chunk.
	starts atomic.Pointer[[][]byte]
	bytes  atomic.Uint64 // of all chunks
}

// from returns the bytes from an address to the end of their chunk.
func (a *arena) from(at address) []byte { return (*a.starts.Load())[at/chunkBytes][at%chunkBytes:] }

// add gives a chunk its addresses, and returns the first.
func (a *arena) add(chunk []byte) address {
	var starts [][]byte
	if old := a.starts.Load(); old != nil {
		starts = *old
	}
	first := address(len(starts)) * chunkBytes
	for offset := 0; offset < len(chunk); offset += chunkBytes {
		starts = append(starts, chunk[offset:])
	}
	a.starts.Store(&starts)
	a.bytes.Add(uint64(len(chunk)))
	return first
}

// An arenaWriter appends to an arena. Only a table's writer uses it.
type arenaWriter struct {
	free   []byte    // the rest of the newest chunk
	next   address   // of free
	pooled []*[]byte // the chunks that go back to chunkPools
}

// chunkPools holds the chunks of released tables, by the logarithm of their size. As garbage they would double the heap,
// and new ones would have to be zeroed. The garbage collector empties the pools, so an idle process gives the memory back.
var chunkPools [32]sync.Pool

// startChunk makes a chunk of at least size bytes the newest.
func (w *arenaWriter) startChunk(a *arena, size int) {
	log := bits.Len(uint(size - 1))
	chunk, reused := chunkPools[log].Get().(*[]byte)
	if !reused {
		chunk = new(make([]byte, 1<<log))
	}
	w.pooled = append(w.pooled, chunk)
	w.adopt(a, *chunk)
}

// adopt makes the bytes of chunk the next that take returns.
func (w *arenaWriter) adopt(a *arena, chunk []byte) { w.free, w.next = chunk, a.add(chunk) }

// take returns the next size bytes of the newest chunk, and their address.
func (w *arenaWriter) take(size int) ([]byte, address) {
	taken, at := w.free[:size], w.next
	w.free = w.free[size:]
	w.next += address(size)
	return taken, at
}

func (w *arenaWriter) release() {
	for _, chunk := range w.pooled {
		chunkPools[bits.Len(uint(len(*chunk)-1))].Put(chunk)
	}
	*w = arenaWriter{}
}

// nextChunkBytes returns the size of the chunk that a write of size bytes starts, in a table that holds used of limit bytes.
func nextChunkBytes(size, used, limit int) int {
	wanted := min(used/writesPerChunk, max(size, chunkBytes/writesPerChunk)) * writesPerChunk
	wanted = min(wanted, roomyChunkBytes)
	if used < limit {
		wanted = min(wanted, limit-used)
	}
	return max(wanted, size, firstChunkBytes)
}
