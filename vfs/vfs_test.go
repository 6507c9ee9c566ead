package vfs_test

import (
	"io"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/vfs"
)

// onBoth runs a test on each file system, which holds Mem to the real one's behaviour.
func onBoth(t *testing.T, test func(t *testing.T, fsys vfs.FS, at func(string) string)) {
	t.Run("os", func(t *testing.T) {
		dir := t.TempDir()
		test(t, vfs.OS(), func(name string) string { return filepath.Join(dir, name) })
	})
	t.Run("mem", func(t *testing.T) { test(t, vfs.NewMem(), filepath.Clean) })
}

func create(t testing.TB, fsys vfs.FS, name, text string) vfs.File {
	t.Helper()
	f, err := fsys.Create(name)
	require.NoError(t, err)
	write(t, f, text, 0)
	return f
}

func write(t testing.TB, f vfs.File, text string, off int64) {
	t.Helper()
	n, err := f.WriteAt([]byte(text), off)
	require.NoError(t, err)
	require.Equal(t, len(text), n)
}

func read(t *testing.T, fsys vfs.FS, name string) string {
	t.Helper()
	f, err := fsys.Open(name)
	require.NoError(t, err)
	defer f.Close()
	size, err := f.Size()
	require.NoError(t, err)
	data, err := io.ReadAll(io.NewSectionReader(f, 0, size))
	require.NoError(t, err)
	return string(data)
}

func requireCause(t *testing.T, err, cause error) {
	t.Helper()
	require.ErrorIs(t, err, cause)
	require.IsType(t, &fs.PathError{}, err)
}

func errorOf[T any](_ T, err error) error { return err }

func TestFilesGrowShrinkAndFillGapsWithZeros(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, at func(string) string) {
		f := create(t, fsys, at("a"), "hello")
		defer f.Close()
		write(t, f, "p me", 3)
		require.Equal(t, "help me", read(t, fsys, at("a")))
		require.NoError(t, f.Truncate(2))
		write(t, f, "x", 4)
		write(t, f, "", 99)
		require.NoError(t, f.Truncate(6))
		require.NoError(t, f.Sync())
		require.NoError(t, f.SyncData())
		require.Equal(t, "he\x00\x00x\x00", read(t, fsys, at("a")))

		n, err := f.ReadAt(make([]byte, 4), 4)
		require.Equal(t, 2, n)
		require.Equal(t, io.EOF, err)
		require.Error(t, errorOf(f.ReadAt(make([]byte, 1), -1)))
	})
}

func TestClosedAndReadOnlyFilesRefuseWrites(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, at func(string) string) {
		f := create(t, fsys, at("a"), "one")
		require.NoError(t, f.Close())
		requireCause(t, errorOf(f.WriteAt([]byte("x"), 0)), fs.ErrClosed)
		requireCause(t, f.SyncData(), fs.ErrClosed)
		requireCause(t, f.Close(), fs.ErrClosed)

		f, err := fsys.Open(at("a"))
		require.NoError(t, err)
		require.Error(t, errorOf(f.WriteAt([]byte("x"), 0)))
		require.Error(t, f.Truncate(0))
		require.NoError(t, f.Close())

		f, err = fsys.OpenWrite(at("a"))
		require.NoError(t, err)
		write(t, f, "!", 3)
		require.NoError(t, f.Close())
		require.Equal(t, "one!", read(t, fsys, at("a")))
	})
}

func TestErrorsNameTheirCause(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, at func(string) string) {
		require.NoError(t, fsys.Mkdir(at("dir")))
		require.NoError(t, create(t, fsys, at("dir/a"), "").Close())
		for _, err := range []error{
			errorOf(fsys.Create(at("dir/a"))), fsys.Mkdir(at("dir")),
			fsys.Link(at("dir/a"), at("dir/a")), fsys.Remove(at("dir")),
		} {
			requireCause(t, err, fs.ErrExist)
		}
		for _, err := range []error{
			errorOf(fsys.Open(at("no"))), errorOf(fsys.OpenWrite(at("no"))), errorOf(fsys.Create(at("no/a"))),
			errorOf(fsys.List(at("no"))), errorOf(fsys.Stat(at("no"))), errorOf(fsys.Stat("")),
			errorOf(fsys.Lock(at("no"), vfs.Shared)), fsys.Mkdir(at("no/a")), fsys.SyncDir(at("no")),
			fsys.Remove(at("no")), fsys.Rename(at("no"), at("b")), fsys.Link(at("no"), at("b")),
		} {
			requireCause(t, err, fs.ErrNotExist)
		}
		require.Error(t, errorOf(fsys.List(at("dir/a"))))
		require.Error(t, fsys.Rename(at("dir"), at("dir/inner")))
	})
}

func TestNamesMoveAndLink(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, at func(string) string) {
		require.NoError(t, fsys.Mkdir(at("dir")))
		require.NoError(t, create(t, fsys, at("dir/z"), "old").Close())
		require.NoError(t, create(t, fsys, at("new"), "fresh").Close())
		require.NoError(t, fsys.Rename(at("new"), at("dir/z")))
		require.NoError(t, fsys.Link(at("dir/z"), at("dir/a")))
		require.NoError(t, fsys.Rename(at("dir"), at("moved")))
		require.NoError(t, fsys.SyncDir(at("moved")))

		names, err := fsys.List(at("moved"))
		require.NoError(t, err)
		require.Equal(t, []string{"a", "z"}, names)
		require.NoError(t, fsys.Remove(at("moved/z")))
		require.Equal(t, "fresh", read(t, fsys, at("moved/a")))

		file, err := fsys.Stat(at("moved/a"))
		require.NoError(t, err)
		require.Equal(t, "a", file.Name())
		require.EqualValues(t, 5, file.Size())
		folder, err := fsys.Stat(at("moved"))
		require.NoError(t, err)
		require.True(t, folder.IsDir())
		if filepath.Separator == '/' {
			require.Equal(t, fs.FileMode(0o600), file.Mode().Perm())
			require.Equal(t, fs.FileMode(0o700), folder.Mode().Perm())
		}
	})
}

func TestLocksAdmitOneWriterOrManyReaders(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, at func(string) string) {
		lock := func(mode vfs.LockMode) io.Closer {
			held, err := fsys.Lock(at("LOCK"), mode)
			require.NoError(t, err)
			return held
		}
		refused := func(mode vfs.LockMode) { requireCause(t, errorOf(fsys.Lock(at("LOCK"), mode)), vfs.ErrLocked) }

		writer := lock(vfs.Exclusive)
		refused(vfs.Exclusive)
		refused(vfs.Shared) // The first refusal has not released the lock.
		require.NoError(t, writer.Close())

		first, second := lock(vfs.Shared), lock(vfs.Shared)
		require.NoError(t, first.Close())
		require.NoError(t, first.Close())
		refused(vfs.Exclusive)
		require.NoError(t, second.Close())
		require.NoError(t, lock(vfs.Exclusive).Close())
	})
}

func TestReadsAndOverwritesOfTheRealFileSystemDoNotAllocate(t *testing.T) {
	f := create(t, vfs.OS(), filepath.Join(t.TempDir(), "a"), "data")
	defer f.Close()
	buffer := make([]byte, 4)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		_, _ = f.ReadAt(buffer, 0)
		_, _ = f.WriteAt(buffer, 0)
	}))
}
