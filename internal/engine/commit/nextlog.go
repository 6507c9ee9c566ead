package commit

import (
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/wal"
)

// It takes four syncs to create a log and list it in the manifest. So a goroutine does that while the
// active log still takes writes, from when its memtable is half full. The next log stays blank until
// a rotation writes its first record. That record, and not a manifest, seals the log before it.

// A nextLog is one attempt to make the next log ready.
type nextLog struct {
	done chan struct{} // closed once log or err is set
	log  *logFile
	err  error
}

// wait returns the outcome of the attempt. If n is nil, there is no log and no error.
func (n *nextLog) wait() (*logFile, error) {
	if n == nil {
		return nil, nil
	}
	<-n.done
	return n.log, n.err
}

// prepareLog starts an attempt unless there is one, and returns it. The caller holds mu.
func (p *Pipeline) prepareLog() *nextLog {
	if p.next == nil {
		next := &nextLog{done: make(chan struct{})}
		go func() {
			defer close(next.done)
			next.log, next.err = p.createLog()
		}()
		p.next = next
	}
	return p.next
}

// readyLog returns the next log. If there has been no attempt, or it has failed, it makes one. The caller holds mu.
func (p *Pipeline) readyLog() (*logFile, error) {
	if _, err := p.next.wait(); err != nil {
		p.next = nil
	}
	return p.prepareLog().wait()
}

// abandonNextLog closes the next log, if there is one. The manifest lists it until the next LogEdit. The caller holds mu.
func (p *Pipeline) abandonNextLog() {
	if log, _ := p.next.wait(); log != nil {
		_ = log.Close() // it is blank
	}
	p.next = nil
}

// createLog makes a blank log, and lists it in the manifest as the next one.
func (p *Pipeline) createLog() (*logFile, error) {
	if err := p.tree.Err(); err != nil {
		return nil, err
	}
	// Only the last log in the manifest may be blank, so the active one's first record must be durable.
	var edit tree.LogEdit
	if active := p.log.active.Load(); active != nil {
		if err := active.Sync(); err != nil {
			return nil, p.tree.RecordFailure(err)
		}
		edit.Synced = active.Synced(engine.Only)
	}
	log, err := p.newLog(nil, p.tree.Folder.Keys.Current())
	if err != nil {
		return nil, err
	}
	edit.Next, edit.NextKey = log.number, log.key
	if err := p.tree.Apply(tree.Edit{Logs: &edit}); err != nil {
		return nil, p.discardLog(log, err)
	}
	return log, nil
}

// newLog makes a synced log that no manifest lists yet. It is blank if start is nil. Only one call may run at a time.
func (p *Pipeline) newLog(start *recovery.Start, key *crypt.Key) (_ *logFile, err error) {
	// Once a later log is listed, watchers would take the first record of this one for a commit.
	if p.strayLog != "" {
		if err := p.tree.Folder.FS.Remove(p.strayLog); err != nil && !layout.IsMissing(err) {
			return nil, err
		}
		p.strayLog = ""
	}
	log := &logFile{number: p.tree.NewNumber(), key: key.NewFileKey()}
	path := p.tree.Folder.Numbered(layout.Log, log.number)
	if log.Writer, err = wal.Create(path, recovery.LogConfig(p.tree.Folder, manifest.Log{Number: log.number, Key: log.key})); err != nil {
		return nil, p.tree.RecordFailure(err)
	}
	if start != nil {
		err = log.Append(start.Encode())
	}
	if err == nil {
		err = log.Sync()
	}
	if err == nil {
		log.file, err = folder.Identify(p.tree.Folder.FS, path)
	}
	if err != nil {
		return nil, p.discardLog(log, err)
	}
	p.countWritten(int(log.Size()))
	log.Observe(engine.Only, p.tree.Memory, p.countWritten, p.Syncs.add)
	return log, nil
}

// discardLog closes a new log that err has made useless, and removes it unless the manifest may list it.
func (p *Pipeline) discardLog(log *logFile, err error) error {
	if err = errors.Join(err, log.Close()); !errors.Is(err, base.ErrFailed) {
		p.tree.Remove(layout.Log, log.number)
		p.strayLog = p.tree.Folder.Numbered(layout.Log, log.number)
	}
	return p.tree.RecordFailure(err)
}
