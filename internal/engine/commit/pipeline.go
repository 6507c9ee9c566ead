// Package commit is the write path. A batch is ordered: it is written to the log, and
// applied to the memtable. Once it is as durable as it asked to be, its last sequence
// number is published, which makes all of it visible to readers at once.
package commit

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/reserve"
	"github.com/siftdb/siftdb/internal/engine/scheduler"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/txn"
)

// Mode says how far a batch must have got when Commit returns.
type Mode int

// The modes.
const (
	Synced   Mode = iota // to the disk
	Written              // to the operating system
	Buffered             // to the log's buffer
)

// A Request is one batch on its way through the pipeline.
type Request struct {
	Batch entry.Batch
	Mode  Mode
	// Reads, unless nil, makes the commit fail if another write has changed what it lists.
	Reads *txn.ReadSet
	// Deleting lets the batch use the room that a full disk keeps for deletions, whatever it holds.
	Deleting bool

	// Order sets these, for Finish.
	lastSeq        uint64
	releaseReaders func() // that wait to see whether a transaction commits before an expiry
	delay          time.Duration
}

// A Pipeline commits batches. It is safe for concurrent use.
type Pipeline struct {
	Counters

	closing   context.Context // ends a stall when the store closes
	tree      *tree.Tree
	scheduler *scheduler.Scheduler
	reserve   *reserve.Reserve
	log       logWriter
	publisher publisher
	marker    marker

	checked     atomic.Bool                   // the store's files have been checked within checkInterval
	checkExpiry *time.Timer                   // clears checked
	refused     atomic.Pointer[refusedCommit] // the last one, until there is room or one that adds data succeeds

	// mu is held while a batch is ordered or the memtable is rotated. It guards the fields below.
	mu           sync.Mutex
	pendingDelay time.Duration // write delay that is still too short to sleep
	delayedUntil time.Time     // when the last sleep that was given to a writer ends
	credit       int           // how many more bytes the reserve has room to flush
	diskFull     bool          // no commit that adds data has been admitted since the disk was found full
	lostLog      uint64        // the number of the newest log that was found deleted or overwritten
	added        entry.Size    // what this process has put into the active memtable
	next         *nextLog      // nil until an attempt has started
	strayLog     string        // the path of a discarded log that may still exist; owned by the attempt, if one is running
	// takenBack says that a refused record may have been whole in the log. A follower may then have
	// given out its position, which the next write must not share. It may be read without mu.
	takenBack atomic.Bool
}

// Start resumes the tree's last log, whose records end at logBytes, or creates a log
// if there is none. Once closing is cancelled, the pipeline refuses writes, and the
// caller must call Close.
func Start(closing context.Context, s *scheduler.Scheduler, logBytes int64) (*Pipeline, error) {
	p := &Pipeline{closing: closing, tree: s.Tree, scheduler: s, reserve: s.Reserve}
	p.log.flushDue, p.log.syncDue = tree.NewSignal(), tree.NewSignal()
	p.publisher.init(&p.tree.Snapshots, func() error { return p.tree.RecordFailure(p.log.syncWritten()) })
	if err := p.reserve.Retry(func() error { return p.openLog(logBytes) }); err != nil {
		return nil, err
	}
	if err := p.marker.start(p); err != nil {
		return nil, errors.Join(err, p.log.active.Load().Close())
	}
	p.checkExpiry = time.AfterFunc(checkInterval, func() { p.checked.Store(false) })
	p.log.start(closing, p.tree)
	return p, nil
}

// Commit applies all of the request's batch, or none of it.
func (p *Pipeline) Commit(r *Request) error {
	if err := p.Order(r); err != nil {
		return err
	}
	return p.Finish(r)
}

// Order is the first half of Commit. It gives the batch its place in the log and the
// memtable, where only a failed sync can undo it. If it succeeds, the caller must call Finish.
func (p *Pipeline) Order(r *Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.checkWritable()
	if err == nil {
		err = p.admit(p.claimOf(r))
	}
	if err == nil {
		err = p.write(r, p.clearBacklog)
	}
	if err != nil && base.IsNoSpace(err) {
		err = p.orderOnFullDisk(r, err)
	}
	if err != nil {
		return err
	}
	if !p.diskFull && p.refused.Load() != nil {
		p.refused.Store(nil)
	}
	r.delay = p.takeDelay()
	return nil
}

// Finish is the second half of Commit. It waits until the batch is visible.
func (p *Pipeline) Finish(r *Request) error {
	err := p.publisher.await(r.lastSeq)
	r.releaseReaders()
	p.tree.Changed.Notify()
	p.tree.MarkDue.Notify()
	if r.delay > 0 {
		p.stall(func() { time.Sleep(r.delay) })
	}
	return err
}

