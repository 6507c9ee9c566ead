package memory

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// An array under pageBytes stays on the heap.
var pageBytes = os.Getpagesize()

// A Region is memory of one part that is freed all at once. It is safe for concurrent use.
// A nil Region takes its arrays from the heap, counts nothing, and leaves them valid for good.
type Region struct {
	account *Account
	held    *holding
	cleanup runtime.Cleanup
}

// A holding is what a Region has to give back.
type holding struct {
	totals      *totals
	part        Part
	bytes, cost atomic.Int64

	mu             sync.Mutex // guards the fields below
	mapped, onHeap [][]byte
}

// NewRegion returns an empty region. Its user must keep the Region itself and not only its arrays,
// since the garbage collector frees one that is dropped, as after an error or with an iterator that is never closed.
func (a *Account) NewRegion(part Part) *Region {
	if a == nil {
		return nil
	}
	r := &Region{account: a, held: &holding{totals: a.totals, part: part}}
	r.cleanup = runtime.AddCleanup(r, (*holding).free, r.held)
	return r
}

// Cost returns how much of a limit an array of size bytes takes.
func Cost(size uint64) uint64 {
	if !OffHeap || size < uint64(pageBytes) {
		return uint64(heapCost(int64(size)))
	}
	page := uint64(pageBytes)
	return (size + page - 1) / page * page
}

// Usable returns about how many bytes some arrays may have together, if they are to cost no more than room.
func Usable(room uint64, arrays int) float64 {
	inPages := float64(room) - float64(arrays)*float64(pageBytes)/2
	return max(inPages, float64(room)/HeapCost)
}

// Alloc returns size zeroed bytes, which are valid until Free. Whole cache lines of them are aligned as such.
func (r *Region) Alloc(size int) []byte {
	if r == nil {
		return make([]byte, size)
	}
	r.count(int64(size), int64(Cost(uint64(size))))
	var data []byte
	if size >= pageBytes {
		data = Map(size)
	}
	h := r.held
	h.mu.Lock()
	defer h.mu.Unlock()
	if data != nil {
		h.mapped = append(h.mapped, data)
	} else {
		data = make([]byte, size)
		h.onHeap = append(h.onHeap, data)
	}
	return data[:size:size]
}

// AllocPadded is Alloc for one of many arrays, with more bytes at the end. It reports
// whole pages as in use, but of an array on the heap only the used bytes.
func (r *Region) AllocPadded(used, padding int) []byte {
	data := r.Alloc(used + padding)
	if OffHeap && len(data) >= pageBytes {
		used = int(Cost(uint64(len(data))))
	}
	if r != nil {
		r.count(int64(used-len(data)), 0)
	}
	return data
}

// Make is Alloc for count elements of a type that holds no pointer.
func Make[T any](r *Region, count int) []T {
	if r == nil || count == 0 {
		return make([]T, count)
	}
	const wordBytes = 8 // Go aligns a whole number of words for any type
	size := (count*int(unsafe.Sizeof(*new(T))) + wordBytes - 1) / wordBytes * wordBytes
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.Alloc(size)))), count)
}

// AddHeap counts bytes that the region's user holds on the heap, until Free. A negative number takes some back.
func (r *Region) AddHeap(bytes int) {
	if r != nil {
		r.count(int64(bytes), heapCost(int64(bytes)))
	}
}

func (r *Region) count(bytes, cost int64) {
	h := r.held
	h.bytes.Add(bytes)
	h.cost.Add(cost)
	h.totals.add(h.part, bytes, cost)
	r.account.makeRoom()
}

// Account returns the account of r, or nil.
func (r *Region) Account() *Account {
	if r == nil {
		return nil
	}
	return r.account
}

// Free gives all of the region back, and ends its use. A slice that is kept after that reads wrong bytes, but never crashes.
func (r *Region) Free() {
	if r != nil {
		r.cleanup.Stop()
		r.held.free()
	}
}

// FreeLater frees the region once those who have entered its account have left. New readers must be unable to find it.
func (r *Region) FreeLater() {
	if r != nil {
		r.account.readers.Defer(r.Free)
	}
}

func (h *holding) free() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, data := range h.mapped {
		Unmap(data)
	}
	for _, data := range h.onHeap {
		clear(data) // so that a late reader shows in small stores too
	}
	h.totals.add(h.part, -h.bytes.Swap(0), -h.cost.Swap(0))
	h.mapped, h.onHeap = nil, nil
}
