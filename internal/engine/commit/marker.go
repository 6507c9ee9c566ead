package commit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
)

const (
	// markInterval is the least time between two writes of the mark, and so about how far it lags.
	markInterval = 25 * time.Millisecond
	// markSyncDelay is how long news in the mark waits for its sync.
	markSyncDelay = 500 * time.Millisecond
)

// A marker keeps the store's mark up to date. It has a goroutine, so no commit waits for it.
type marker struct {
	pipeline  *Pipeline
	file      *mark.Writer
	stop      context.CancelFunc
	goroutine sync.WaitGroup
	failing   atomic.Bool
}

// markNews is the part of a mark that a power cut must not take back.
type markNews struct {
	log      manifest.Log
	expiries uint64
}

func (m *marker) start(p *Pipeline) (err error) {
	if m.file, err = mark.OpenWriter(p.tree.Folder, p.countWritten); err != nil {
		return err
	}
	m.pipeline = p
	// A follower must learn of a failed sync before it can try one of its own.
	p.tree.OnFailure(m.write)
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.write()
	synced := m.news()
	m.goroutine.Go(func() { m.run(ctx, synced) })
	return nil
}

func (m *marker) run(ctx context.Context, synced markNews) {
	var syncDue <-chan time.Time // nil while the disk has all the news
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.pipeline.tree.MarkDue:
			m.write()
		case <-syncDue:
			syncDue = nil
			if news := m.news(); m.succeeded(m.file.WriteSynced(m.current)) {
				synced = news
			}
		}
		if syncDue == nil && (m.news() != synced || m.failing.Load()) {
			syncDue = time.After(markSyncDelay)
		}
		// A follower takes a mark that stands still for a sign that the writer has died.
		if m.pipeline.hasUndecidedRecord() && !m.failing.Load() {
			m.pipeline.tree.MarkDue.Notify()
		}
		await(ctx, time.After(markInterval))
	}
}

// hasUndecidedRecord reports whether the log may hold a record that is neither acknowledged nor removed.
func (p *Pipeline) hasUndecidedRecord() bool {
	snapshots := &p.tree.Snapshots
	awaitsSync := snapshots.LastOrdered() > snapshots.Committed.Load()
	awaitsTruncation := p.takenBack.Load() && p.log.err() != nil
	return p.tree.Err() == nil && (awaitsSync || awaitsTruncation)
}

func (m *marker) news() (n markNews) {
	n.log = m.pipeline.log.active.Load().synced()
	if logs := m.pipeline.tree.Current().Logs; n.log.Synced <= logformat.FileHeaderBytes { // no durable record has sealed the log before it yet
		n.log = logs[max(len(logs)-2, 0)]
	}
	n.expiries = m.pipeline.tree.Snapshots.Clock.NewExpiries()
	return n
}

func (m *marker) current() mark.Mark {
	t := m.pipeline.tree
	return mark.Mark{
		Epoch: t.Epoch(), Log: m.news().log,
		Durable: m.pipeline.publisher.durable.load(), Acknowledged: t.Snapshots.Committed.Load(),
		Failed: t.Err() != nil, Clock: t.Snapshots.Clock.Readings(),
	}
}

func (m *marker) write() { m.succeeded(m.file.Write(m.current)) }

// succeeded logs the first of a series of errors. The store goes on without its mark, which holds no data.
func (m *marker) succeeded(err error) bool {
	if wasFailing := m.failing.Swap(err != nil); err != nil && !wasFailing {
		m.pipeline.tree.Logger.Warn("cannot write the mark", "error", err)
	}
	return err == nil
}

// close stops the marker. If the store has closed cleanly, the manifest says all that the mark does, so it removes the file.
func (m *marker) close(clean bool) {
	m.stop()
	m.goroutine.Wait()
	if !clean {
		m.succeeded(m.file.WriteSynced(m.current))
	}
	m.succeeded(m.file.Close())
	if clean {
		m.pipeline.tree.RemoveNamed(layout.Mark)
	}
}
