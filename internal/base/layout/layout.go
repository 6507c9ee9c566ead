// Package layout names the files in a store's folder.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/vfs"
)

// The files whose names are fixed.
const (
	Lock         = "LOCK"
	Manifest     = "MANIFEST"
	NextManifest = Manifest + Temporary
	History      = "HISTORY"
	NextHistory  = History + ".next" // the history with the new key, during a change of key
	Mark         = "MARK"
	Reserve      = "RESERVE"
)

// Temporary ends the name of a file that is about to replace another.
const Temporary = ".tmp"

// IsHarmless reports whether a folder that has this name in it still counts as empty. That is so for hidden
// files, for lost+found, and for those of a store's files that may be there before its first manifest.
// Everything that makes a store asks this, so all of them take the same folders.
func IsHarmless(name string) bool {
	harmless := []string{Lock, NextManifest, History, History + Temporary, NextHistory, NextHistory + Temporary, Mark, Mark + Temporary, Reserve, "lost+found"}
	return strings.HasPrefix(name, ".") || slices.Contains(harmless, name)
}

// Kind is the extension of a numbered file. All kinds draw their
// numbers from one counter.
type Kind string

// The kinds of numbered file.
const (
	Log    Kind = ".wal"
	Table  Kind = ".table"
	Values Kind = ".values"
)

// Name returns the base name of file number.
func (k Kind) Name(number uint64) string { return fmt.Sprintf("%06d%s", number, k) }

// Parse undoes Name. It reports false for a name that Name never gives.
func Parse(name string) (kind Kind, number uint64, ok bool) {
	kind = Kind(filepath.Ext(name))
	number, err := strconv.ParseUint(strings.TrimSuffix(name, string(kind)), 10, 64)
	return kind, number, err == nil && (kind == Log || kind == Table || kind == Values) && kind.Name(number) == name
}

// Folder is a store's folder.
type Folder struct {
	FS  vfs.FS
	Dir string
	// Keys has the key of the store, and may be nil if it is not encrypted.
	Keys *crypt.Ring
}

// WithKey returns f with a key that never changes.
func (f Folder) WithKey(key *crypt.Key) Folder {
	f.Keys = crypt.NewRing(key)
	return f
}

// Path returns the path of the file called name.
func (f Folder) Path(name string) string { return filepath.Join(f.Dir, name) }

// Numbered returns the path of a numbered file.
func (f Folder) Numbered(kind Kind, number uint64) string { return f.Path(kind.Name(number)) }

// Numbers returns the numbers of the folder's files of each kind, in order.
func (f Folder) Numbers() (map[Kind][]uint64, error) {
	names, err := f.FS.List(f.Dir)
	numbers := map[Kind][]uint64{}
	for _, name := range names {
		if kind, number, ok := Parse(name); ok {
			numbers[kind] = append(numbers[kind], number)
		}
	}
	for _, list := range numbers {
		slices.Sort(list)
	}
	return numbers, err
}

// Sync makes the folder's names durable. A file system that cannot sync folders
// says so with EINVAL or ENOTSUP, and then there is nothing more to do.
func (f Folder) Sync() error {
	if err := f.FS.SyncDir(f.Dir); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

// Parent returns the folder that holds f.
func (f Folder) Parent() Folder { return Folder{FS: f.FS, Dir: filepath.Join(f.Dir, "..")} }

// Make creates the folder and any missing parents, durably. Dir must be clean.
func (f Folder) Make() error {
	if parent := filepath.Dir(f.Dir); parent != f.Dir {
		// A parent that exists is synced too: an earlier attempt may have made it and then died.
		if err := (Folder{FS: f.FS, Dir: parent}).Make(); err != nil {
			return err
		}
	}
	_, err := f.FS.Stat(f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.FS.Mkdir(f.Dir)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// If the parent cannot be read, or is on a read-only file system, then this
	// program did not make it, and is not responsible for syncing it.
	err = f.Parent().Sync()
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}
