// Package filecache lets a store read more files than it may have open.
package filecache

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/vfs"
)

// A Cache keeps a bounded number of files open, and closes one that has not
// been read lately when it needs another.
type Cache struct {
	fs    vfs.FS
	limit int
	pool  *pool

	mu     sync.Mutex         // held while a file is opened; taken before any File's mu
	opened map[*File]struct{} // the files that may be open, or nil after Close; guarded by mu
}

// New returns a cache of at most limit open files, which the caller must close.
// All caches with a limit of 0 share the default limit.
func New(fs vfs.FS, limit int) *Cache {
	c := &Cache{fs: fs, limit: limit, pool: new(pool), opened: map[*File]struct{}{}}
	if limit == 0 {
		c.limit, c.pool = DefaultLimit(), &process
	}
	return c
}

// A File is opened when it is read. It is safe for concurrent use.
type File struct {
	cache  *Cache
	path   string
	held   bool
	recent atomic.Bool

	mu   sync.RWMutex // shared during a read, so that the file is not closed under it
	file vfs.File     // nil while closed; guarded by mu

	element  *list.Element // guarded by cache.pool.mu
	obsolete bool          // guarded by cache.mu
}

// File returns the file at path, without opening it.
func (c *Cache) File(path string) *File { return &File{cache: c, path: path} }

// Hold opens the file at path, and keeps it open until it is obsolete. It does not count
// towards the limit. The caller must keep to HoldLimit, and must not have closed the cache.
func (c *Cache) Hold(path string) (*File, error) {
	file, err := c.fs.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{cache: c, path: path, held: true, file: file}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opened[f] = struct{}{}
	return f, nil
}

// HoldLimit returns how many files may be held. By default that is three times the usual limit,
// since a cache that cannot hold its files is of no use, where another is only slower.
func (c *Cache) HoldLimit() int {
	if c.pool == &process {
		return 3 * c.limit
	}
	return c.limit
}

// Size returns the length of a held file. For any other it goes by the path, so that it notices a missing file.
func (f *File) Size() (int64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.held && f.file != nil {
		return f.file.Size()
	}
	info, err := f.cache.fs.Stat(f.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(data []byte, offset int64) (int, error) {
	if !f.acquireIfOpen() {
		if err := f.acquire(); err != nil {
			return 0, err
		}
	}
	defer f.mu.RUnlock()
	if !f.recent.Load() {
		f.recent.Store(true)
	}
	return f.file.ReadAt(data, offset)
}

// Readahead implements page.Readaheader. It does nothing unless the file is open
// and is one too, since opening it might close a file that is about to be read.
func (f *File) Readahead(offset, length int64) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if file, ok := f.file.(page.Readaheader); ok {
		file.Readahead(offset, length)
	}
}

// acquireIfOpen reports whether f is open. If so, it returns with f.mu shared.
func (f *File) acquireIfOpen() bool {
	f.mu.RLock()
	if f.file != nil {
		return true
	}
	f.mu.RUnlock()
	return false
}

// acquire opens f and, if that works, returns with f.mu shared.
func (f *File) acquire() error {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened == nil || f.obsolete {
		return base.ErrClosed
	}
	if f.acquireIfOpen() {
		return nil
	}
	c.pool.makeRoom(c.limit)
	file, err := c.fs.Open(f.path)
	if err != nil {
		return err
	}
	c.opened[f] = struct{}{}
	f.replace(file)
	f.mu.RLock() // before the pool has f, so that no other cache closes it unread
	c.pool.add(f)
	return nil
}

// replace waits for the reads of f, and closes its file. The new one may be nil.
func (f *File) replace(file vfs.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // it was only read, so nothing can be lost
	}
	f.file = file
}

// MarkObsolete waits for reads of f and closes it for good.
func (f *File) MarkObsolete() {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	f.obsolete = true
	delete(c.opened, f)
	c.pool.remove(f)
	f.replace(nil)
}

// Close waits for all reads and closes every file for good.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := range c.opened {
		c.pool.remove(f)
		f.replace(nil)
	}
	c.opened = nil
}
