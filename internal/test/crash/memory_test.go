package crash

import "github.com/siftdb/siftdb/internal/test/harness"

func init() { harness.AllowTinyMemoryLimits() }
