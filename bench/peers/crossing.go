//go:build rocksdb || lmdb

package main

// static void nothing(void) {}
import "C"

import (
	"math"
	"time"
	"unsafe"
)

// timeCrossing returns the nanoseconds that a call of an empty C function takes. It takes the fastest of
// several trials, since an interruption would make it seem slower.
func timeCrossing() float64 {
	const trials, calls = 20, 5000
	least := math.Inf(1)
	for range trials {
		start := time.Now()
		for range calls {
			C.nothing()
		}
		least = min(least, float64(time.Since(start))/calls)
	}
	return least
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func size(b []byte) C.size_t { return C.size_t(len(b)) }

func borrow(p *C.char, n C.size_t) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), n) }
