package harness

import "github.com/siftdb/siftdb/internal/base/memory"

// AllowTinyMemoryLimits lets every store of the process have a MemoryLimit from 4 KiB, in which even a few
// hundred keys have their filters and indexes evicted. It must be called before any test runs.
func AllowTinyMemoryLimits() { memory.LeastLimit = 4 << 10 }
