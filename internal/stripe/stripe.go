// Package stripe spreads goroutines over copies of a counter, so that readers
// on different cores do not fight over one cache line.
package stripe

import "unsafe"

// Count is the number of stripes.
const Count = 64

// ID picks a stripe. It is below Count.
type ID uint8

// Mine returns a stripe that other running goroutines are unlikely to be
// using. Any answer is correct; a good one is only faster. It hashes the
// address of the caller's stack, which is the cheapest thing that differs.
func Mine() ID {
	var onStack byte
	page := uint64(uintptr(unsafe.Pointer(&onStack))) >> 11
	return ID(page * 0x9e3779b97f4a7c15 >> 58)
}
