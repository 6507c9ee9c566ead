package commit

import (
	"cmp"
	"context"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// checkInterval is for how long a check of the store's files counts. Writes to a
// log that has been deleted succeed, so only a check can notice that.
const checkInterval = 500 * time.Millisecond

// checkWritable returns an error if the store takes no writes. It checks the store's files if the last check
// no longer counts. So a busy store checks twice a second, and an idle one not at all. The caller holds mu.
func (p *Pipeline) checkWritable() error {
	if err := p.checkOpen(); err != nil || p.checked.Load() {
		return err
	}
	return p.checkFiles(p.closing)
}

func (p *Pipeline) checkOpen() error {
	if p.closing.Err() != nil {
		return base.ErrClosed
	}
	return p.tree.Err()
}

// checkFiles returns an error if writes would not be found by the next Open.
// If only the manifest or logs are gone, it writes their data again.
func (p *Pipeline) checkFiles(ctx context.Context) error {
	lost := p.findLostLog()
	rewrite, err := p.tree.CheckFiles(lost)
	switch {
	case rewrite:
		p.tree.Logger.Warn("the manifest or a log was deleted or overwritten, so the store writes its data again", "folder", p.tree.Folder.Dir)
		err = p.rewrite(ctx, lost)
	case !lost:
		err = nil // a check that cannot be made, as for lack of descriptors, is no reason to refuse a write
	}
	if err = cmp.Or(p.tree.Err(), err); err == nil {
		p.reserve.Check()
		p.credit = 0
		p.checked.Store(true)
		p.checkExpiry.Reset(checkInterval)
	}
	return err
}

// findLostLog reports whether a log that has not been flushed is deleted or overwritten.
// The loss of the next log counts as that of the active one, since a rotation mends both.
func (p *Pipeline) findLostLog() bool {
	f, logs := p.tree.Folder, p.tree.Current().Logs
	for _, sealed := range logs[:len(logs)-1] {
		if _, err := f.FS.Stat(f.Numbered(layout.Log, sealed.Number)); layout.IsMissing(err) {
			p.lostLog = max(p.lostLog, sealed.Number)
		}
	}
	active := p.log.active.Load()
	if p.nextLogIsLost() {
		p.abandonNextLog()
		p.lostLog = active.number
	}
	if active.isLost(f) {
		p.lostLog = active.number
	}
	return p.lostLog >= p.tree.Current().Logs[0].Number // a flush may have just removed a sealed one
}

// nextLogIsLost looks at the next log once the manifest lists one, so it seldom has to wait for it.
func (p *Pipeline) nextLogIsLost() bool {
	if p.tree.Current().NextLog == 0 {
		return false
	}
	log, _ := p.next.wait()
	return log != nil && log.isLost(p.tree.Folder)
}

// rewrite saves a new manifest. If a log is lost, it does that by flushing the log's memtable.
func (p *Pipeline) rewrite(ctx context.Context, logLost bool) error {
	if !logLost {
		return p.reserve.Retry(func() error { return p.tree.Apply(tree.Edit{}) })
	}
	if p.lostLog == p.log.active.Load().number {
		// This closes the lost log, which frees its space for the flush.
		if err := p.reserve.Retry(p.rotate); err != nil {
			return err
		}
	}
	return p.scheduler.FlushSealed(ctx)
}

// check is checkWritable for a caller that does not hold mu. It does not wait for a
// commit, which makes the same check.
func (p *Pipeline) check() error {
	if p.checked.Load() || !p.mu.TryLock() {
		return p.checkOpen()
	}
	defer p.mu.Unlock()
	return p.checkWritable()
}
