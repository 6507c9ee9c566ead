package retire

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
	// DropHeld gives watchers holdTimeout to move on, and looks at each holdPollInterval.
	holdTimeout, holdPollInterval = time.Second, 10 * time.Millisecond
)

// Logs lists the logs that have been flushed, and are still in the folder. It is safe for concurrent use.
type Logs struct {
	Files         *Files
	KeepBytes     int64 // the store's setting
	MemtableBytes int64
	Follow        bool // the logs are another process's
	SharesLocks   bool // the file system can lock logs

	mu    sync.Mutex     // guards the fields below
	logs  []keptLog      // oldest first
	bytes int64          // of all the logs
	holds map[uint64]int // how often this process holds each log
}

type keptLog struct {
	number uint64
	bytes  int64
}

// Add takes a log that the manifest no longer lists, and removes it once it
// need not be kept. It must be newer than the logs that were retired before.
func (k *Logs) Add(number uint64) {
	log := keptLog{number: number, bytes: leastLogBytes}
	if info, err := k.Files.Folder.FS.Stat(k.Files.Folder.Numbered(layout.Log, number)); err == nil {
		log.bytes = max(info.Size(), leastLogBytes)
	}
	k.mu.Lock()
	k.logs = append(k.logs, log)
	k.bytes += log.bytes
	k.mu.Unlock()
	k.Trim()
}

// Hold keeps a log and all later ones in the folder, within the limits above, until release is called.
func (k *Logs) Hold(number uint64) (release func()) {
	if k.Follow {
		if !k.SharesLocks {
			return func() {}
		}
		lock, err := k.Files.Folder.FS.Lock(k.Files.Folder.Numbered(layout.Log, number), vfs.Shared)
		if err != nil { // the log is being removed, and the watcher will find out whether it still needs it
			return func() {}
		}
		return func() { _ = lock.Close() }
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holds == nil {
		k.holds = map[uint64]int{}
	}
	k.holds[number]++
	return func() {
		k.mu.Lock()
		k.holds[number]--
		if k.holds[number] == 0 {
			delete(k.holds, number)
		}
		k.mu.Unlock()
		k.Trim()
	}
}

// isHeld reports whether a watcher holds the oldest of the kept logs. The caller holds mu.
func (k *Logs) isHeld(number uint64) bool {
	for held := range k.holds {
		if held <= number {
			return true
		}
	}
	if !k.SharesLocks {
		return false
	}
	lock, err := k.Files.Folder.FS.Lock(k.Files.Folder.Numbered(layout.Log, number), vfs.Exclusive)
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, vfs.ErrLocked)
}

// DropHeld removes the flushed logs that only holds keep, once watchers have had some time to read them.
// A watcher that is late can still read the log that it has open. FirstLive is the oldest log that has not been flushed.
func (k *Logs) DropHeld(ctx context.Context, firstLive uint64) error {
	for deadline := time.Now().Add(holdTimeout); time.Now().Before(deadline); {
		if held, ok := k.trim(0); !ok || held >= firstLive {
			return nil
		}
		select {
		case <-time.After(holdPollInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	k.trim(firstLive)
	return nil
}

// Trim removes the logs that need not be kept.
func (k *Logs) Trim() { k.trim(0) }

// trim is Trim, but holds count only for the logs from firstHoldable on.
// If it stops at a log that only a hold keeps, it returns that log's number.
func (k *Logs) trim(firstHoldable uint64) (held uint64, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	allowance := max(watchedLogs*k.MemtableBytes, watchedBytes)
	for ; len(k.logs) > 0; k.logs = k.logs[1:] {
		oldest := k.logs[0]
		hasEarlierKey := oldest.number < k.Files.Folder.Keys.FirstLog()
		if k.bytes-oldest.bytes < k.KeepBytes && !hasEarlierKey {
			break
		}
		withinLimits := len(k.logs) <= watchedLogs || k.bytes <= allowance
		if withinLimits && oldest.number >= firstHoldable && k.isHeld(oldest.number) {
			return oldest.number, true
		}
		k.bytes -= oldest.bytes
		k.Files.Remove(layout.Log.Name(oldest.number))
	}
	return 0, false
}
