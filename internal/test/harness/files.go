package harness

import (
	"bytes"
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

// FilesOf returns the content of each file in a folder, by its path.
func FilesOf(t testing.TB, fs vfs.FS, folder string) map[string][]byte {
	t.Helper()
	names, err := fs.List(folder)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		path := filepath.Join(folder, name)
		data, err := layout.ReadFile(fs, path)
		if !layout.IsMissing(err) { // the store may remove a file meanwhile
			require.NoError(t, err)
			files[path] = data
		}
	}
	return files
}

// FileWith returns the one table or value file of the store that holds the bytes, and their offset.
func FileWith(t testing.TB, fs vfs.FS, wanted []byte) (path string, content []byte, offset int) {
	t.Helper()
	for name, data := range FilesOf(t, fs, Dir) {
		if i := bytes.Index(data, wanted); i >= 0 && !strings.HasSuffix(name, ".wal") {
			require.Empty(t, path)
			path, content, offset = name, data, i
		}
	}
	require.NotEmpty(t, path)
	return path, content, offset
}

// ReplaceFile puts a new, synced file at path.
func ReplaceFile(t testing.TB, fs vfs.FS, path string, data []byte) {
	t.Helper()
	require.NoError(t, fs.Remove(path))
	file, err := fs.Create(path)
	require.NoError(t, err)
	_, err = file.WriteAt(data, 0)
	require.NoError(t, errors.Join(err, file.Sync(), file.Close()))
}

// FolderBytes returns the size of the files in Dir.
func FolderBytes(t *testing.T, fs vfs.FS) (total uint64) {
	t.Helper()
	names, err := fs.List(Dir)
	require.NoError(t, err)
	for _, name := range names {
		info, err := fs.Stat(filepath.Join(Dir, name))
		require.NoError(t, err)
		total += uint64(info.Size())
	}
	return total
}
