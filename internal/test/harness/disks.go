package harness

import (
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// SyncTime is how long a SlowDisk takes to sync a log.
const SyncTime = 3 * time.Millisecond

// A SlowDisk takes SyncTime for each sync of a log, and counts them.
type SlowDisk struct {
	*vfs.Mem
	Syncs     atomic.Int64
	FailOther atomic.Bool // the other calls on a log fail
}

// OpenWithSlowSyncs opens a store on a SlowDisk.
func OpenWithSlowSyncs(t *testing.T, d siftdb.Durability) (*siftdb.DB, *SlowDisk) {
	disk := &SlowDisk{Mem: vfs.NewMem()}
	db := Open(t, siftdb.Options{FS: disk.Mem, Durability: d})
	disk.Intercept(func(call vfs.Call) error {
		switch {
		case !strings.HasSuffix(call.Path, ".wal"):
		case call.Op == vfs.OpSync:
			disk.Syncs.Add(1)
			time.Sleep(SyncTime)
		case disk.FailOther.Load():
			return syscall.EIO
		}
		return nil
	})
	t.Cleanup(func() { disk.Intercept(nil) })
	return db, disk
}

// A LyingFS can make the next write to a log report an error after it has stored its bytes.
type LyingFS struct {
	vfs.FS
	Lie atomic.Bool
}

// Create implements vfs.FS.
func (l *LyingFS) Create(name string) (vfs.File, error) {
	f, err := l.FS.Create(name)
	if err != nil || !strings.HasSuffix(name, ".wal") {
		return f, err
	}
	return lyingFile{f, &l.Lie}, nil
}

type lyingFile struct {
	vfs.File
	lie *atomic.Bool
}

func (f lyingFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	if f.lie.Swap(false) {
		return n, syscall.EIO
	}
	return n, err
}

// CountingFS tracks how many files are open for reading.
type CountingFS struct {
	vfs.FS
	mu         sync.Mutex
	open, most int
}

func (c *CountingFS) count(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += change
	c.most = max(c.most, c.open)
}

// Now returns how many files are open.
func (c *CountingFS) Now() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open
}

// Most returns how many files have been open at once.
func (c *CountingFS) Most() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.most
}

// Open implements vfs.FS.
func (c *CountingFS) Open(name string) (vfs.File, error) {
	f, err := c.FS.Open(name)
	if err != nil {
		return nil, err
	}
	c.count(1)
	return countedFile{f, c}, nil
}

type countedFile struct {
	vfs.File
	fs *CountingFS
}

func (f countedFile) Close() error {
	f.fs.count(-1)
	return f.File.Close()
}
