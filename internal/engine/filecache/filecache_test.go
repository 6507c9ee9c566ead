package filecache

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/vfs"
)

// countingFS counts the files that are opened and closed through it.
type countingFS struct {
	vfs.FS
	opened, closed atomic.Int32
	extra          int32 // how many may be open beyond the limit
}

type countedFile struct {
	vfs.File
	fs *countingFS
}

func (c *countingFS) Open(name string) (vfs.File, error) {
	file, err := c.FS.Open(name)
	if err != nil {
		return nil, err
	}
	if c.opened.Add(1)-c.closed.Load() > limit+c.extra {
		return nil, errors.New("too many open files")
	}
	return countedFile{file, c}, nil
}

func (f countedFile) Close() error {
	f.fs.closed.Add(1)
	return f.File.Close()
}

const limit = 3

// newCache returns a cache and ten files in it. Each file holds its own index as text.
func newCache(t *testing.T) (disk *countingFS, cache *Cache, files []*File) {
	disk = &countingFS{FS: vfs.NewMem()}
	cache = New(disk, limit)
	for i := range 10 {
		file, err := disk.Create(strconv.Itoa(i))
		require.NoError(t, err)
		_, err = file.WriteAt([]byte{byte(i)}, 0)
		require.NoError(t, errors.Join(err, file.Close()))
		files = append(files, cache.File(strconv.Itoa(i)))
	}
	return disk, cache, files
}

func read(f *File) error {
	data := make([]byte, 1)
	_, err := f.ReadAt(data, 0)
	if err == nil && strconv.Itoa(int(data[0])) != f.path {
		return errors.New("another file's bytes")
	}
	return err
}

func TestMoreReadersThanDescriptorsAllSucceed(t *testing.T) {
	disk, cache, files := newCache(t)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for range 1000 {
				assert.NoError(t, read(files[rand.IntN(len(files))]))
			}
		})
	}
	readers.Wait()
	cache.Close()
	assert.Equal(t, disk.opened.Load(), disk.closed.Load())
	assert.ErrorIs(t, read(files[0]), base.ErrClosed)
}

func TestAFileInUseKeepsItsDescriptor(t *testing.T) {
	disk, _, files := newCache(t)
	for _, other := range files[1:] {
		require.NoError(t, errors.Join(read(other), read(files[0])))
	}
	assert.EqualValues(t, len(files), disk.opened.Load())
}

func TestAnObsoleteOrMissingFileHoldsNoDescriptor(t *testing.T) {
	disk, cache, files := newCache(t)
	require.NoError(t, read(files[0]))
	files[0].MarkObsolete()
	assert.ErrorIs(t, read(files[0]), base.ErrClosed)
	assert.ErrorIs(t, read(cache.File("missing")), fs.ErrNotExist)
	assert.Equal(t, disk.opened.Load(), disk.closed.Load())
}
