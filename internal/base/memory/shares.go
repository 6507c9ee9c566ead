package memory

import (
	"cmp"
	"math"
	"sort"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/rangedel"
)

// LeastLimit is the smallest limit that a user may set. Tests lower it, so that small stores run short too.
var LeastLimit int64 = 16 << 20

const (
	// writingMemtables is the room for writing, in memtables: three with their indexes, a flush and a compaction.
	writingMemtables = 6
	// memtablesInLimit is how many memtables of the default size make up a limit.
	memtablesInLimit = 16
)

// MemtableBytes returns the size of a memtable, given the one that the user has set and the limit. Either may be 0.
func MemtableBytes(set, limit int64) int64 {
	return cmp.Or(set, min(cmp.Or(limit, math.MaxInt64)/memtablesInLimit, base.DefaultMemtableSize))
}

// Fits reports whether a limit has room for the sizes that the user has set, and some for filters and indexes.
func Fits(limit, memtableSize, cacheSize int64) bool {
	return limit >= LeastLimit && limit-writingMemtables*MemtableBytes(memtableSize, limit)-LeastLimit/4 >= max(cacheSize, 0)
}

// LeastMebibytes returns the smallest limit that fits, for a message.
func LeastMebibytes(fits func(limit int64) bool) int {
	return sort.Search(math.MaxInt32, func(mebibytes int) bool { return fits(int64(mebibytes) << 20) })
}

func (a *Account) writingRoom() int64 { return writingMemtables * a.memtableBytes }

// FilterRoom returns how much the filters may cost, by Cost. It never changes.
func (a *Account) FilterRoom() uint64 {
	if !a.Limited() {
		return math.MaxUint64
	}
	return uint64(a.limit-a.writingRoom()) / 4 * 3
}

// share returns how many times bytes fit in the limit, and at least 1. Without a limit it is a number that bounds nothing.
func (a *Account) share(bytes int64) int {
	if !a.Limited() {
		return math.MaxInt32
	}
	return int(min(max(a.limit/max(bytes, 1), 1), math.MaxInt32))
}

// Jobs returns how many compactions have room at once. The default memtable of a small limit leaves room for one.
func (a *Account) Jobs() int {
	if a == nil {
		return math.MaxInt
	}
	return a.share(memtablesInLimit * a.memtableBytes)
}

// ReadAhead returns how much a cursor may read at once: usual, unless the
// limit is small. A merge of level 0 has a cursor for each of some dozens of runs.
func (a *Account) ReadAhead(usual uint64) uint64 { return min(usual, uint64(a.share(512))) }

// TableTombstones returns how many range tombstones a table may have. They are
// loaded together, and a compaction holds those of all its tables, each in several forms.
func (a *Account) TableTombstones() int { return a.share(128 << 10) }

// TombstoneCost returns how much of the limit that many range tombstones take when they are loaded. Without a limit it is 0.
func (a *Account) TombstoneCost(count uint64) float64 {
	if !a.Limited() {
		return 0
	}
	return float64(count) * HeapCost * rangedel.BytesEach
}

// WritingIsFull reports whether memtables and work have taken more than is set aside for them, as large writes make them.
func (a *Account) WritingIsFull() bool {
	return a.Limited() && a.cost(Memtables)+a.cost(Work) > a.writingRoom()
}

// Borrow is for a buffer that any number of goroutines may each need for a moment. It waits until all such
// buffers together take less than the room of a default memtable. The caller must then call Return, and wait for nothing else meanwhile but the disk.
func (a *Account) Borrow(bytes int) {
	if !a.Limited() {
		return
	}
	a.returned.L.Lock()
	defer a.returned.L.Unlock()
	for a.borrowed >= a.limit/memtablesInLimit {
		a.returned.Wait()
	}
	a.borrowed += int64(bytes)
}

// Return ends a Borrow of that size.
func (a *Account) Return(bytes int) {
	if !a.Limited() {
		return
	}
	a.returned.L.Lock()
	defer a.returned.L.Unlock()
	a.borrowed -= int64(bytes)
	a.returned.Broadcast()
}
