package commit

import (
	"encoding/binary"
	"errors"
	"io/fs"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/wal"
)

// flushOnCloseBytes is the size from which Close flushes the memtable. For a
// smaller one, replaying the log at the next Open is cheaper than one more table.
const flushOnCloseBytes = 1 << 20

// openLog continues the tree's last log, whose records end at logBytes, or starts
// a log if there is none. A log that was not closed is left only on a full disk,
// where Open cannot flush it.
func (p *Pipeline) openLog(logBytes int64) (err error) {
	logs := p.tree.Current().Logs
	if len(logs) == 0 {
		return p.rotate(entry.Size{})
	}
	last := logs[len(logs)-1]
	path := p.tree.Folder.Numbered(layout.Log, last.Number)
	if p.log.file, err = folder.Identify(p.tree.Folder.FS, path); err != nil {
		return err
	}
	var w *wal.Writer
	if c := (wal.Config{FS: p.tree.Folder.FS, Number: last.Number, Synced: last.Synced}); p.log.file.Size() == last.Synced {
		w, err = wal.Resume(path, c)
	} else {
		w, err = wal.Recover(engine.Only, path, c, logBytes)
	}
	if err == nil {
		w.OnSync(engine.Only, p.Syncs.add)
	}
	p.log.writer.Store(w)
	p.log.closedBytes.Store(-logBytes)
	return p.tree.RecordFailure(err)
}

func (p *Pipeline) rotateIfFull(need entry.Size, beforeRotation func() error) (rotated bool, err error) {
	if p.tree.Current().Active().Fits(engine.Only, need) {
		return false, nil
	}
	if err = beforeRotation(); err == nil {
		err = p.rotate(need)
	}
	if err == nil {
		p.shrinkLater()
	}
	return err == nil, err
}

// clearBacklog is the write stall: it returns once another memtable may be sealed.
func (p *Pipeline) clearBacklog() (err error) {
	if p.scheduler.MustStall() {
		p.stall(func() { err = p.scheduler.ClearBacklog(p.closing) })
	}
	return err
}

// Rotate seals mem and starts a new memtable and log, unless mem is empty or is sealed already.
func (p *Pipeline) Rotate(mem *memtable.Table) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkOpen(); err != nil || mem != p.tree.Current().Active() || mem.Writes() == 0 {
		return err
	}
	if err := p.clearBacklog(); err != nil {
		return err
	}
	return p.rotate(entry.Size{})
}

// rotate seals the active memtable and its log, and starts a new memtable, with
// room for need, and a new log. If it fails, the old ones stay active.
func (p *Pipeline) rotate(need entry.Size) error {
	// The old log is synced first. Otherwise a power cut could keep a write in the
	// new log and lose an earlier one in the old.
	old, edit := p.log.writer.Load(), tree.Edit{}
	if old != nil {
		if err := p.awaitAll(); err != nil { // a flush must find only visible writes
			return err
		}
		if err := old.Sync(); err != nil {
			return p.tree.RecordFailure(err)
		}
		edit.LogSynced = old.Size()
		p.publisher.durable.advance(p.tree.Snapshots.Committed.Load())
	}
	baseSeq, number := p.tree.Snapshots.Committed.Load(), p.tree.NewNumber()
	path := p.tree.Folder.Numbered(layout.Log, number)
	w, err := wal.Create(path, wal.Config{FS: p.tree.Folder.FS, Number: number})
	if err != nil {
		return p.tree.RecordFailure(err)
	}
	// A log's first record is the sequence number of the last write before the log.
	if err = w.Append(binary.LittleEndian.AppendUint64(nil, baseSeq)); err == nil {
		err = w.Sync()
	}
	var file fs.FileInfo
	if err == nil {
		file, err = folder.Identify(p.tree.Folder.FS, path)
	}
	if err == nil {
		edit.Memtable, edit.Log = p.tree.NewMemtable(baseSeq, int(p.tree.MemtableBytes), need), manifest.Log{Number: number, Synced: w.Size()}
		err = p.tree.Apply(edit)
	}
	if err != nil {
		if err = errors.Join(err, w.Close()); !errors.Is(err, base.ErrFailed) {
			p.tree.Remove(layout.Log, number)
		}
		return p.tree.RecordFailure(err)
	}
	p.log.file = file
	w.OnSync(engine.Only, p.Syncs.add)
	if p.log.writer.Store(w); old != nil {
		p.log.closedBytes.Add(edit.LogSynced + old.Padding(engine.Only))
		p.log.unsynced = 0
		if err := old.Close(); err != nil { // all of it is synced
			p.tree.Logger.Warn("cannot close a sealed log", "error", err)
		}
	}
	return nil
}

// SyncedLog syncs the active log if it can, and returns how much of it is known to be synced.
func (p *Pipeline) SyncedLog() manifest.Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	logs := p.tree.Current().Logs
	active := logs[len(logs)-1]
	if p.Sync() == nil {
		active.Synced = p.log.writer.Load().Size()
	}
	return active
}
