package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// evictFile drops a file's pages from the page cache.
func evictFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}

// fileSize returns a file's length, without its holes.
func fileSize(path string) (int64, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return min(stat.Size, stat.Blocks*512), err
}
