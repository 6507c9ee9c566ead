package commit

import (
	"math"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/scheduler"
	"github.com/siftdb/siftdb/memtable"
)

// A commit is admitted only while the store's reserve has room to flush it, and to free space afterwards.
// Package reserve has the reasons. The caller of each unexported method here holds mu.

// A claim is what a commit asks of the disk.
type claim struct {
	bytes    int
	deleting bool // it may use the reserve's room for deletions
}

// claimOf returns r's claim. Until the disk has been found full, a deletion keeps the reserve whole like any other commit.
func (p *Pipeline) claimOf(r *Request) claim {
	return claim{len(r.Batch.Data), p.diskFull && (r.Deleting || r.Batch.OnlyDeletes())}
}

// floor returns the size that the reserve must have for c, and how many more bytes that admits.
func (p *Pipeline) floor(c claim) (bytes uint64, step int) {
	need := p.reserve.Need(c.bytes)
	if c.deleting {
		return need.Work, 0
	}
	return need.Total, int(need.Step)
}

// admit returns an error if there is no room for c beside the reserve.
func (p *Pipeline) admit(c claim) error {
	if c.bytes < p.credit {
		p.credit -= c.bytes
		return nil
	}
	p.credit = 0
	if err := p.checkOpen(); err != nil {
		return err
	}
	floor, step := p.floor(c)
	err := p.reserve.Hold(floor)
	if err == nil && !c.deleting {
		p.credit, p.diskFull = step, false
	}
	return err
}

// MakeRoom returns an error if a commit that adds this many bytes would be refused now, because the disk is full.
// It first frees what space it can. It also sets the reserve's Spare to spare.
func (p *Pipeline) MakeRoom(bytes int, spare uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reserve.Spare.Swap(spare) < spare {
		p.credit = 0
	}
	c := claim{bytes: bytes}
	err := p.admit(c)
	if base.IsNoSpace(err) {
		err = p.retryWithRoom(c, err, func() error { return p.admit(c) })
	}
	return err
}

// TrimReserve sets the spare bytes as MakeRoom does, and leaves to another store on the disk what the reserve holds beyond its need.
func (p *Pipeline) TrimReserve(spare uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checkOpen() == nil {
		p.credit = 0
		p.reserve.Spare.Store(spare)
		p.reserve.Spend(math.MaxInt64, p.reserve.Need(0).Total)
	}
}

// orderOnFullDisk orders r, which has failed with full for lack of space, if room can be found.
func (p *Pipeline) orderOnFullDisk(r *Request, full error) error {
	write := func() error {
		return p.write(r, func() error {
			if p.scheduler.MustStall() { // the backlog cannot be cleared during a pause
				return full
			}
			return nil
		})
	}
	p.diskFull = true
	c := p.claimOf(r)
	err := p.retryWithRoom(c, full, func() error {
		if err := p.admit(c); err != nil {
			return err
		}
		return write()
	})
	// The reserve may be below the floor for deletions. Range deletions that surely free much may then borrow all of it.
	if base.IsNoSpace(err) && c.deleting && p.checkWritable() == nil && p.deletesMuch(r.Batch) {
		p.reserve.Lend(func() { err = write() })
	}
	if base.IsNoSpace(err) && p.refused.Swap(&refusedCommit{c, err}) == nil {
		p.tree.Logger.Error("the disk is full, so writes are refused", "error", err)
	}
	return err
}

// A refusedCommit is one for which a full disk had no room.
type refusedCommit struct {
	claim
	err error
}

// refusal returns the error of the last commit that was refused, until the disk has room for it. Its caller need not hold mu.
func (p *Pipeline) refusal() error {
	last := p.refused.Load()
	if last == nil {
		return nil
	}
	if floor, _ := p.floor(last.claim); !p.reserve.HasRoom(floor, uint64(last.bytes)) {
		return last.err
	}
	p.refused.CompareAndSwap(last, nil)
	return nil
}

// retryWithRoom calls attempt, which has failed with err, until it no longer finds the disk full. Between the calls it first
// spends what the reserve holds above c's floor. When that is gone, it has the scheduler free space. A deletion
// waits for as many rounds of that as get something done, and any other commit for one.
func (p *Pipeline) retryWithRoom(c claim, err error, attempt func() error) error {
	for mayFree := true; p.checkOpen() == nil; {
		p.diskFull, p.credit = true, 0
		edits := p.scheduler.Edits()
		if refusal := p.checkWritable(); refusal != nil {
			err = refusal
		} else { // the unfinished output of a job may have taken the last free space
			p.scheduler.Pause(p.closing, func() { err = attempt() })
		}
		if !base.IsNoSpace(err) || p.checkOpen() != nil {
			return err
		}
		if floor, _ := p.floor(c); p.reserve.Spend(uint64(c.bytes), floor) {
			continue
		}
		if !mayFree {
			return err
		}
		p.sealAndFreeSpace(c)
		if p.scheduler.Edits() == edits {
			return err
		}
		mayFree = c.deleting
	}
	return err
}

// sealAndFreeSpace seals the active memtable if its flush may help c, and has the scheduler free some space.
func (p *Pipeline) sealAndFreeSpace(c claim) {
	p.credit = 0 // the reserve may not get all of its space back
	active, worth := p.scheduler.WorthFlushing(compaction.Budget{DiskFull: true})
	maySeal := active != nil && (p.tree.Current().Sealed() <= scheduler.MaxSealed || shrinksBacklog(active))
	if maySeal && active.Writes() > 0 && (worth || c.deleting) {
		if err := p.reserve.Retry(p.rotate); err != nil {
			p.tree.Logger.Warn("cannot start a new log", "error", err)
		}
	}
	p.scheduler.FreeSpace(p.closing)
}

// shrinksBacklog reports whether a full disk should seal mem however many memtables wait. Their
// flush leaves out what sealed range deletions hide, and may not fit otherwise.
func shrinksBacklog(mem *memtable.Versioned) bool { return mem.RangeTombstones() != nil }

// deletesMuch reports whether the range deletions of b cover a tenth of the store.
func (p *Pipeline) deletesMuch(b entry.Batch) bool {
	v, err := p.tree.Pin()
	if err != nil {
		return false
	}
	defer v.Unpin()
	var deleted uint64
	for w := range entry.Writes(b.Data) {
		if w.Kind == entry.RangeTombstone {
			deleted += v.DataBytesIn(w.Range())
		}
	}
	return deleted > v.DataBytes()/10
}
