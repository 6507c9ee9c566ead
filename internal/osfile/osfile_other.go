//go:build !linux

package osfile

// SyncData implements vfs.File.
func (f File) SyncData() error { return f.Sync() }
