package commit

import (
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/wal"
)

// smallMemtableBytes is the size under which a memtable is not worth a flush of its own. Close
// leaves it for the next Open to replay, and an ingestion flushes it as part of its commit.
const smallMemtableBytes = 1 << 20

// openLog continues the tree's last log, whose records end at logBytes, or starts
// a log if there is none. A log that was not closed is left only on a full disk,
// where Open cannot flush it.
func (p *Pipeline) openLog(logBytes int64) (err error) {
	logs := p.tree.Current().Logs
	if len(logs) == 0 {
		return p.rotate()
	}
	last := logs[len(logs)-1]
	log, path := &logFile{number: last.Number, key: last.Key}, p.tree.Folder.Numbered(layout.Log, last.Number)
	if log.file, err = folder.Identify(p.tree.Folder.FS, path); err != nil {
		return err
	}
	if log.file.Size() != last.Synced {
		if err := recovery.MendTail(p.tree.Folder, last, logBytes); err != nil {
			return p.tree.RecordFailure(err)
		}
	}
	last.Synced = logBytes
	if log.Writer, err = wal.Resume(path, recovery.LogConfig(p.tree.Folder, last)); err != nil {
		return p.tree.RecordFailure(err)
	}
	log.Observe(engine.Only, p.tree.Memory, p.countWritten, p.Syncs.add)
	p.log.active.Store(log)
	return nil
}

// noteAdded has the next log made ready once this process has filled half of the room that it found in
// the active memtable. So a store that takes only a few writes makes none.
func (p *Pipeline) noteAdded(size entry.Size) {
	p.added.Bytes += size.Bytes
	p.added.Writes += size.Writes
	if p.next == nil && p.tree.Current().Active().Fullness(p.added) > 1 {
		p.prepareLog()
	}
}

// clearBacklog is the write stall: it returns once another memtable may be sealed.
func (p *Pipeline) clearBacklog() (err error) {
	if p.scheduler.MustStall() {
		p.stall(func() { err = p.scheduler.ClearBacklog(p.closing) })
	}
	return err
}

// Rotate seals mem and starts a new memtable and log, unless mem is empty or is sealed already.
func (p *Pipeline) Rotate(mem *memtable.Versioned) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if due, _ := p.rotationIsDue(mem); due {
		next := p.prepareLog()
		p.mu.Unlock()
		_, _ = next.wait() // after a failure, rotate tries again
		p.mu.Lock()
	}
	if due, err := p.rotationIsDue(mem); !due {
		return err
	}
	if err := p.clearBacklog(); err != nil && (!base.IsNoSpace(err) || !shrinksBacklog(mem)) {
		return err
	}
	return p.reserve.Retry(p.rotate)
}

func (p *Pipeline) rotationIsDue(mem *memtable.Versioned) (bool, error) {
	err := p.checkOpen()
	return err == nil && mem == p.tree.Current().Active() && mem.Writes() > 0, err
}

// rotate seals the active memtable and its log, and starts a new memtable and the
// next log. If that is ready, it makes one sync at most. If it fails, the old ones stay active.
func (p *Pipeline) rotate() error {
	log, err := p.readyLog()
	if err != nil {
		return err
	}
	start, err := p.sealLog()
	if err != nil {
		return err
	}
	if err := log.Append(start.Encode()); err != nil {
		return err
	}
	// There is no way back, since even a write that fails may put the record into the file.
	flushErr := log.Flush()
	p.tree.Rotate(memtable.NewAfter(engine.Only, p.tree.Memory, start.BaseSeq, int(p.tree.MemtableBytes)), start.PreviousBytes)
	p.activate(log)
	if flushErr != nil {
		p.log.flushDue.Notify()
	}
	return nil
}

// sealLog makes all of the active log durable and visible, if there is one. It returns the first record for the next.
func (p *Pipeline) sealLog() (start recovery.Start, _ error) {
	if old := p.log.active.Load(); old != nil {
		// Without this sync, a power cut could keep a write in the new log and lose an earlier one in the old.
		if err := old.Sync(); err != nil {
			return start, p.tree.RecordFailure(err)
		}
		if err := p.awaitAll(); err != nil { // a flush must find only visible writes
			return start, err
		}
		start.PreviousBytes = old.Size()
	}
	start.BaseSeq = p.tree.Snapshots.Committed.Load()
	p.publisher.durable.advance(start.BaseSeq)
	return start, nil
}

// activate makes log take the writes, and closes the sealed one.
func (p *Pipeline) activate(log *logFile) {
	old := p.log.active.Swap(log)
	p.next, p.added, p.log.unsynced = nil, entry.Size{}, 0
	if old != nil {
		if err := old.Close(); err != nil { // all of it is synced
			p.tree.Logger.Warn("cannot close a sealed log", "error", err)
		}
	}
}

// SyncedLog syncs the active log if it can, and returns how much of it is known to be synced.
func (p *Pipeline) SyncedLog() manifest.Log {
	_ = p.tree.RecordFailure(p.log.sync())
	return p.log.active.Load().synced()
}
