package commit

import (
	"sync"

	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A publisher makes ordered writes visible, in their order, each once it is as durable as
// it asked to be. It does group commit: the writers that arrive during one sync share the next.
// It has no goroutine. Whichever waiting writer finds no sync running starts one, once the
// writers that the last sync woke have run. So their next writes can join that sync.
type publisher struct {
	snapshots *snapshot.List
	syncLog   func() error // any error is final
	durable   durableSeq

	mu         sync.Mutex // guards the fields below
	syncEnded  sync.Cond
	lastSynced uint64 // the last write whose mode is Synced
	syncing    bool
	asleep     int // the writers that wait for syncEnded
	woken      int // those that have been signalled, and have not run yet
	err        error
}

func (p *publisher) init(snapshots *snapshot.List, syncLog func() error) {
	p.snapshots, p.syncLog, p.syncEnded.L = snapshots, syncLog, &p.mu
	p.durable.advanced = tree.NewSignal()
	p.durable.advance(snapshots.Committed.Load()) // Open has made it so
}

// add takes the writes after before, up to last, which are in the log and the memtable.
// Only one call may run at a time.
func (p *publisher) add(before, last uint64, mode Mode) {
	committed := &p.snapshots.Committed
	if mode != Synced && committed.CompareAndSwap(before, last) { // no earlier write is waiting
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
	case mode == Synced:
		p.lastSynced = last
		p.snapshots.Ordered.Store(last)
	case !committed.CompareAndSwap(before, last):
		p.snapshots.Ordered.Store(last)
	}
}

// await returns once the write seq is visible. After an error it never will be.
func (p *publisher) await(seq uint64) error {
	if p.snapshots.Committed.Load() >= seq {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.snapshots.Committed.Load() < seq {
		switch {
		case p.err != nil:
			return p.err
		case p.syncing || p.woken > 0:
			p.asleep++
			p.syncEnded.Wait()
			p.woken--
		default:
			p.sync()
		}
	}
	if !p.syncing && p.woken == 0 { // whoever is asleep has waited only for this writer to run
		p.wake(min(p.asleep, 1))
	}
	return nil
}

func (p *publisher) wake(writers int) {
	p.asleep -= writers
	p.woken += writers
	for range writers {
		p.syncEnded.Signal()
	}
}

// sync syncs the log, and publishes the writes that need no later sync. The caller holds mu.
func (p *publisher) sync() {
	p.syncing = true
	covered, written := p.snapshots.Ordered.Load(), p.lastSynced // a later write may still be in the log's buffer
	p.mu.Unlock()
	err := p.syncLog()
	p.mu.Lock()
	p.syncing, p.err = false, err
	switch {
	case err != nil:
		p.snapshots.Ordered.Store(0)
	case p.lastSynced <= covered:
		p.snapshots.Committed.Store(p.snapshots.Ordered.Load())
	default:
		p.snapshots.Committed.Store(covered)
	}
	if err == nil {
		p.durable.advance(written)
	}
	p.wake(p.asleep)
}
