package memtable

import (
	"math/bits"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	// firstChunkBytes is the size of the smallest chunk.
	firstChunkBytes = 512
	// writesPerChunk is how many writes must fit a chunk, for the rest of it not to matter.
	writesPerChunk = 8
	// chunkBytes is the step between the addresses at which chunks start.
	chunkBytes = 256 << 10
)

// An address is the place of a write in an arena. Each chunk starts at a multiple of chunkBytes.
type address = uint32

// An arena holds a table's encoded writes, in chunks that never move. A write lies in one chunk.
type arena struct {
	// starts has an element for each multiple of chunkBytes: the bytes from that address to the end of their chunk.
	starts atomic.Pointer[[][]byte]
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
	return first
}

// An arenaWriter appends to an arena. Only a table's writer uses it.
type arenaWriter struct {
	free []byte  // the rest of the newest chunk
	next address // of free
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

// nextChunkBytes returns the size of the chunk that a write of size bytes starts, in a table that holds used of limit bytes.
//
// A new chunk is up to half as large as all the others together, so that a table which holds little takes little.
// It is at most a huge page, which the system provides far faster than as many small ones.
func nextChunkBytes(size, used, limit int) int {
	wanted := min(1<<bits.Len(uint(used/4)), cpu.HugePageBytes)
	if used < limit {
		wanted = min(wanted, limit-used)
	}
	if size > wanted/writesPerChunk {
		wanted -= wanted % size // so that writes like this one fill it
	}
	return max(wanted, size, firstChunkBytes)
}
