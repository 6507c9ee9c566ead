//go:build !unix || aix || race

package memory

// OffHeap says that Map takes its memory from the system. The race detector sees only Go's heap, so its builds use that too.
const OffHeap = false

// Map returns size zeroed bytes.
func Map(size int) []byte { return make([]byte, size) }

// Unmap leaves the memory to the garbage collector. It zeroes it as a system would, so the race detector finds a late reader.
func Unmap(data []byte) { clear(data) }
