package harness

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// A wrapper is the operating system's file system, which the store cannot recognise.
type wrapper struct{ vfs.FS }

// A Site is a file system, and the path of a store's folder in it.
type Site struct {
	vfs.FS
	T    *testing.T
	Opts siftdb.Options
	Dir  string
}

// OpenStore returns a store that may have failed by the time that the test closes it.
func (s Site) OpenStore(dir string) *siftdb.DB {
	s.T.Helper()
	db, err := siftdb.Open(dir, &s.Opts)
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _ = db.Close() })
	return db
}

// OpenFilled opens a store that has the key "table" in a table, and "log" in its log.
func (s Site) OpenFilled() *siftdb.DB {
	db := s.OpenStore(s.Dir)
	Put(s.T, db, "table", "first")
	require.NoError(s.T, db.Flush())
	Put(s.T, db, "log", "first")
	synctest.Wait()
	return db
}

// Paths returns the paths of the store's files whose names end in suffix.
func (s Site) Paths(suffix string) (paths []string) {
	names, err := s.List(s.Dir)
	require.NoError(s.T, err)
	for _, name := range names {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, filepath.Join(s.Dir, name))
		}
	}
	require.NotEmpty(s.T, paths, suffix)
	return paths
}

// RemoveEach removes the files that Paths returns.
func (s Site) RemoveEach(suffix string) {
	for _, path := range s.Paths(suffix) {
		require.NoError(s.T, s.Remove(path))
	}
}

// Read returns the content of a file.
func (s Site) Read(path string) []byte {
	file, err := s.Open(path)
	require.NoError(s.T, err)
	defer file.Close()
	size, _ := file.Size()
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	require.NoError(s.T, err)
	return data
}

// Overwrite does what cp does to a file that exists.
func (s Site) Overwrite(path string, data []byte) {
	file, err := s.OpenWrite(path)
	require.NoError(s.T, err)
	require.NoError(s.T, file.Truncate(0))
	_, err = file.WriteAt(data, 0)
	require.NoError(s.T, errors.Join(err, file.Close()))
}

// Replace does what rsync does.
func (s Site) Replace(path string, data []byte) {
	file, err := s.Create(path + ".new")
	require.NoError(s.T, err)
	_, err = file.WriteAt(data, 0)
	require.NoError(s.T, errors.Join(err, file.Close(), s.Rename(path+".new", path)))
}

// OnEachFS runs test in fake time on the operating system's file system, on a
// wrapper of it, and in memory.
func OnEachFS(t *testing.T, test func(*testing.T, Site)) {
	for name, fsys := range map[string]vfs.FS{"os": vfs.OS(), "wrapper": wrapper{vfs.OS()}, "memory": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, Site{fsys, t, siftdb.Options{FS: fsys, MemtableSize: 4 << 10}, filepath.Join(t.TempDir(), "parent", "store")})
			})
		})
	}
}
