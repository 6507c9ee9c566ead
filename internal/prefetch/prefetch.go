// Package prefetch asks the CPU for memory ahead of its use. A miss in the
// CPU's caches costs more than a whole lookup's instructions, but misses that
// are asked for together are waited for once.
package prefetch

import "unsafe"

// Slice starts to fetch all of s, and returns at once.
func Slice[T any](s []T) {
	if len(s) > 0 {
		lines(unsafe.Pointer(&s[0]), uintptr(len(s))*unsafe.Sizeof(s[0]))
	}
}
