package harness

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// Named returns the paths of the files in a folder whose names end with suffix.
func Named(t testing.TB, fs vfs.FS, dir, suffix string) (paths []string) {
	t.Helper()
	names, err := fs.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// CopyFiles makes the files in to the same as those in from, as rsync would.
func CopyFiles(t testing.TB, fs vfs.FS, from, to string) {
	t.Helper()
	_ = fs.Mkdir(to) // it may exist
	for _, path := range Named(t, fs, to, "") {
		require.NoError(t, fs.Remove(path))
	}
	for _, path := range Named(t, fs, from, "") {
		data, err := layout.ReadFile(fs, path)
		require.NoError(t, err)
		f, err := fs.Create(filepath.Join(to, filepath.Base(path)))
		require.NoError(t, err)
		_, err = f.WriteAt(data, 0)
		require.NoError(t, errors.Join(err, f.Close()))
	}
}

// FlipByte damages one byte of a file.
func FlipByte(t testing.TB, fs vfs.FS, path string, offset int64) {
	t.Helper()
	f, err := fs.OpenWrite(path)
	require.NoError(t, err)
	var b [1]byte
	_, readErr := f.ReadAt(b[:], offset)
	_, err = f.WriteAt([]byte{^b[0]}, offset)
	require.NoError(t, errors.Join(readErr, err, f.Close()))
}
