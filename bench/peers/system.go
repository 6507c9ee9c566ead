package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// procField returns the value of a "name: value" line in one of Linux's /proc files.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if label, value, _ := strings.Cut(line, ":"); strings.TrimSpace(label) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func procNumber(path, name string) (float64, error) {
	text, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	text, inKiB := strings.CutSuffix(text, " kB")
	number, err := strconv.ParseFloat(text, 64)
	if inKiB {
		number *= 1024
	}
	return number, err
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

func describeMachine() (string, error) {
	processor, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		processor = runtime.GOARCH // Arm kernels name no model
	}
	memory, memoryErr := procNumber("/proc/meminfo", "MemTotal")
	kernel, kernelErr := os.ReadFile("/proc/sys/kernel/osrelease")
	if err := errors.Join(memoryErr, kernelErr); err != nil {
		return "", fmt.Errorf("the comparison needs Linux: %w", err)
	}
	return fmt.Sprintf("%s, %d cores, %.0f GiB, Linux %s, %s", processor, runtime.NumCPU(), memory/(1<<30),
		strings.TrimSpace(string(kernel)), runtime.Version()), nil
}
