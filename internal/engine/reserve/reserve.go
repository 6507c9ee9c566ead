// Package reserve keeps a file that only takes up space. On a full disk, a deletion could not be
// logged, and the compaction that frees its space would have no room for its output. The reserve breaks that circle.
//
// It has two parts. The working room holds one flush and one rewrite of a table and a value
// file, which is all that freeing space takes. The rest is for commits that only delete. A commit that
// adds data needs both parts in place, so it is the first to be refused.
//
// The room for a flush grows with the log. So when space runs short, the log cannot grow and is
// flushed early: a small disk gets small logs, and no call has to ask how much space is free.
//
// It has limits. Deletions get a 64th of the store, up to a memtable, and an ingestion gets none, even to delete. A store
// under 20 MB may have to lose most of its keys before it recovers.
package reserve

import (
	"io"
	"math/rand/v2"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/vfs"
)

// A Reserve is safe for concurrent use.
type Reserve struct {
	// Buffered says that the log may hold records in memory, which must be written before a deletion can be.
	Buffered atomic.Bool
	// Spare is added to the room for deletions, however small the store is. A cluster's node needs it for commits that it cannot refuse.
	Spare atomic.Uint64

	tree *tree.Tree
	// lock guards the fields below, and is held while the space is lent. It is a
	// channel, so that the tests' clock goes on while a goroutine waits for it.
	lock  chan struct{}
	bytes uint64
	// file is nil unless this process created the file. One that was there
	// before is never written to, since it may be a link to another.
	file vfs.File
}

// New returns the reserve of a tree. The folder's file of that name has the size bytes.
func New(t *tree.Tree, bytes uint64) *Reserve {
	return &Reserve{tree: t, lock: make(chan struct{}, 1), bytes: bytes}
}

func (r *Reserve) acquire() { r.lock <- struct{}{} }
func (r *Reserve) release() { <-r.lock }

// Hold grows the reserve to at least this size. It fails only if the disk is full: whatever
// else is wrong with the disk, the store's own writes report it. Writers wait for Hold, so it adds little slack.
func (r *Reserve) Hold(bytes uint64) error {
	r.acquire()
	defer r.release()
	if r.bytes >= bytes {
		return nil
	}
	if err := r.resize(min(r.withSlack(bytes), bytes+page.WriteBytes)); base.IsNoSpace(err) && r.bytes < bytes {
		return err
	}
	return nil
}

// HasRoom reports whether the disk could hold a reserve of floor bytes, and beside it a commit of this size or a memtable's.
// It finds out by growing the reserve for a moment. While the reserve is in use, it reports false and does not wait.
func (r *Reserve) HasRoom(floor, bytes uint64) bool {
	select {
	case r.lock <- struct{}{}:
		defer r.release()
	default:
		return false
	}
	before := r.bytes
	err := r.resize(max(before, floor+min(bytes, r.tree.MemtableBytes)+smallFilesBytes))
	_ = r.resize(before) // Fit tries again
	return !base.IsNoSpace(err)
}

// Spend shrinks the reserve to make room for a commit of this size, but not below floor. It reports whether it has shrunk.
func (r *Reserve) Spend(bytes, floor uint64) bool {
	r.acquire()
	defer r.release()
	return r.bytes > floor && r.resize(r.bytes-min(bytes+smallFilesBytes, r.bytes-floor)) == nil
}

// Fit brings the reserve close to the size that the store needs now. It is for when writes have paused. It tolerates
// an excess of an eighth of the store, or the room for a flush would have to be written again after each pause.
func (r *Reserve) Fit() {
	r.acquire()
	defer r.release()
	r.fit(r.tree.Current().DataBytes() / 8)
}

// Trim is Fit without that tolerance, for Close and Compact.
func (r *Reserve) Trim() {
	r.acquire()
	defer r.release()
	r.fit(0)
}

// withSlack returns the size to give a reserve that needs bytes. With the slack few commits have
// to grow it, and the next process to open the store need not write it anew for its first ones.
// The spare bytes get none, since another store on the disk may need as many.
func (r *Reserve) withSlack(bytes uint64) uint64 {
	return bytes + (bytes-min(bytes, r.Spare.Load()))/8
}

func (r *Reserve) fit(tolerance uint64) {
	if need := r.Need(0).Total; r.bytes < need || r.bytes > need+max(need/4, tolerance) {
		_ = r.resize(r.withSlack(need)) // a commit that depends on it tries again
	}
}

// Lend calls work while the reserve's space is free, and then takes back as much as it can.
func (r *Reserve) Lend(work func()) {
	r.acquire()
	defer r.release()
	defer r.fit(0)
	if bytes := r.bytes; bytes > 0 && r.resize(0) == nil {
		r.tree.Logger.Warn("the disk is full, so the store is using its reserve", "bytes", bytes)
	}
	work()
}

// Retry calls work, and again with the reserve's space if it finds the disk full.
func (r *Reserve) Retry(work func() error) error {
	err := work()
	if base.IsNoSpace(err) && r.tree.Err() == nil {
		r.Lend(func() { err = work() })
	}
	return err
}

// Check notices if someone has deleted or truncated the file, so that it is written again.
func (r *Reserve) Check() {
	r.acquire()
	defer r.release()
	if r.bytes == 0 {
		return
	}
	info, err := r.tree.Folder.FS.Stat(r.path())
	if layout.IsMissing(err) || err == nil && uint64(info.Size()) < r.bytes {
		_ = r.resize(0) // the next check tries again
	}
}

// Close closes the file, which stays in the folder.
func (r *Reserve) Close() {
	r.acquire()
	defer r.release()
	r.closeFile()
}

func (r *Reserve) path() string { return r.tree.Folder.Path(layout.Reserve) }

func (r *Reserve) closeFile() {
	if r.file != nil {
		_ = r.file.Close() // its content does not matter
		r.file = nil
	}
}

// resize does not sync: a reserve that a crash cuts short is grown again.
func (r *Reserve) resize(target uint64) (err error) {
	if err := r.tree.Err(); err != nil { // the folder may hold another store by now
		return err
	}
	if target == 0 || r.file == nil {
		r.closeFile()
		if err := r.tree.Folder.FS.Remove(r.path()); err != nil && !layout.IsMissing(err) {
			return err
		}
		r.bytes = 0
		if target == 0 {
			return nil
		}
		if r.file, err = r.tree.Folder.FS.Create(r.path()); err != nil {
			r.file = nil
			return err
		}
	}
	if r.bytes > target {
		if err = r.file.Truncate(int64(target)); err == nil {
			r.bytes = target
		}
		return err
	}
	// The bytes are random, since a file system that compresses would store zeros in no space.
	random := rand.NewChaCha8([32]byte{byte(r.bytes), byte(r.bytes >> 8), byte(r.bytes >> 16), byte(r.bytes >> 24)})
	written, err := io.CopyN(io.NewOffsetWriter(r.file, int64(r.bytes)), random, int64(target-r.bytes))
	r.bytes += uint64(written)
	r.tree.TreeBytesWritten.Add(uint64(written))
	return err
}
