package entry

import "encoding/binary"

// KeyOf returns the key of the write at the start of data, which must be well
// formed. It is quicker than Decode, which a search would call at each step.
func KeyOf(data []byte) []byte {
	size, at := uint64(data[1]), 2
	if size >= 0x80 {
		var n int
		size, n = binary.Uvarint(data[1:])
		at = 1 + n
	}
	at = afterVarint(data, at) // the value's size
	if Kind(data[0]) == Expiring {
		at = afterVarint(data, at)
	}
	return data[at:][:size:size]
}

func afterVarint(data []byte, at int) int {
	for data[at] >= 0x80 {
		at++
	}
	return at + 1
}
