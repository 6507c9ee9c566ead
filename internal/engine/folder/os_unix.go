//go:build linux || darwin || freebsd || netbsd || openbsd || dragonfly

package folder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/siftdb/siftdb/internal/osfile"
	"github.com/siftdb/siftdb/vfs"
)

// An osFS makes every call relative to an open folder, and uses paths only in its
// errors. It is not an os.Root, which would refuse a table that is a symbolic link
// to another disk, and cannot make a hard link in another folder.
type osFS struct{ dir osfile.File }

func (h *Handle) bindOS() error {
	dir, err := os.OpenFile(h.Dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil {
		h.FS, h.held = &osFS{osfile.File{File: dir}}, append(h.held, dir)
	}
	return err
}

// at makes a system call with the folder's descriptor and the name within it that path stands for.
func (o *osFS) at(op, path string, call func(dir int, name string) error) error {
	name := filepath.Base(path)
	if path == o.dir.Name() {
		name = "."
	}
	return o.dir.Call(op, path, func(dir int) error { return call(dir, name) })
}

// open opens a file. If flag has O_CREAT it must have O_EXCL, and the new file gets the store's owner and mode.
func (o *osFS) open(path string, flag int) (*os.File, error) {
	var fd int
	err := o.at("open", path, func(dir int, name string) (err error) {
		fd, err = unix.Openat(dir, name, flag|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if flag&unix.O_CREAT != 0 {
		o.fileOwnership().apply(file)
	}
	return file, nil
}

func (o *osFS) openFile(path string, flag int) (vfs.File, error) {
	file, err := o.open(path, flag)
	if err != nil {
		return nil, err
	}
	return osfile.File{File: file}, nil
}

const createFlag = unix.O_RDWR | unix.O_CREAT | unix.O_EXCL

func (o *osFS) Create(path string) (vfs.File, error)    { return o.openFile(path, createFlag) }
func (o *osFS) Open(path string) (vfs.File, error)      { return o.openFile(path, unix.O_RDONLY) }
func (o *osFS) OpenWrite(path string) (vfs.File, error) { return o.openFile(path, unix.O_RDWR) }

func (o *osFS) Remove(path string) error {
	return o.at("remove", path, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
}

func (o *osFS) Rename(from, to string) error {
	return o.at("rename", from, func(dir int, name string) error { return unix.Renameat(dir, name, dir, filepath.Base(to)) })
}

// Link links the file that a symbolic link names. The link itself might lead nowhere from another folder.
func (o *osFS) Link(from, to string) error {
	return o.at("link", from, func(dir int, name string) error {
		return unix.Linkat(dir, name, unix.AT_FDCWD, to, unix.AT_SYMLINK_FOLLOW)
	})
}

func (o *osFS) Mkdir(path string) error {
	return o.at("mkdir", path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) })
}

func (o *osFS) List(path string) ([]string, error) {
	dir, err := o.open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (o *osFS) Stat(path string) (fs.FileInfo, error) {
	info, err := o.stat(path)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (o *osFS) stat(path string) (*fileInfo, error) {
	info := &fileInfo{name: filepath.Base(path)}
	return info, o.at("stat", path, func(dir int, name string) error { return unix.Fstatat(dir, name, &info.stat, 0) })
}

// SyncDir needs no new descriptor, so it works when the process has none left.
func (o *osFS) SyncDir(string) error { return o.dir.Sync() }

func (o *osFS) Lock(path string, mode vfs.LockMode) (io.Closer, error) {
	flag, how := unix.O_RDONLY, unix.LOCK_SH
	if mode == vfs.Exclusive {
		how = unix.LOCK_EX
		if path != o.dir.Name() {
			flag = unix.O_RDWR // NFS gives an exclusive lock only on a file that is open for writing
		}
	}
	file, err := o.open(path, flag)
	if flag == unix.O_RDWR && errors.Is(err, fs.ErrNotExist) {
		if file, err = o.open(path, createFlag); errors.Is(err, fs.ErrExist) {
			file, err = o.open(path, flag)
		}
	}
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB); err == nil {
		return osLock{file}, nil
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = vfs.ErrLocked
	}
	return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, file.Close())
}

type osLock struct{ file *os.File }

// Close unlocks first, because a child process that is just starting shares the
// descriptor for a moment, and would keep the lock.
func (l osLock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}
