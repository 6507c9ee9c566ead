//go:build unix && !aix && !race

package memory

import (
	"math/bits"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/siftdb/siftdb/internal/cpu"
)

// OffHeap says that Map takes its memory from the system.
const OffHeap = true

// unused holds the mappings whose pages have gone back to the system, by the logarithm of their size.
// Nothing is ever unmapped, so that code which keeps a slice for too long reads wrong bytes, and does not crash.
var unused struct {
	sync.Mutex
	mappings [bits.UintSize][][]byte
}

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

// Map returns size zeroed bytes outside the Go heap, which no account counts. If the system refuses, it returns nil.
func Map(size int) []byte {
	mapping := takeUnused(sizeClass(size))
	if mapping == nil {
		mapping = newMapping(1 << sizeClass(size))
	}
	if mapping == nil {
		return nil
	}
	if len(mapping) >= cpu.HugePageBytes {
		cpu.AvoidHugePages(mapping) // its last user may have preferred them for more of it
		cpu.PreferHugePages(mapping[:size])
	}
	return mapping[:size]
}

func takeUnused(class int) []byte {
	unused.Lock()
	defer unused.Unlock()
	list := unused.mappings[class]
	if len(list) == 0 {
		return nil
	}
	unused.mappings[class] = list[:len(list)-1]
	return list[len(list)-1]
}

func newMapping(size int) []byte {
	var slack int // lets the data start at a huge page, and is never touched
	if size >= cpu.HugePageBytes {
		slack = cpu.HugePageBytes
	}
	mapping, err := unix.Mmap(-1, 0, size+slack, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	cpu.AvoidHugePages(mapping) // one would also back the part that is not used
	return mapping[min(cpu.BytesBeforeHugePage(mapping), slack):][:size:size]
}

// Unmap gives back the pages of a result of Map. Linux takes them at once, and other systems when they need them.
func Unmap(data []byte) {
	mapping := data[:cap(data)]
	if runtime.GOOS != "linux" || unix.Madvise(mapping, unix.MADV_DONTNEED) != nil {
		clear(data)
		_ = unix.Madvise(mapping, unix.MADV_FREE) // after a failure the pages stay, for the mapping's next use
	}
	unused.Lock()
	defer unused.Unlock()
	class := sizeClass(len(mapping))
	unused.mappings[class] = append(unused.mappings[class], mapping)
}