// Await returns once the writes up to seq are visible. After an error, some never will be.
func (p *Pipeline) Await(seq uint64) error { return p.publisher.await(seq) }

// awaitAll is Await for every write in the active memtable. The caller holds mu.
func (p *Pipeline) awaitAll() error { return p.Await(p.tree.Current().Active().LastSeq()) }

// write orders r. If that needs a new memtable, it first calls beforeRotation.
func (p *Pipeline) write(r *Request, beforeRotation func() error) (err error) {
	if err := p.checkOpen(); err != nil {
		return err
	}
	if r.Reads != nil {
		if err := r.Reads.Validate(p.tree); err != nil {
			return err
		}
	}
	var need entry.Size
	need.Add(r.Batch)
	// An empty memtable takes a batch of any size.
	if active := p.tree.Current().Active(); active.Fullness(need) > 1 && active.Writes() > 0 {
		if err := beforeRotation(); err != nil {
			return err
		}
		if err := p.rotate(); err != nil {
			return err
		}
		defer p.scheduler.Wake()
	}
	// This check is the last, since readers may wait from here until the writes are visible.
	if r.releaseReaders, err = r.Reads.ValidateExpiry(&p.tree.Snapshots.Clock); err != nil {
		return err
	}
	if err := p.appendToLog(r); err != nil {
		r.releaseReaders()
		return err
	}
	v := p.tree.Current()
	before := v.Active().LastSeq()
	deletes := v.Active().Apply(r.Batch)
	r.lastSeq = before + uint64(r.Batch.Count)
	p.publisher.add(before, r.lastSeq, r.Mode)
	p.tree.MarkDue.Notify()

	p.noteAdded(need)
	p.countCommit(uint64(need.Bytes), uint64(need.Writes), uint64(deletes))
	p.pendingDelay += p.scheduler.WriteDelay(v, need)
	return nil
}

func (p *Pipeline) appendToLog(r *Request) error {
	if err := p.tree.SyncManifest(); err != nil {
		return err
	}
	if p.takenBack.Load() {
		if err := p.tree.StartEpoch(); err != nil {
			return err
		}
	}
	if r.Mode == Buffered && !p.reserve.Buffered.Load() {
		p.reserve.Buffered.Store(true)
	}
	p.tree.Current().Active().Prefetch(r.Batch.Data) // the memory loads while the log is written
	mode := r.Mode
	if p.diskFull { // the reserve has no room for deletions that wait in memory
		mode = min(mode, Written)
	}
	err := p.log.append(r.Batch.Data, mode)
	if takenBack := err != nil && !base.IsNoSpace(err); takenBack != p.takenBack.Load() { // a full disk cuts the record short
		p.takenBack.Store(takenBack)
		p.tree.MarkDue.Notify()
	}
	return p.tree.RecordFailure(err)
}

// takeDelay returns how long the writer should sleep. It adds up short delays,
// since a sleep cannot be much under a millisecond. Each sleep starts where the
// previous writer's ends, so that more writers do not mean more throughput.
func (p *Pipeline) takeDelay() time.Duration {
	const longest = 100 * time.Millisecond
	if p.pendingDelay < time.Millisecond {
		return 0
	}
	pause := max(time.Until(p.delayedUntil), 0) + min(p.pendingDelay, longest)
	p.pendingDelay, p.delayedUntil = 0, time.Now().Add(pause)
	return pause
}

// stall calls wait, and counts the time that it takes in Stalled.
func (p *Pipeline) stall(wait func()) {
	start := time.Now()
	wait()
	p.Stalled.Add(uint64(time.Since(start)))
}

// Sync makes every committed batch survive a power cut.
func (p *Pipeline) Sync() error {
	if err := p.check(); err != nil {
		return err
	}
	committed := p.tree.Snapshots.Committed.Load()
	err := p.reserve.Retry(func() error { return p.tree.RecordFailure(p.log.sync()) })
	if err == nil && p.publisher.durable.load() < p.tree.Current().FlushedSeq { // only the manifest holds an ingestion
		err = p.tree.SyncManifest()
	}
	if err == nil {
		p.publisher.durable.advance(committed)
		p.tree.MarkDue.Notify()
	}
	return err
}

// Err returns why writes are failing, or nil.
func (p *Pipeline) Err() error {
	return cmp.Or(p.check(), p.tree.SyncManifest(), p.log.err(), p.scheduler.Err(), p.refusal())
}

// countWritten counts bytes that were written to a log or to the mark.
func (p *Pipeline) countWritten(bytes int) { p.tree.TreeBytesWritten.Add(uint64(bytes)) }
