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
	group *group       // the caches that share the limit, this one included
	count atomic.Int64 // the length of open; written under mu

	mu     sync.Mutex // guards the fields below; taken before any File's mu
	open   list.List  // of *File, the next to be considered for closing first
	held   map[*File]struct{}
	closed bool
}

// New returns a cache of at most limit open files, which the caller must close.
// All caches with a limit of 0 share the default limit.
func New(fs vfs.FS, limit int) *Cache {
	if limit == 0 {
		return newIn(&process, fs, DefaultLimit())
	}
	return newIn(new(group), fs, limit)
}

func newIn(g *group, fs vfs.FS, limit int) *Cache {
	c := &Cache{fs: fs, limit: max(limit, 1), group: g, held: map[*File]struct{}{}}
	g.join(c)
	return c
}

// A File is opened when it is read. It is safe for concurrent use.
type File struct {
	cache  *Cache
	path   string
	recent atomic.Bool

	mu   sync.RWMutex // shared during a read, so that the file is not closed under it
	file vfs.File     // nil while closed; written under mu and cache.mu

	element  *list.Element // guarded by cache.mu
	obsolete bool          // guarded by cache.mu
}

// File returns the file at path, without opening it.
func (c *Cache) File(path string) *File { return &File{cache: c, path: path} }

// Hold opens the file at path, and keeps it open until it is obsolete. It does not count
// towards the limit. The caller must keep to HoldLimit.
func (c *Cache) Hold(path string) (*File, error) {
	file, err := c.fs.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{cache: c, path: path, file: file}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[f] = struct{}{}
	return f, nil
}

// HoldLimit returns how many files may be held. By default that is three times the usual limit,
// since a cache that cannot hold its files is of no use, where another is only slower.
func (c *Cache) HoldLimit() int {
	if c.group == &process {
		return 3 * c.limit
	}
	return c.limit
}

// Size returns the length of a held file. For any other it goes by the path, so that it notices a missing file.
func (f *File) Size() (int64, error) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	if _, held := f.cache.held[f]; held {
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
	f.mu.RLock()
	if f.file == nil {
		f.mu.RUnlock()
		if err := f.cache.openAndRLock(f); err != nil {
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

// openAndRLock opens f and, if that works, returns with f.mu shared.
func (c *Cache) openAndRLock(f *File) error {
	if c.count.Load() < c.group.open.Load() { // otherwise no other cache has a file to close
		c.group.makeRoom(c.limit)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed || f.obsolete:
		return base.ErrClosed
	case f.file == nil:
		if c.open.Len() >= c.limit {
			c.close(c.victim())
		}
		file, err := c.fs.Open(f.path)
		if err != nil {
			return err
		}
		f.swap(file)
		f.element = c.open.PushBack(f)
		c.counted(1)
	}
	f.mu.RLock()
	return nil
}

// victim picks the file to close, by the clock algorithm: a file that was read
// since it was last considered moves to the back of the list instead.
func (c *Cache) victim() *File {
	for range c.open.Len() {
		if !c.open.Front().Value.(*File).recent.Swap(false) {
			break
		}
		c.open.MoveToBack(c.open.Front())
	}
	return c.open.Front().Value.(*File)
}

func (c *Cache) counted(change int64) {
	c.count.Add(change)
	c.group.open.Add(change)
}

// closeOne closes a file, and reports false if none is open.
func (c *Cache) closeOne() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Len() == 0 {
		return false
	}
	c.close(c.victim())
	return true
}

func (c *Cache) close(f *File) {
	if f.element != nil {
		c.open.Remove(f.element)
		f.element = nil
		_ = f.swap(nil).Close() // it was only read, so nothing can be lost
		c.counted(-1)
	} else if _, held := c.held[f]; held {
		delete(c.held, f)
		_ = f.swap(nil).Close()
	}
}

func (f *File) swap(file vfs.File) vfs.File {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, f.file = f.file, file
	return file
}

// MarkObsolete waits for reads of f and closes it for good.
func (f *File) MarkObsolete() {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.obsolete = true
	f.cache.close(f)
}

// Close waits for all reads and closes every file for good.
func (c *Cache) Close() {
	defer c.group.leave(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for c.open.Len() > 0 {
		c.close(c.open.Front().Value.(*File))
	}
	for f := range c.held {
		c.close(f)
	}
}
