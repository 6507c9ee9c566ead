// Package smalldisk has a disk in memory that fills up, for tests.
package smalldisk

import (
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/siftdb/siftdb/vfs"
)

// BlockBytes is the unit in which files take space.
const BlockBytes = 4096

// A Disk is a disk that fills up. Its files take whole blocks.
type Disk struct {
	*vfs.Mem
	mu     sync.Mutex        // held from finding room for a write until the write is done
	blocks int64             // guarded by mu
	sizes  map[string]*int64 // by absolute path; the links of a file share one
}

// New returns a disk of this size, which starts with the files of disk.
func New(disk *vfs.Mem, bytes int64) *Disk {
	d := &Disk{Mem: disk, blocks: bytes / BlockBytes, sizes: map[string]*int64{}}
	d.count("/")
	return d
}

func (d *Disk) count(dir string) {
	names, _ := d.List(dir) // a disk that cannot be read counts as empty
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := d.Stat(path); err == nil && info.IsDir() {
			d.count(path)
		} else if err == nil {
			d.sizes[path] = new(info.Size())
		}
	}
}

func absolute(name string) string { return filepath.Join("/", name) }

func blocksFor(size int64) int64 { return (size + BlockBytes - 1) / BlockBytes }

func (d *Disk) usedBlocks() (used int64) {
	counted := make(map[*int64]bool, len(d.sizes))
	for _, size := range d.sizes {
		if !counted[size] {
			counted[size] = true
			used += blocksFor(*size)
		}
	}
	return used
}

// Used returns the bytes that the files take.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.usedBlocks() * BlockBytes
}

// TakeTheRest does what another program does when it takes every free byte.
func (d *Disk) TakeTheRest() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blocks = d.usedBlocks()
}

// Grow does what another program does when it frees this many bytes.
func (d *Disk) Grow(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blocks += bytes / BlockBytes
}

// change calls do, and if that works, record.
func (d *Disk) change(do func() error, record func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := do()
	if err == nil {
		record()
	}
	return err
}

// Remove frees the file's blocks at once, even if it is open.
func (d *Disk) Remove(name string) error {
	return d.change(func() error { return d.Mem.Remove(name) }, func() { delete(d.sizes, absolute(name)) })
}

// Rename is that of vfs.FS.
func (d *Disk) Rename(from, to string) error {
	return d.change(func() error { return d.Mem.Rename(from, to) }, func() {
		from, to := absolute(from), absolute(to)
		for path, size := range maps.Clone(d.sizes) {
			if rest, ok := strings.CutPrefix(path, from); ok && (rest == "" || rest[0] == filepath.Separator) {
				delete(d.sizes, path)
				d.sizes[to+rest] = size
			}
		}
	})
}

// Link is that of vfs.FS.
func (d *Disk) Link(from, to string) error {
	return d.change(func() error { return d.Mem.Link(from, to) }, func() { d.sizes[absolute(to)] = d.sizeOf(from) })
}

// sizeOf returns the size of a file, which may be new. The caller holds mu.
func (d *Disk) sizeOf(name string) *int64 {
	if d.sizes[absolute(name)] == nil {
		d.sizes[absolute(name)] = new(int64)
	}
	return d.sizes[absolute(name)]
}

// Create is that of vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) { return d.open(name, d.Mem.Create) }

// OpenWrite is that of vfs.FS.
func (d *Disk) OpenWrite(name string) (vfs.File, error) { return d.open(name, d.Mem.OpenWrite) }

func (d *Disk) open(name string, open func(string) (vfs.File, error)) (vfs.File, error) {
	f, err := open(name)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return file{f, d, d.sizeOf(name)}, nil
}

type file struct {
	vfs.File
	disk *Disk
	size *int64 // guarded by the disk's mu
}

// Truncate leaves a hole if it makes the file longer, and that takes no space until it is written.
func (f file) Truncate(size int64) error {
	return f.disk.change(func() error { return f.File.Truncate(size) }, func() { *f.size = min(*f.size, size) })
}

// WriteAt writes as much as fits, as a real disk does.
func (f file) WriteAt(data []byte, offset int64) (int, error) {
	d := f.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	largest := blocksFor(*f.size) * BlockBytes
	if offset+int64(len(data)) > largest {
		largest += max(d.blocks-d.usedBlocks(), 0) * BlockBytes
	}
	n, err := f.File.WriteAt(data[:min(int64(len(data)), max(largest-offset, 0))], offset)
	if n > 0 {
		*f.size = max(*f.size, offset+int64(n))
	}
	if err == nil && n < len(data) {
		err = syscall.ENOSPC
	}
	return n, err
}
