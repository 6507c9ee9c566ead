package commit

import (
	"cmp"
	"context"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// An ingestion is committed between two logs, by one manifest. That flushes the active memtable, adds the
// ingested tables to level 0, and lists a new log which starts after the ingestion's sequence numbers. So recovery,
// followers and backups see an ordinary flush, and a crash leaves all of it or none. Only watchers need to
// know more, and the new log's first record tells them. It is synced before any manifest lists the log.

// An Ingestion is a commit whose tables are written and synced.
type Ingestion struct {
	Tables     []*tree.Table // which share no key
	ValueFiles []manifest.ValueFile
	// Ranges has range tombstones that together hold all that the ingestion writes.
	Ranges entry.Batch
	// These count its writes.
	Bytes, Writes, Deletes uint64
}

// Ingest commits in, and reports whether it is visible. It may be so even with an error, if it is not known to be durable.
func (p *Pipeline) Ingest(ctx context.Context, in *Ingestion) (visible bool, _ error) {
	prepare := func() error {
		if err := p.holdReserveFor(in); err != nil {
			return err
		}
		return p.flushAhead(ctx)
	}
	if err := p.scheduler.WithSpace(ctx, prepare); err != nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkWritable(); err != nil {
		return false, err
	}
	p.credit = 0
	if err := p.holdReserveFor(in); err != nil {
		return false, err
	}
	if err := p.restart(ctx, in, nil); err != nil {
		return false, err
	}
	p.countCommit(in.Bytes, in.Writes, in.Deletes)
	err := p.tree.SyncManifest()
	if err == nil {
		p.publisher.durable.advance(p.tree.Snapshots.Committed.Load())
	}
	p.tree.MarkDue.Notify()
	return true, err
}

// flushAhead does, while writes go on, most of the work that they would otherwise have to wait for.
func (p *Pipeline) flushAhead(ctx context.Context) error {
	if err := p.scheduler.ClearBacklog(ctx); err != nil {
		return err
	}
	defer p.scheduler.Wake() // if ctx ends first, a flush goes on in the background
	const rounds = 3         // the fastest writers add as much during a flush as it has taken away
	for range rounds {
		if err := p.scheduler.FlushSealed(ctx); err != nil {
			return err
		}
		active := p.tree.Current().Active()
		if active.Size() < smallMemtableBytes {
			return nil
		}
		if err := p.Rotate(active); err != nil {
			return err
		}
	}
	return p.scheduler.FlushSealed(ctx)
}

func (p *Pipeline) holdReserveFor(in *Ingestion) error {
	return p.reserve.Hold(p.reserve.NeedWith(in.Tables, in.ValueFiles).Total)
}

// restart flushes every memtable, and goes on with a new log. One manifest does that, and adds in unless that is empty.
// Unless newKey is nil, that manifest and that log are the first to have it. If restart fails, the old log and memtable stay active.
func (p *Pipeline) restart(ctx context.Context, in *Ingestion, newKey *crypt.Key) error {
	if err := p.tree.SyncManifest(); err != nil { // it may hold an earlier ingestion, which sealLog takes for durable
		return err
	}
	p.abandonNextLog()
	start, err := p.sealLog()
	if err != nil {
		return err
	}
	if p.takenBack.Load() {
		if err := p.tree.StartEpoch(); err != nil {
			return err
		}
		p.takenBack.Store(false)
	}
	for _, t := range in.Tables {
		t.Rebase(start.BaseSeq + 1)
	}
	if in.Writes > 0 {
		start.BaseSeq += manifest.IngestionSeqs
		start.Ingested = in.Ranges.Data
	}
	log, err := p.newLog(&start, cmp.Or(newKey, p.tree.Folder.Keys.Current()))
	if err != nil {
		return err
	}
	restart := &tree.Restart{
		Memtable: memtable.NewAfter(engine.Only, p.tree.Memory, start.BaseSeq, int(p.tree.MemtableBytes)),
		Log:      log.synced(),
		Key:      newKey,
		Installed: func() {
			p.tree.Snapshots.Committed.Store(start.BaseSeq)
			p.activate(log)
		},
	}
	edit := tree.Edit{Written: in.Tables, ValueFiles: in.ValueFiles, Logs: new(tree.LogEdit), Restart: restart}
	if err := p.scheduler.FlushAll(ctx, edit); err != nil {
		restart.Memtable.Release()
		return p.discardLog(log, err)
	}
	return nil
}
