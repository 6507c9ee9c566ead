package layout

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"syscall"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/vfs"
)

// maxWholeFile is more than any manifest takes, and fits a 32-bit int.
const maxWholeFile = 1<<31 - 1

// ReadFile returns the whole of a file, such as a manifest.
func ReadFile(fsys vfs.FS, path string) ([]byte, error) { return ReadStart(fsys, path, math.MaxInt64) }

// ReadStart is ReadFile, but reads at most limit bytes.
func ReadStart(fsys vfs.FS, path string, limit int64) ([]byte, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size = min(size, limit); size > maxWholeFile {
		return nil, base.Corrupt(path, maxWholeFile, "the file is longer than its format allows")
	}
	data := make([]byte, size)
	return data, ReadAt(file, path, data, 0)
}

// ReadAt fills data from a file that the manifest names. So a file that is missing
// or too short gives ErrCorrupt.
func ReadAt(file io.ReaderAt, path string, data []byte, offset int64) error {
	n, err := file.ReadAt(data, offset)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return base.Corrupt(path, offset+int64(n), "the file is cut short")
	}
	return MissingIsCorrupt(path, err)
}

// IsMissing reports whether err says that a path leads to nothing.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// IsNotStarted reports whether a rename, or a sync of a folder, failed before it could
// touch the disk. A folder must be opened to be synced, and that can fail.
func IsNotStarted(err error) bool {
	path, isPath := errors.AsType[*fs.PathError](err)
	if isPath && (path.Op == "open" || path.Op == "sync") { // package os names the call that failed
		return path.Op == "open"
	}
	return base.IsExhausted(err)
}

// MissingFile is the Reason that MissingIsCorrupt gives.
const MissingFile = "the file is missing"

// MissingIsCorrupt returns err, except that it turns "does not exist" into ErrCorrupt.
// It is for files that the store must have.
func MissingIsCorrupt(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return base.Corrupt(path, 0, MissingFile)
	}
	return err
}

// ReadHeader returns as many of a numbered file's first bytes as the header of an encrypted one has.
func (f Folder) ReadHeader(kind Kind, number uint64) ([]byte, error) {
	header, err := ReadStart(f.FS, f.Numbered(kind, number), crypt.HeaderBytes)
	return append(header, make([]byte, crypt.HeaderBytes-len(header))...), err
}

// FileKey returns the key of a file that no manifest describes. It returns one even with an error, unless the store is plain.
func (f Folder) FileKey(kind Kind, number uint64) (*crypt.FileKey, error) {
	key := f.Keys.At(number)
	if key == nil {
		return nil, nil
	}
	header, err := f.ReadHeader(kind, number)
	return key.FileKey(header), err
}
