package memory

import (
	"container/list"
	"sync/atomic"
)

// An Evictable holds a value that can be read again from a file, and counts as Indexes. Under a limit, those that have
// not been used lately are dropped. The value is on the heap, so a reader may go on with one that has been dropped.
// The zero Evictable is empty.
type Evictable[T any] struct {
	value atomic.Pointer[T]
	used  atomic.Bool
	// IsPartition makes it give way before the others, such as the root that leads to it, which save more reads for their size.
	IsPartition bool
}

// Load returns the value, or nil.
func (e *Evictable[T]) Load() *T {
	if !e.used.Load() { // most uses write nothing, so readers can share the cache line
		e.used.Store(true)
	}
	return e.value.Load()
}

// Store makes e hold value, which takes about that many bytes. When that is dropped, which may be at once, it calls dropped.
func (e *Evictable[T]) Store(owner *Owner, value *T, bytes int, dropped func()) {
	e.value.Store(value)
	e.used.Store(false) // so that what is used only once goes first
	owner.add(e.IsPartition, &resident{owner: owner, used: &e.used, bytes: int64(bytes + residentBytes), drop: func() {
		e.Forget(value)
		dropped()
	}})
}

// Forget empties e if it still holds value, which is counted until its turn to be dropped comes.
func (e *Evictable[T]) Forget(value *T) { e.value.CompareAndSwap(value, nil) }

// A queue holds residents in the order of their eviction.
type queue struct {
	list.List
	bytes int64
}

// A resident is a value in one of its account's queues.
type resident struct {
	owner *Owner
	queue *queue
	used  *atomic.Bool
	bytes int64
	drop  func()

	inQueue, inOwner *list.Element
}

// residentBytes is about what a resident itself takes, with its place in the queue and in its owner.
const residentBytes = 200

// An Owner is a group of Evictables that end together, as those of a table do.
type Owner struct {
	Account   *Account  // if it is nil, nothing is ever dropped
	residents list.List // guarded by Account.mu
	held      atomic.Int64
}

// Hold counts bytes on the heap that cannot be evicted, as Tables, until DropAll.
func (o *Owner) Hold(bytes int) {
	if a := o.Account; a != nil {
		o.held.Add(int64(bytes))
		a.totals.addHeap(Tables, int64(bytes))
		a.makeRoom()
	}
}

func (o *Owner) add(isPartition bool, r *resident) {
	a := o.Account
	if a == nil {
		return
	}
	r.queue = &a.others
	if isPartition {
		r.queue = &a.partitions
	}
	a.mu.Lock()
	r.inQueue, r.inOwner = r.queue.PushBack(r), o.residents.PushBack(r)
	r.queue.bytes += r.bytes
	a.totals.addHeap(Indexes, r.bytes)
	a.mu.Unlock()
	a.makeRoom()
}

// DropAll drops the owner's values.
func (o *Owner) DropAll() {
	a := o.Account
	if a == nil {
		return
	}
	a.totals.addHeap(Tables, -o.held.Swap(0))
	a.mu.Lock()
	defer a.mu.Unlock()
	for o.residents.Len() > 0 {
		a.drop(o.residents.Front().Value.(*resident))
	}
}

// evictOne drops the oldest value that has not been used since it was last looked at, as the clock algorithm
// does. After a whole round it takes any. It reports false if there is none.
func (a *Account) evictOne() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := &a.others
	if a.partitions.bytes > a.others.bytes/4 { // they keep a fifth, for the keys that are hot
		q = &a.partitions
	}
	for left := q.Len(); left > 0; left-- {
		oldest := q.Front()
		if r := oldest.Value.(*resident); !r.used.Swap(false) || left == 1 {
			a.drop(r)
			return true
		}
		q.MoveToBack(oldest)
	}
	return false
}

// drop is for the holder of mu.
func (a *Account) drop(r *resident) {
	r.queue.Remove(r.inQueue)
	r.queue.bytes -= r.bytes
	r.owner.residents.Remove(r.inOwner)
	a.totals.addHeap(Indexes, -r.bytes)
	r.drop()
}
