package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// procNumber returns the number of a "name: number" line in one of Linux's /proc files.
func procNumber(path, name string) (number float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	if _, err := fmt.Sscan(rest, &number); err != nil {
		return 0, fmt.Errorf("%s in %s: %w", name, path, err)
	}
	return number, nil
}

func threadReadCalls() (float64, error) { return procNumber("/proc/thread-self/io", "syscr") }

// bytesWritten grows whenever the process dirties a clean page of a file, also through a mapping.
func bytesWritten() (float64, error) { return procNumber("/proc/self/io", "write_bytes") }

// eachFile calls do for each file below dir. The store may be running, and deleting files.
func eachFile(dir string, do func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = do(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// readFile brings a file into the page cache, but not a hole at its end.
func readFile(path string) error {
	size, err := fileSize(path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, io.LimitReader(file, size))
	return errors.Join(err, file.Close())
}

func folderSize(dir string) (total int64, err error) {
	err = eachFile(dir, func(path string) error {
		size, err := fileSize(path)
		total += size
		return err
	})
	return total, err
}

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
