// Package osfile makes a vfs.File of an open file of the operating system.
package osfile

import "os"

// A File syncs through os.File.Sync, which on macOS also flushes the drive.
type File struct{ *os.File }

// Size implements vfs.File.
func (f File) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
