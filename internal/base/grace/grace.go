// Package grace says when no reader can still hold something that has been taken out of use.
//
// A reader brackets one call with Enter and Leave, and between them may use whatever it finds. A writer first makes
// a thing impossible to find. It then frees it after a grace period: once every reader that had entered by then has left.
// Readers never wait, and count themselves in stripes, so they share no cache line.
//
// One slow reader delays all freeing in its Domain. So work that lasts longer than a call, or that runs a caller's
// function, counts references to what it holds instead.
package grace

import (
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/cpu"
)

// A Domain is the readers of one structure. It has no goroutine and no timer, and the zero Domain is ready.
//
// Readers belong to the generation in which they entered. A grace period starts a new generation, and ends when
// the one before has no reader left. Only then can the next one start, so each stripe counts only two generations.
type Domain struct {
	generation atomic.Uint64 // written under mu
	stripes    [cpu.Stripes]struct {
		_      [56]byte // no cache line has counts of two stripes
		counts [2]counts
	}
	_ [64]byte

	mu      sync.Mutex // guards the fields below
	waiting []func()   // for the grace period that is under way
	next    []func()   // for the one after it
	running bool       // a goroutine is in advance
}

// counts has totals and not their difference, so that a caller who counts its reads needs no atomic operation for that.
type counts struct{ entered, left atomic.Uint64 }

// A Reader is one stay in a Domain. The zero Reader is in none.
type Reader struct {
	domain     *Domain
	counts     *counts
	generation uint64
}

// Enter starts a read. The caller must Leave the result once, and soon. It may enter again meanwhile.
func (d *Domain) Enter(stripe cpu.Stripe) Reader {
	for {
		generation := d.generation.Load()
		r := Reader{d, &d.stripes[stripe].counts[generation%2], generation}
		r.counts.entered.Add(1)
		if d.generation.Load() == generation {
			return r
		}
		// A grace period has just started, and may have overlooked the count, or may be waiting for it.
		r.counts.entered.Add(^uint64(0))
		d.advance()
	}
}

// Leave ends the read. If a grace period waited only for r, Leave calls the functions that were deferred until then.
func (r Reader) Leave() {
	if r.domain == nil {
		return
	}
	r.counts.left.Add(1)
	if r.domain.generation.Load() != r.generation {
		r.domain.advance()
	}
}

// Defer calls free once the present readers have left, and after the functions that were deferred before it.
// That may be before Defer returns, or else in another's call of Leave or Defer, so free must be quick and must not block.
func (d *Domain) Defer(free func()) {
	d.mu.Lock()
	d.next = append(d.next, free)
	d.mu.Unlock()
	d.advance()
}

// Wait returns once the present readers have left. The caller must not be one of them.
func (d *Domain) Wait() {
	left := make(chan struct{})
	d.Defer(func() { close(left) })
	<-left
}

// Empty reports whether all who entered before the call have left.
func (d *Domain) Empty() bool { return !d.hasReaders(0) && !d.hasReaders(1) }

// Reads returns how many readers have left.
func (d *Domain) Reads() (total uint64) {
	for i := range d.stripes {
		total += d.stripes[i].counts[0].left.Load() + d.stripes[i].counts[1].left.Load()
	}
	return total
}

// advance ends and starts grace periods until one has to wait for a reader, or none is needed.
func (d *Domain) advance() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running { // that goroutine will look again before it stops
		return
	}
	d.running = true
	for len(d.waiting)+len(d.next) > 0 && !d.hasReaders(d.generation.Load()-1) {
		due := d.waiting
		d.waiting, d.next = d.next, nil
		if len(d.waiting) > 0 {
			d.generation.Add(1)
		}
		d.mu.Unlock()
		for _, free := range due {
			free()
		}
		d.mu.Lock()
	}
	d.running = false
}

func (d *Domain) hasReaders(generation uint64) bool {
	for i := range d.stripes {
		c := &d.stripes[i].counts[generation%2]
		left := c.left.Load() // first, or a reader who comes and goes could hide one who stays
		if c.entered.Load() != left {
			return true
		}
	}
	return false
}
