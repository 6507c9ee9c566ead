package osfile

import "golang.org/x/sys/unix"

// SyncData implements vfs.File.
func (f File) SyncData() error { return f.Call("sync", f.Name(), unix.Fdatasync) }

// Readahead asks the system to start reading a range of the file into its page cache.
// It is only advice, so a failure is left for the read itself to report.
func (f File) Readahead(offset, length int64) {
	_ = f.Call("fadvise", f.Name(), func(fd int) error { return unix.Fadvise(fd, offset, length, unix.FADV_WILLNEED) })
}
