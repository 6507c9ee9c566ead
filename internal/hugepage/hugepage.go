// Package hugepage asks the system to back memory with huge pages, which
// spares each scattered access a miss in the TLB.
package hugepage

import "unsafe"

// Size is that of a huge page on most systems.
const Size = 2 << 20

// Prefer asks for the huge pages that lie wholly within memory. It is only
// advice, and only Linux hears it.
func Prefer(memory []byte) {
	if whole := within(memory); len(whole) > 0 {
		advise(whole)
	}
}

func within(memory []byte) []byte {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % Size)
	memory = memory[min(skip, len(memory)):]
	return memory[:len(memory)/Size*Size]
}
