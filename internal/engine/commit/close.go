package commit

import (
	"cmp"
	"context"
	"time"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Close syncs the log and records its length in the manifest, so that the next
// Open knows that a shorter log is damaged. It records the clock too, if a value has been seen to expire.
// Background work must have ended. The store began to close at the time start.
func (p *Pipeline) Close(start time.Time) (err error) {
	defer func() { p.marker.close(err == nil) }()
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.awaitAll() // the log remembers a failure, and closing it returns that
	p.log.goroutines.Wait()
	defer p.checkExpiry.Stop()
	ctx := context.WithoutCancel(p.closing)
	var checkErr error
	if p.tree.Err() == nil {
		checkErr = p.checkFiles(ctx)
	}
	if p.tree.Err() == nil {
		if err := p.flushForClose(ctx); err != nil { // nothing is lost, since the logs are kept
			p.tree.Logger.Warn("cannot flush on closing", "error", err)
		}
	}
	p.abandonNextLog()
	w, v := p.log.active.Load(), p.tree.Current()
	_ = p.reserve.Retry(w.Sync) // Close returns the error
	if err := cmp.Or(p.tree.RecordFailure(w.Close()), checkErr); err != nil {
		return err
	}
	if w.Size() != v.Logs[len(v.Logs)-1].Synced || v.NextLog != 0 || p.tree.Snapshots.Clock.NewExpiries() > 0 {
		edit := tree.Edit{Logs: &tree.LogEdit{Synced: w.Size()}}
		if err := p.reserve.Retry(func() error { return p.tree.Apply(edit) }); err != nil {
			return err
		}
	}
	if p.tree.Err() == nil {
		p.scheduler.CompactOnClose(ctx, start)
		p.reserve.Trim()
	}
	err = cmp.Or(p.tree.Err(), p.tree.SyncManifest())
	_ = p.tree.RemoveObsolete() // the next Open removes what is left
	return err
}

// flushForClose flushes the sealed memtables. It also flushes the active one if that is
// large or would free much space, unless it would have to wait for a compaction.
func (p *Pipeline) flushForClose(ctx context.Context) error {
	if err := p.scheduler.FlushSealed(ctx); err != nil || p.scheduler.MustStall() {
		return err
	}
	if p.tree.Current().Active().Size() < smallMemtableBytes {
		if _, worth := p.scheduler.WorthFlushing(compaction.Budget{Idle: true}); !worth {
			return nil
		}
	}
	if err := p.reserve.Retry(p.rotate); err != nil {
		return err
	}
	return p.scheduler.FlushSealed(ctx)
}
