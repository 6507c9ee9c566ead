// Package follower keeps a tree up to date with a store that another process may be writing.
//
// It reads the manifest, opens every file that is listed there, and reads the logs as they
// grow. An open file stays readable after the writer has removed it. So a follower
// needs only read permission, and never holds the writer up.
//
// It looks for news in the checksums that end the manifest and the history. A bad record at the end of a log is a
// write in progress, unless a later record or the mark says that it was synced. After a failed write the writer cuts
// its log, so the follower checks its last record each time, and reads that log again if the record has changed.
package follower

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// pollInterval is how often a follower looks for new commits by itself.
const pollInterval = 40 * time.Millisecond

// A Follower is safe for concurrent use.
type Follower struct {
	tree    *tree.Tree
	folder  *folder.Handle
	poller  sync.WaitGroup
	lastErr atomic.Pointer[error]

	// turn is held by the refresh that is running, and guards the fields below.
	// It is a channel so that a wait for it can be cancelled.
	turn   chan struct{}
	logs   map[uint64]*log
	state  *manifest.State // the manifest of the current version
	stamps stamps          // of the files from which the current version was made
	// settled is a position that the store can no longer take back.
	settled history.Position
}

// Start fills an empty tree from its folder, and keeps it up to date until ctx ends. After that, the caller must call Close.
func Start(ctx context.Context, t *tree.Tree, h *folder.Handle) (*Follower, error) {
	f := &Follower{tree: t, folder: h, turn: make(chan struct{}, 1), logs: map[uint64]*log{}}
	if err := f.Refresh(ctx); err != nil {
		f.Close()
		return nil, err
	}
	f.poller.Go(func() {
		for tick := time.Tick(pollInterval); t.Err() == nil; {
			select {
			case <-tick:
				_ = f.Refresh(ctx) // Err reports a failure
			case <-ctx.Done():
				return
			}
		}
	})
	return f, nil
}

// Refresh makes the tree show every commit that has reached the operating system.
func (f *Follower) Refresh(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := f.tree.Err()
	if err == nil {
		err = f.tree.RecordFailure(f.catchUp(ctx))
	}
	if ctx.Err() == nil {
		if err != nil && f.Err() == nil {
			f.tree.Logger.Warn("cannot follow the store", "error", err)
		}
		f.lastErr.Store(&err)
		if err != nil {
			f.tree.Changed.Notify()
		}
	}
	return err
}

// Err returns why the last refresh failed, or nil.
func (f *Follower) Err() error {
	if err := f.lastErr.Load(); err != nil {
		return *err
	}
	return nil
}

// catchUp repeats a failed attempt if the writer has moved on meanwhile, since it may have
// removed a file. The files that an attempt has opened stay open for the next.
func (f *Follower) catchUp(ctx context.Context) error {
	if taken, err := f.folder.PathTaken(); taken || err != nil {
		return cmp.Or[error](err, otherStoreError{f.folder.Dir})
	}
	now, err := readStamps(f.folder.Folder)
	for err == nil {
		before := now
		attemptErr := f.attempt(ctx, before)
		if attemptErr == nil || ctx.Err() != nil {
			return attemptErr
		}
		now, err = readStamps(f.folder.Folder)
		if err != nil || now == before && !errors.Is(attemptErr, errOvertaken) {
			return attemptErr
		}
	}
	return err
}

// attempt reads the manifest and the history if their stamps are new, then the mark, and then the logs.
// In that order, none of them vouches for anything that a later one lacked when it was read.
func (f *Follower) attempt(ctx context.Context, now stamps) (err error) {
	dir, v := f.folder.Folder, f.tree.Current()
	state, h, changed := f.state, v.History(), now != f.stamps
	if changed {
		if state, _, err = manifest.Load(dir); err != nil {
			return err
		}
		if h, err = recovery.History(dir, state); err != nil {
			return err
		}
	}
	found, err := mark.LoadIntact(dir)
	if err != nil {
		return err
	}
	started, m := *state, found.In(h)
	if started.Logs, err = recovery.StartedLogs(dir, state.Logs, m); err != nil {
		return err
	}
	// Every file is opened before any is read, since the writer may remove it soon.
	if err := f.openLogs(started.Logs); err != nil {
		return err
	}
	if changed {
		if err := f.tree.HoldFiles(state); err != nil {
			return err
		}
	}
	memtables, seq, settled, err := f.readLogs(ctx, &started, m)
	if err != nil {
		return err
	}
	f.tree.Snapshots.Clock.Restore(state.Clock, seq)
	f.tree.Snapshots.Clock.Restore(m.Clock, seq)
	changed = changed || !slices.Equal(memtables, v.Memtables)
	if !changed && seq == v.Seq() {
		return nil
	}
	// The commits may be those of a writer that has started since the history was read.
	if later, err := readStamps(dir); err != nil || later.history != now.history {
		return cmp.Or(err, errOvertaken)
	}
	if !f.continues(state, h, seq) {
		return otherStoreError{f.folder.Dir}
	}
	if changed {
		for _, l := range f.logs {
			l.shown = true
		}
		f.tree.Replace(&started, memtables, h, uint64(now.manifest.size))
	} else {
		v.Advance(seq)
	}
	f.state, f.stamps, f.settled = state, now, h.At(max(settled, f.settled.Seq))
	return nil
}

