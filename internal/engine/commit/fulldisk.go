package commit

import (
	"cmp"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
)

// On a full disk, a deletion cannot be logged, and the compaction that would free
// its space has no room for its output. The store's reserve breaks that circle.
// Writers and the scheduler are held off while it is in use, or they would fill it.

const (
	// maxDeletionBytes is the largest batch with a range deletion that may use the reserve.
	maxDeletionBytes = 8 << 10
	// failedAttemptRetry is how long after an attempt that freed nothing another is made,
	// unless a new range deletion comes. Each attempt lets other programs take the reserve.
	failedAttemptRetry = time.Minute
)

// A failedAttempt remembers the last attempt to free space, if that freed none.
type failedAttempt struct {
	tombstoneSeq uint64 // of the newest range tombstone that it could use
	at           time.Time
}

// retryOnFullDisk orders r, which has failed with err for lack of space, if space can be found.
// The caller holds mu.
func (p *Pipeline) retryOnFullDisk(r *Request, err error) error {
	if refusal := cmp.Or(p.checkOpen(), p.checkIfDue()); refusal != nil && (!base.IsNoSpace(refusal) || p.logIsLost()) {
		return err
	}
	if !p.mayUseReserve(r.Batch) {
		switch freed := p.freeSpace(); {
		case p.checkIfDue() != nil:
			return err
		case freed:
			return p.write(r, p.clearBacklog)
		}
		return p.retryBetweenJobs(r, err)
	}
	p.withReserve(func() {
		if err = p.write(r, noStall); err == nil {
			if deleted, worth := p.usableTombstones(); worth {
				p.dropDeleted(deleted)
			}
		}
	})
	return err
}

// retryBetweenJobs tries r again once no flush or compaction runs. The unfinished output of one
// may have taken the last free space, which returns when it ends, whether or not it succeeds.
func (p *Pipeline) retryBetweenJobs(r *Request, full error) error {
	err := full
	p.scheduler.Pause(p.closing, func() {
		err = p.write(r, func() error {
			if p.scheduler.MustStall() { // the backlog cannot be cleared during a pause
				return full
			}
			return nil
		})
	})
	return err
}

// logIsLost reports whether the active log is known to be deleted or overwritten.
func (p *Pipeline) logIsLost() bool {
	logs := p.tree.Current().Logs
	return p.lostLog == logs[len(logs)-1].Number
}

// mayUseReserve reports whether b is a small batch that deletes a range. The second
// half of the reserve is kept for one that deletes a tenth of the store, so that
// deletions which free nothing cannot use it all up.
func (p *Pipeline) mayUseReserve(b entry.Batch) bool {
	if len(b.Data) > maxDeletionBytes {
		return false
	}
	v, err := p.tree.Pin()
	if err != nil {
		return false
	}
	defer v.Unpin()
	var deleted uint64
	for w := range entry.Writes(b.Data) {
		if w.Kind == entry.RangeTombstone {
			if deleted += v.DataBytesIn(w.Range()); !p.tree.ReserveIsLow() || deleted >= v.DataBytes()/10 {
				return true
			}
		}
	}
	return false
}

func noStall() error { return nil }

// FreeSpace is for when the disk is full. It frees the space of deleted ranges and
// of the garbage in value files, and reports whether there was any.
func (p *Pipeline) FreeSpace() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkOpen() == nil && p.freeSpace()
}

func (p *Pipeline) freeSpace() (freed bool) {
	if deleted, worth := p.usableTombstones(); worth {
		p.withReserve(func() { freed = p.dropDeleted(deleted) })
	}
	return freed
}

func (p *Pipeline) withReserve(work func()) {
	p.scheduler.Pause(p.closing, func() { p.tree.WithReserve(work) })
}

// usableTombstones returns the range tombstones that every reader sees. It reports whether they or the
// value files may free some space, which is not so if an attempt with them has just freed nothing.
func (p *Pipeline) usableTombstones() (_ *rangedel.Set, worth bool) {
	if p.awaitAll() != nil { // the memtable has writes that no reader may see
		return nil, false
	}
	deleted, err := p.scheduler.DeletedRanges()
	if err != nil {
		p.tree.Logger.Warn("cannot look for deleted ranges", "error", err)
	}
	if deleted.MaxSeq() == p.lastFailure.tombstoneSeq && time.Since(p.lastFailure.at) < failedAttemptRetry {
		return nil, false
	}
	return deleted, deleted != nil || p.scheduler.HasValueGarbage()
}

// dropDeleted removes what the tombstones hide, and reports whether the store has shrunk.
func (p *Pipeline) dropDeleted(deleted *rangedel.Set) bool {
	before := p.tree.Current().DataBytes()
	// A tombstone must be durable before what it hides is removed.
	err := p.tree.RecordFailure(p.log.sync())
	if err == nil {
		err = p.scheduler.DropDeleted(p.closing, deleted)
	}
	if active := p.tree.Current().Active(); err == nil && active.RangeTombstones(engine.Only) != nil {
		if err = p.rotate(); err == nil {
			err = p.scheduler.DropDeleted(p.closing, deleted)
		}
	}
	if err != nil && !base.IsNoSpace(err) {
		p.tree.Logger.Error("cannot free the space of deleted ranges", "error", err)
	}
	if p.tree.Current().DataBytes() >= before {
		p.lastFailure = failedAttempt{deleted.MaxSeq(), time.Now()}
		return false
	}
	p.scheduler.Restart()
	return true
}
