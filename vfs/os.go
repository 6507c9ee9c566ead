package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/siftdb/siftdb/internal/osfile"
)

const (
	fileMode   = 0o600
	folderMode = 0o700
)

// OS returns the operating system's file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return openOS(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
}

func (osFS) Open(name string) (File, error) {
	if runtime.GOOS != "windows" {
		return openOS(name, os.O_RDONLY)
	}
	// Unlike os.Open, this lets another process remove the file, as a writer does beside a follower.
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, asPathError("open", name, err)
	}
	f, err := os.OpenInRoot(filepath.Dir(resolved), filepath.Base(resolved))
	if err != nil {
		return nil, err
	}
	return osfile.File{File: f}, nil
}

func (osFS) OpenWrite(name string) (File, error)   { return openOS(name, os.O_RDWR) }
func (osFS) Remove(name string) error              { return os.Remove(name) }
func (osFS) Rename(from, to string) error          { return asPathError("rename", from, os.Rename(from, to)) }
func (osFS) Mkdir(name string) error               { return os.Mkdir(name, folderMode) }
func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// Link links the file that a symbolic link names. The link itself might lead nowhere from another folder.
func (osFS) Link(from, to string) error {
	resolved, err := filepath.EvalSymlinks(from)
	if err == nil {
		err = os.Link(resolved, to)
	}
	return asPathError("link", from, err)
}

func (osFS) List(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if runtime.GOOS == "windows" {
		return nil // Windows cannot flush a handle opened to read; NTFS journals names.
	}
	return f.Sync()
}

func (osFS) Lock(name string, mode LockMode) (io.Closer, error) {
	flag, try := os.O_RDONLY, (*flock.Flock).TryRLock
	if mode == Exclusive {
		flag, try = os.O_RDWR|os.O_CREATE, (*flock.Flock).TryLock
	}
	lock := flock.New(name, flock.SetFlag(flag), flock.SetPermissions(fileMode))
	held, err := try(lock)
	if errors.Is(err, syscall.EISDIR) { // a folder opens only for reading
		lock = flock.New(name, flock.SetFlag(os.O_RDONLY))
		held, err = try(lock)
	}
	if err != nil {
		return nil, asPathError("lock", name, err)
	}
	if !held {
		return nil, pathError("lock", name, ErrLocked)
	}
	return lock, nil
}

// asPathError gives every failure the one type that FS promises.
func asPathError(op, name string, err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return err
	}
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		err = link.Err
	}
	return pathError(op, name, err)
}

func openOS(name string, flag int) (File, error) {
	f, err := os.OpenFile(name, flag, fileMode)
	if err != nil {
		return nil, err
	}
	return osfile.File{File: f}, nil
}
