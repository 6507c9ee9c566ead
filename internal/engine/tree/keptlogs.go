package tree

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// A flushed log stays in the folder for two reasons: the store's setting of how many bytes to keep, and
// a hold. A watcher holds the log that it reads, which keeps that log and all later ones. In a follower
// a hold is a shared lock on the log's file, so the writer sees it, and it ends if the follower dies.

const (
	// Holds keep flushed logs only while those are no more than watchedLogs,
	// or take no more than that many memtables or than watchedBytes.
	watchedLogs, watchedBytes = 4, 2 << 20
	// leastLogBytes is what a small log takes on disk.
	leastLogBytes = 4 << 10
	// DropHeldLogs gives watchers holdTimeout to move on, and looks at each holdPollInterval.
	holdTimeout, holdPollInterval = time.Second, 10 * time.Millisecond
)

// keptLogs lists the logs that have been flushed, and are still in the folder.
type keptLogs struct {
	mu    sync.Mutex     // guards the fields below
	logs  []keptLog      // oldest first
	bytes int64          // of all the logs
	holds map[uint64]int // how often this process holds each log
}

type keptLog struct {
	number uint64
	bytes  int64
}

// RetireLog takes a log that the manifest no longer lists, and removes it once it
// need not be kept. It must be newer than the logs that were retired before.
func (t *Tree) RetireLog(number uint64) {
	log := keptLog{number: number, bytes: leastLogBytes}
	if info, err := t.Folder.FS.Stat(t.Folder.Numbered(layout.Log, number)); err == nil {
		log.bytes = max(info.Size(), leastLogBytes)
	}
	t.kept.mu.Lock()
	t.kept.logs = append(t.kept.logs, log)
	t.kept.bytes += log.bytes
	t.kept.mu.Unlock()
	t.trimLogs(0)
}

// HoldLog keeps a log and all later ones in the folder, within the limits above, until release is called.
func (t *Tree) HoldLog(number uint64) (release func()) {
	if t.Follow {
		if !t.SharesLocks {
			return func() {}
		}
		lock, err := t.Folder.FS.Lock(t.Folder.Numbered(layout.Log, number), vfs.Shared)
		if err != nil { // the log is being removed, and the watcher will find out whether it still needs it
			return func() {}
		}
		return func() { _ = lock.Close() }
	}
	k := &t.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holds[number]++
	return func() {
		k.mu.Lock()
		k.holds[number]--
		if k.holds[number] == 0 {
			delete(k.holds, number)
		}
		k.mu.Unlock()
		t.trimLogs(0)
	}
}

// isHeld reports whether a watcher holds the oldest of the kept logs. The caller holds kept.mu.
func (t *Tree) isHeld(number uint64) bool {
	for held := range t.kept.holds {
		if held <= number {
			return true
		}
	}
	if !t.SharesLocks {
		return false
	}
	lock, err := t.Folder.FS.Lock(t.Folder.Numbered(layout.Log, number), vfs.Exclusive)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, vfs.ErrLocked)
}

// DropHeldLogs removes the flushed logs that only holds keep, once watchers have had some time to read them.
// A watcher that is late can still read the log that it has open.
func (t *Tree) DropHeldLogs(ctx context.Context) error {
	firstLive := t.Current().Logs[0].Number
	for deadline := time.Now().Add(holdTimeout); time.Now().Before(deadline); {
		if held, ok := t.trimLogs(0); !ok || held >= firstLive {
			return nil
		}
		select {
		case <-time.After(holdPollInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	t.trimLogs(firstLive)
	return nil
}

// trimLogs removes the logs that need not be kept. Holds count only for the logs from firstHoldable on.
// If it stops at a log that only a hold keeps, it returns that log's number.
func (t *Tree) trimLogs(firstHoldable uint64) (held uint64, ok bool) {
	k := &t.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	allowance := max(watchedLogs*int64(t.MemtableBytes), watchedBytes)
	for ; len(k.logs) > 0 && t.Err() == nil; k.logs = k.logs[1:] {
		oldest := k.logs[0]
		if k.bytes-oldest.bytes < t.keepBytes() {
			break
		}
		withinLimits := len(k.logs) <= watchedLogs || k.bytes <= allowance
		if withinLimits && oldest.number >= firstHoldable && t.isHeld(oldest.number) {
			return oldest.number, true
		}
		k.bytes -= oldest.bytes
		t.Remove(layout.Log, oldest.number)
	}
	return 0, false
}

func (t *Tree) keepBytes() int64 {
	if t.History == nil {
		return 0
	}
	return t.History.KeepBytes
}
