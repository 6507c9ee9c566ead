// Package resident checks that a process with a MemoryLimit stays within it, as Linux counts its memory.
// Each step of a store's life runs in a process of its own, which reports its peak.
//
// The flags choose a larger store. This has 30 million keys, takes a quarter of an hour and 8 GB of disk, and prints each figure:
//
//	SIFTDB_FULL=1 go test ./internal/test/resident -v -timeout 0 -run /short_keys -mebibytes 3320 -limit 32
package resident
