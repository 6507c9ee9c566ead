package vfs_test

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/vfs"
)

// outcomes returns every distinct thing that look sees over many power cuts.
func outcomes(m *vfs.Mem, look func(*vfs.Mem) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(2000) {
		seen[look(m.AfterPowerCut(seed))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

// durableFile returns a file system whose file "a" has text, all synced.
func durableFile(t *testing.T, text string) (*vfs.Mem, vfs.File) {
	m := vfs.NewMem()
	f := create(t, m, "a", text)
	require.NoError(t, f.Sync())
	require.NoError(t, m.SyncDir("."))
	return m, f
}

func contentOfA(t *testing.T) func(*vfs.Mem) string {
	return func(m *vfs.Mem) string { return read(t, m, "a") }
}

func failAll(m *vfs.Mem, err error) { m.Intercept(func(vfs.Call) error { return err }) }

func TestPowerCutGivesEachSectorItsOwnFateAndSparesSyncedBytes(t *testing.T) {
	m, f := durableFile(t, strings.Repeat("o", 1024))
	write(t, f, strings.Repeat("n", 16), 504)
	fate := func(part string) string {
		if strings.Count(part, part[:1]) < len(part) {
			return "garbled"
		}
		return map[byte]string{'n': "kept", 'o': "lost", 0: "zeroed"}[part[0]]
	}
	got := outcomes(m, func(image *vfs.Mem) string {
		data := read(t, image, "a")
		require.Equal(t, strings.Repeat("o", 1008), data[:504]+data[520:])
		return fate(data[504:512]) + " " + fate(data[512:520])
	})
	require.Len(t, got, 4*4)
}

func TestPowerCutLeavesAnyLengthBetweenSyncedAndPresent(t *testing.T) {
	length := func(image *vfs.Mem) string { return fmt.Sprint(len(read(t, image, "a"))) }
	m, f := durableFile(t, "abc")
	write(t, f, "de", 3)
	require.Equal(t, []string{"3", "4", "5"}, outcomes(m, length))

	require.NoError(t, f.Sync())
	require.NoError(t, f.Truncate(3))
	require.Subset(t, outcomes(m, contentOfA(t)), []string{"abc", "abcde"})
	require.NoError(t, f.Sync())
	require.Equal(t, []string{"abc"}, outcomes(m, contentOfA(t)))
}

func TestPowerCutKeepsOrLosesEachUnsyncedName(t *testing.T) {
	names := func(image *vfs.Mem) string {
		list, err := image.List(".")
		require.NoError(t, err)
		return strings.Join(list, "")
	}
	m, _ := durableFile(t, "")
	require.NoError(t, m.Rename("a", "b"))
	require.NoError(t, create(t, m, "c", "").Sync())
	require.Equal(t, []string{"a", "ac", "b", "bc"}, outcomes(m, names))

	require.NoError(t, m.SyncDir("."))
	require.NoError(t, m.Remove("b"))
	require.NoError(t, m.Mkdir("d"))
	require.NoError(t, m.SyncDir("d"))
	require.Equal(t, []string{"bc", "bcd", "c", "cd"}, outcomes(m, names))
}

func TestPowerCutRepeatsForASeedAndLeavesTheOriginalAlone(t *testing.T) {
	m, f := durableFile(t, "")
	text := strings.Repeat("x", 5000)
	write(t, f, text, 0)
	for seed := range uint64(50) {
		require.Equal(t, read(t, m.AfterPowerCut(seed), "a"), read(t, m.AfterKill().AfterPowerCut(seed), "a"))
	}
	require.Equal(t, text, read(t, m, "a"))
}

func TestKillLosesNothingButReleasesLocks(t *testing.T) {
	m := vfs.NewMem()
	f := create(t, m, "a", "unsynced")
	require.NoError(t, errorOf(m.Lock("LOCK", vfs.Exclusive)))
	image := m.AfterKill()
	write(t, f, "later", 0)
	require.Equal(t, "unsynced", read(t, image, "a"))
	require.NoError(t, errorOf(image.Lock("LOCK", vfs.Exclusive)))
}

func TestFailedSyncStrandsBytesUntilTheyAreWrittenAgain(t *testing.T) {
	m, f := durableFile(t, "")
	write(t, f, "abcd", 0)
	failAll(m, syscall.EIO)
	requireCause(t, f.Sync(), syscall.EIO)
	m.Intercept(nil)

	write(t, f, "bc", 1)
	require.NoError(t, f.Sync())
	require.Equal(t, "abcd", read(t, m, "a"))
	got := outcomes(m, contentOfA(t))
	require.Contains(t, got, "\x00bc\x00")
	for _, data := range got {
		require.Equal(t, "bc", data[1:3])
	}

	write(t, f, "abcd", 0)
	require.NoError(t, f.Sync())
	require.Equal(t, []string{"abcd"}, outcomes(m, contentOfA(t)))
}

func TestFailedCallsChangeNothingUnlessTheWriteIsShort(t *testing.T) {
	m, f := durableFile(t, "")
	failAll(m, syscall.ENOSPC)
	requireCause(t, errorOf(f.WriteAt([]byte("whole!"), 0)), syscall.ENOSPC)
	requireCause(t, m.Remove("a"), syscall.ENOSPC)
	failAll(m, io.ErrShortWrite)
	n, err := f.WriteAt([]byte("half"), 0)
	requireCause(t, err, io.ErrShortWrite)
	require.Equal(t, 2, n)
	m.Intercept(nil)
	require.Equal(t, "ha", read(t, m, "a"))
}

func TestWindowsPinsOpenFiles(t *testing.T) {
	m := vfs.NewMem()
	m.ImitateWindows()
	require.NoError(t, m.Mkdir("dir"))
	require.NoError(t, create(t, m, "closed", "").Close())
	f := create(t, m, "dir/open", "")
	for _, err := range []error{
		m.Remove("dir/open"), m.Rename("dir/open", "b"), m.Rename("closed", "dir/open"), m.Rename("dir", "b"),
	} {
		requireCause(t, err, fs.ErrPermission)
	}
	require.NoError(t, m.Link("dir/open", "link"))
	require.NoError(t, m.Remove("link"))
	require.NoError(t, f.Close())
	require.NoError(t, m.Rename("dir", "b"))
	require.NoError(t, m.Remove("b/open"))
}

func TestEndlessUnsyncedChangesAreWrittenBack(t *testing.T) {
	m, f := durableFile(t, "old old")
	write(t, f, "new", 0)
	for range 20_000 {
		write(t, f, "x", 6)
	}
	for seed := range uint64(20) {
		require.Equal(t, "new ol", read(t, m.AfterPowerCut(seed), "a")[:6])
	}
}

func TestAnImageAndItsOriginalChangeApart(t *testing.T) {
	changes := map[string]func(vfs.File, string){
		"overwrite": func(f vfs.File, text string) { write(t, f, text, 0) },
		"append":    func(f vfs.File, text string) { write(t, f, text, 3) },
		"cut and append": func(f vfs.File, text string) {
			require.NoError(t, f.Truncate(1))
			write(t, f, text, 1)
		},
	}
	for name, change := range changes {
		m, f := durableFile(t, "old")
		images := []*vfs.Mem{m.AfterKill(), m.AfterPowerCut(1)}
		change(f, "A")
		want := read(t, m, "a")
		for _, image := range images {
			require.Equal(t, "old", read(t, image, "a"), name)
			f, err := image.OpenWrite("a")
			require.NoError(t, err)
			change(f, "B")
			require.Equal(t, want, read(t, m, "a"), name)
		}
	}
}