// continues reports whether a store, whose last write is seq, can be a later state of the one that the tree shows.
func (f *Follower) continues(state *manifest.State, h *history.History, seq uint64) bool {
	if f.state == nil {
		return true
	}
	if old := f.tree.Current().History(); old != nil && h != nil {
		forgotten := len(h.Epochs) == history.MaxEpochs && h.At(f.settled.Seq).Epoch == 0
		if h.Store != old.Store || h.At(f.settled.Seq) != f.settled && !forgotten {
			return false
		}
	}
	return seq >= f.settled.Seq && state.NextNumber >= f.state.NextNumber && (state == f.state || f.state.AgreesWith(state))
}

// An otherStoreError matches base.ErrFailed, but leaves out its text, which is about a writer.
type otherStoreError struct{ dir string }

func (e otherStoreError) Error() string {
	return fmt.Sprintf("siftdb: %s now holds another store, or an earlier copy of this one; open it again", e.dir)
}

func (otherStoreError) Unwrap() error { return base.ErrFailed }

// openLogs opens the logs that are listed, and closes the others. It starts a log again if what was read of it no longer holds.
func (f *Follower) openLogs(logs []manifest.Log) error {
	for number, l := range f.logs {
		listed := slices.ContainsFunc(logs, func(m manifest.Log) bool { return m.Number == number })
		if changed, err := l.changed(f.folder.FS); err != nil {
			return err
		} else if changed || !listed {
			f.closeLog(number)
		}
	}
	for _, listed := range logs {
		if f.logs[listed.Number] == nil {
			l, err := openLog(f.folder.Folder, listed, f.tree.Memory)
			if err != nil {
				return layout.MissingIsCorrupt(f.folder.Numbered(layout.Log, listed.Number), err)
			}
			f.logs[listed.Number] = l
		}
	}
	return nil
}

// readLogs brings each log's memtable up to date. It returns them with the last write, and the last that is settled.
func (f *Follower) readLogs(ctx context.Context, state *manifest.State, m *mark.Mark) (memtables []*memtable.Versioned, seq, settled uint64, _ error) {
	seq, settled = state.FlushedSeq, state.FlushedSeq
	for i, listed := range state.Logs {
		l := f.logs[listed.Number]
		if l.BaseSeq != seq {
			return nil, 0, 0, recovery.OutOfSequence(l.Path, 0)
		}
		if err := l.read(ctx, m.Extend(listed).Synced, i < len(state.Logs)-1); err != nil {
			return nil, 0, 0, err
		}
		memtables, seq, settled = append(memtables, l.memtable), l.Seq, l.settled
	}
	return memtables, seq, settled, nil
}

func (f *Follower) closeLog(number uint64) {
	l := f.logs[number]
	_ = l.Close() // it was only read
	if !l.shown {
		l.memtable.Release()
	}
	delete(f.logs, number)
}

// Close waits for the follower's goroutine, and closes its logs. No Refresh may be running.
func (f *Follower) Close() {
	f.poller.Wait()
	for number := range f.logs {
		f.closeLog(number)
	}
}

// ActiveLog returns the newest log, as far as it has been read, or the zero Log.
func (f *Follower) ActiveLog() (active manifest.Log) {
	f.turn <- struct{}{}
	defer func() { <-f.turn }()
	for number, l := range f.logs {
		if number > active.Number {
			active = manifest.Log{Number: number, Synced: l.Offset()}
		}
	}
	return active
}
