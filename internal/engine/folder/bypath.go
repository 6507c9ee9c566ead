package folder

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/vfs"
)

// A pathFS passes calls on to a file system that takes only paths. Before each,
// it checks that dir is still the folder that was opened. Reads are checked too,
// since another store has files of the same names.
type pathFS struct {
	inner vfs.FS
	dir   string
	info  fs.FileInfo // of dir, when it was opened
}

// check fails as if the folder could not be opened, which tells layout.IsNotStarted that the disk was not touched.
func (p *pathFS) check() error {
	switch fate, err := Compare(p.inner, p.dir, p.info); {
	case fate.IsGone():
		return base.Failed(fmt.Errorf("the folder %s has been moved or removed", p.dir))
	case err != nil:
		return &fs.PathError{Op: "open", Path: p.dir, Err: err}
	}
	return nil
}

func (p *pathFS) do(call func(name string) error, name string) error {
	if err := p.check(); err != nil {
		return err
	}
	return call(name)
}

func get[T any](p *pathFS, call func(name string) (T, error), name string) (none T, _ error) {
	if err := p.check(); err != nil {
		return none, err
	}
	return call(name)
}

func (p *pathFS) Create(name string) (vfs.File, error)    { return get(p, p.inner.Create, name) }
func (p *pathFS) Open(name string) (vfs.File, error)      { return get(p, p.inner.Open, name) }
func (p *pathFS) OpenWrite(name string) (vfs.File, error) { return get(p, p.inner.OpenWrite, name) }
func (p *pathFS) List(dir string) ([]string, error)       { return get(p, p.inner.List, dir) }
func (p *pathFS) Stat(name string) (fs.FileInfo, error)   { return get(p, p.inner.Stat, name) }
func (p *pathFS) Remove(name string) error                { return p.do(p.inner.Remove, name) }
func (p *pathFS) Mkdir(name string) error                 { return p.do(p.inner.Mkdir, name) }
func (p *pathFS) SyncDir(dir string) error                { return p.do(p.inner.SyncDir, dir) }

func (p *pathFS) Rename(from, to string) error {
	return p.do(func(from string) error { return p.inner.Rename(from, to) }, from)
}

func (p *pathFS) Link(from, to string) error {
	return p.do(func(from string) error { return p.inner.Link(from, to) }, from)
}

func (p *pathFS) Lock(name string, mode vfs.LockMode) (io.Closer, error) {
	return get(p, func(name string) (io.Closer, error) { return p.inner.Lock(name, mode) }, name)
}
