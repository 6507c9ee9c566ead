//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

// lines fetches each cache line that holds any of size bytes at start.
//
//go:noescape
func lines(start unsafe.Pointer, size uintptr)
