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
	owner.add(&resident{owner: owner, used: &e.used, bytes: int64(bytes + residentBytes), drop: func() {
		e.Forget(value)
		dropped()
	}})
}

// Forget empties e if it still holds value, which is counted until its turn to be dropped comes.
func (e *Evictable[T]) Forget(value *T) { e.value.CompareAndSwap(value, nil) }

// A resident is a value in its account's queue.
type resident struct {
	owner *Owner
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

func (o *Owner) add(r *resident) {
	a := o.Account
	if a == nil {
		return
	}
	a.mu.Lock()
	r.inQueue, r.inOwner = a.queue.PushBack(r), o.residents.PushBack(r)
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
	for left := a.queue.Len(); left > 0; left-- {
		oldest := a.queue.Front()
		if r := oldest.Value.(*resident); !r.used.Swap(false) || left == 1 {
			a.drop(r)
			return true
		}
		a.queue.MoveToBack(oldest)
	}
	return false
}

// drop is for the holder of mu.
func (a *Account) drop(r *resident) {
	a.queue.Remove(r.inQueue)
	r.owner.residents.Remove(r.inOwner)
	a.totals.addHeap(Indexes, -r.bytes)
	r.drop()
}
