package retire

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// newLogs returns an empty list for a folder that has the logs 1 to count, each of a mebibyte, as its memtables are.
func newLogs(t *testing.T, count uint64) *Logs {
	folder := layout.Folder{FS: vfs.NewMem(), Dir: "."}
	for number := uint64(1); number <= count; number++ {
		file, err := folder.FS.Create(folder.Numbered(layout.Log, number))
		require.NoError(t, err)
		require.NoError(t, file.Truncate(1<<20))
		require.NoError(t, file.Close())
	}
	files := &Files{Folder: folder, Logger: slog.New(slog.DiscardHandler), Safe: func() bool { return true }}
	return &Logs{Files: files, MemtableBytes: 1 << 20}
}

func remaining(t *testing.T, k *Logs) (numbers []uint64) {
	names, err := k.Files.Folder.FS.List(".")
	require.NoError(t, err)
	for _, name := range names {
		_, number, _ := layout.Parse(name)
		numbers = append(numbers, number)
	}
	return numbers
}

func TestAFileStaysUntilItIsSafeToRemoveItAndAlwaysAfterClose(t *testing.T) {
	k, safe := newLogs(t, 2), false
	k.Files.Safe = func() bool { return safe }
	k.Add(1)
	require.NoError(t, k.Files.Retry())
	require.Equal(t, []uint64{1, 2}, remaining(t, k))
	safe = true
	require.NoError(t, k.Files.Retry())
	k.Files.Close()
	k.Add(2)
	require.Equal(t, []uint64{2}, remaining(t, k))
}

func TestTheNewestLogsThatHoldKeepBytesStay(t *testing.T) {
	k := newLogs(t, 4)
	k.KeepBytes = 1<<20 + 1
	for number := range uint64(4) {
		k.Add(number + 1)
	}
	require.Equal(t, []uint64{3, 4}, remaining(t, k))
}

func TestAHoldKeepsItsLogAndTheLaterOnesButOnlyAFew(t *testing.T) {
	k := newLogs(t, 6)
	release := k.Hold(2)
	for number := range uint64(5) {
		k.Add(number + 1)
	}
	require.Equal(t, []uint64{2, 3, 4, 5, 6}, remaining(t, k))
	k.Add(6)
	require.Equal(t, []uint64{3, 4, 5, 6}, remaining(t, k))
	release()
	require.Empty(t, remaining(t, k))
}

func TestDropHeldGivesUpOnAWatcherThatDoesNotMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newLogs(t, 2)
		defer k.Hold(1)()
		k.Add(1)
		require.NoError(t, k.DropHeld(t.Context(), 2))
		require.Equal(t, []uint64{2}, remaining(t, k))
	})
}
