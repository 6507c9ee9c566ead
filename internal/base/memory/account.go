// Package memory counts a store's memory, and keeps it within a limit.
//
// Go lets its heap grow to twice the live data. So large arrays lie outside the heap, in a [Region], and
// what has to stay on the heap costs more than twice its size. Taking memory never fails, and only a [Account.Borrow] waits. Instead,
// each part has a rule that leaves room for those before it:
//
//   - Memtables and work are bounded by the size of a memtable, so their room is set aside.
//   - Filters may take most of the rest. The tree chooses which, since one that had to be read for a lookup would save no read.
//   - Indexes, and the other sections of tables, are [Evictable]. They take what the filters and the open tables leave.
//   - The block cache takes whatever is free at the moment, and is the first to give it up.
package memory

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/cpu"
)

// A Part is a use of memory.
type Part int

// The parts. The cache counts its own bytes, since stores may share it.
const (
	Memtables Part = iota
	Filters
	Tables // what an open table cannot do without
	Indexes
	Work
	parts
)

// HeapCost is how many bytes of the process a byte on Go's heap takes, with the default GOGC. The heap doubles before
// it is collected. The rest is for what is allocated meanwhile, and for what the runtime has not returned yet.
const HeapCost = 2.5

func heapCost(bytes int64) int64 { return int64(HeapCost * float64(bytes)) }

// An Account is the memory of one store, and is safe for concurrent use. To those who take memory, a nil Account has no limit and counts nothing.
type Account struct {
	// TrimCache, unless nil, makes the cache fit CacheRoom. It must be set before the account is used.
	TrimCache func()

	limit, memtableBytes int64
	totals               *totals
	chosenFilters        atomic.Int64
	readers              grace.Domain // of what may give way

	mu                 sync.Mutex
	partitions, others queue // guarded by mu

	borrowed int64     // guarded by returned.L
	returned sync.Cond // is signalled when borrowed falls
}

// totals has each part's bytes, and what they cost the process. It points to nothing, so a cleanup can hold it.
type totals [parts]struct{ bytes, cost atomic.Int64 }

// NewAccount returns the account of a store whose memtables have that size, or 0 if they never grow. A limit of 0 is none.
func NewAccount(limit, memtableBytes int64) *Account {
	return &Account{limit: limit, memtableBytes: memtableBytes, totals: new(totals), returned: sync.Cond{L: new(sync.Mutex)}}
}

// Limited reports whether a has a limit.
func (a *Account) Limited() bool { return a != nil && a.limit > 0 }

// Limit returns the limit, or 0.
func (a *Account) Limit() uint64 { return uint64(a.limit) }

// Bytes returns how much a part holds.
func (a *Account) Bytes(part Part) uint64 { return uint64(a.totals[part].bytes.Load()) }

func (a *Account) cost(part Part) int64 { return a.totals[part].cost.Load() }

func (t *totals) add(part Part, bytes, cost int64) {
	t[part].bytes.Add(bytes)
	t[part].cost.Add(cost)
}

func (t *totals) addHeap(part Part, bytes int64) { t.add(part, bytes, heapCost(bytes)) }

// SetFilters sets room aside for the filters that the tree has chosen, whether they are loaded yet or not.
func (a *Account) SetFilters(cost uint64) {
	a.chosenFilters.Store(int64(cost))
	a.makeRoom()
}

// indexRoom returns how much the indexes may cost. They do not borrow what is set aside for others, since Go returns
// freed heap to the system only slowly. They always get a little, even beside the logs of a store that cannot flush.
func (a *Account) indexRoom() int64 {
	writing := max(a.cost(Memtables)+a.cost(Work), a.writingRoom())
	filters := max(a.cost(Filters), a.chosenFilters.Load())
	return max(a.limit-writing-filters-a.cost(Tables), a.limit/memtablesInLimit)
}

// IsRoomy reports whether the indexes would have half of their room to spare with this many more bytes.
func (a *Account) IsRoomy(bytes int) bool {
	return !a.Limited() || a.cost(Indexes)+heapCost(int64(bytes)) <= a.indexRoom()/2
}

// CacheRoom returns how much the other parts leave of the limit at this moment.
func (a *Account) CacheRoom() uint64 {
	if !a.Limited() {
		return math.MaxUint64
	}
	room := a.limit
	for part := range parts {
		room -= a.cost(part)
	}
	return uint64(max(room, 0))
}

// makeRoom has the indexes and the cache give way, after some part has grown.
func (a *Account) makeRoom() {
	if !a.Limited() {
		return
	}
	for a.cost(Indexes) > a.indexRoom() {
		if !a.evictOne() {
			break
		}
	}
	if a.TrimCache != nil {
		a.TrimCache()
	}
}

// Enter starts a read of memory that may give way, such as a filter. The caller must leave soon.
// Without a limit nothing gives way, and so it costs nothing.
func (a *Account) Enter() grace.Reader {
	if !a.Limited() {
		return grace.Reader{}
	}
	return a.readers.Enter(cpu.CurrentStripe())
}
