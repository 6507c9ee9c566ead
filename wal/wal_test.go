package wal_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
	"github.com/siftdb/siftdb/wal"
)

const path = "log"

func create(t *testing.T) (*vfs.Mem, *wal.Writer) {
	disk := vfs.NewMem()
	w, err := wal.Create(path, wal.Config{FS: disk})
	require.NoError(t, err)
	require.NoError(t, errors.Join(w.Sync(), disk.SyncDir(".")))
	return disk, w
}

// replay returns the records, joined by spaces.
func replay(c wal.Config) (string, error) {
	var records []string
	_, err := wal.Replay(path, c, func(_ int64, record []byte) error {
		records = append(records, string(record))
		return nil
	})
	return strings.Join(records, " "), err
}

func assertHolds(t *testing.T, disk vfs.FS, want string) {
	t.Helper()
	got, err := replay(wal.Config{FS: disk})
	assert.NoError(t, err)
	assert.Equal(t, want, got)
}

// threeSyncedRecords returns a log of "one", "two" and "six", each synced, and the
// offsets at which its header and its records end.
func threeSyncedRecords(t *testing.T) (data []byte, ends []int) {
	disk, w := create(t)
	ends = []int{int(w.Size())}
	for record := range strings.FieldsSeq("one two six") {
		require.NoError(t, errors.Join(w.Append([]byte(record)), w.Sync()))
		ends = append(ends, int(w.Size()))
	}
	data, err := layout.ReadFile(disk, path)
	require.NoError(t, err)
	return data, ends
}

func diskWith(t *testing.T, data []byte) vfs.FS {
	disk := vfs.NewMem()
	file, err := disk.Create(path)
	require.NoError(t, err)
	_, err = file.WriteAt(data, 0)
	require.NoError(t, err)
	return disk
}

func failing(op vfs.Op, cause error) func(vfs.Call) error {
	return func(call vfs.Call) error {
		if call.Op == op {
			return cause
		}
		return nil
	}
}

func TestEachCallGivesTheDurabilityThatItDocuments(t *testing.T) {
	disk, w := create(t)
	require.NoError(t, w.Append([]byte("a")))
	assertHolds(t, disk, "")
	require.NoError(t, errors.Join(w.Sync(), w.Write([]byte("b"), []byte("c"))))
	assertHolds(t, disk.AfterKill(), "a b c")
	for seed := range uint64(50) {
		got, err := replay(wal.Config{FS: disk.AfterPowerCut(seed)})
		require.NoError(t, err)
		assert.Contains(t, []string{"a", "a b", "a b c"}, got)
	}
	assert.Error(t, w.Append([]byte("d"), nil), "an empty record")
	require.NoError(t, w.Close())
	assertHolds(t, disk.AfterPowerCut(1), "a b c")
	assert.ErrorIs(t, w.Append([]byte("e")), siftdb.ErrClosed)
	assert.ErrorIs(t, w.Close(), siftdb.ErrClosed)
}

func TestACutLogIsTornUnlessItWasSyncedPastTheCut(t *testing.T) {
	data, ends := threeSyncedRecords(t)
	for i, want := range []string{"", "one", "one two"} {
		for cut := ends[i]; cut < ends[i+1]; cut++ {
			disk := diskWith(t, data[:cut])
			assertHolds(t, disk, want)
			_, err := replay(wal.Config{FS: disk, Synced: int64(ends[i+1])})
			assert.ErrorIs(t, err, siftdb.ErrCorrupt)
		}
	}
}

func TestALaterRecordRevealsDamageAndSalvageContinuesPastIt(t *testing.T) {
	data, ends := threeSyncedRecords(t)
	for at := ends[1]; at < ends[2]; at++ {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		c := wal.Config{FS: diskWith(t, damaged)}
		_, err := replay(c)
		var corrupt *siftdb.CorruptError
		require.ErrorAs(t, err, &corrupt)
		assert.EqualValues(t, ends[1], corrupt.Offset)

		reports := 0
		c.OnDamage = func(error) { reports++ }
		got, err := replay(c)
		require.NoError(t, err)
		assert.Equal(t, "one six", got)
		assert.Equal(t, 1, reports)
	}
}

func TestReplayChecksTheLogAgainstItsConfig(t *testing.T) {
	data, ends := threeSyncedRecords(t)
	_, err := replay(wal.Config{FS: diskWith(t, data), Number: 1})
	assert.ErrorIs(t, err, siftdb.ErrCorrupt, "another log's number")
	got, err := replay(wal.Config{FS: diskWith(t, data), Synced: int64(ends[2]), Sealed: true})
	require.NoError(t, err)
	assert.Equal(t, "one two", got)
	assertHolds(t, diskWith(t, append(bytes.Clone(data), data[ends[2]:]...)), "one two six")
}

func TestAClosedLogHasNoPaddingAndCanBeResumed(t *testing.T) {
	disk, w := create(t)
	for range 20 {
		require.NoError(t, errors.Join(w.Append([]byte("a")), w.Sync()))
	}
	require.NoError(t, w.Close())
	info, err := disk.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, w.Size(), info.Size())
	w, err = wal.Resume(path, wal.Config{FS: disk, Synced: w.Size()})
	require.NoError(t, err)
	require.NoError(t, errors.Join(w.Append([]byte("b")), w.Close()))
	assertHolds(t, disk, strings.Repeat("a ", 20)+"b")
}

func TestAFailedWriteIsUndoneAndLaterWritesSucceed(t *testing.T) {
	disk, w := create(t)
	require.NoError(t, w.Append([]byte("kept")))
	disk.Intercept(failing(vfs.OpWrite, io.ErrShortWrite))
	assert.ErrorIs(t, w.Write([]byte("refused"), make([]byte, 200)), io.ErrShortWrite)
	assert.Error(t, w.Err())
	disk.Intercept(nil)
	require.NoError(t, w.Flush())
	assert.NoError(t, w.Err())
	assertHolds(t, disk, "kept")
}

func TestAFailedSyncIsFinal(t *testing.T) {
	disk, w := create(t)
	require.NoError(t, w.Append([]byte("a")))
	disk.Intercept(failing(vfs.OpSync, syscall.EIO))
	assert.ErrorIs(t, w.Sync(), syscall.EIO)
	disk.Intercept(nil)
	for _, err := range []error{w.Sync(), w.Append([]byte("b")), w.Err(), w.Close()} {
		assert.ErrorIs(t, err, siftdb.ErrFailed)
	}
}

func TestASealedLogReplaysWhileItsPaddingIsCutOff(t *testing.T) {
	disk, w := create(t)
	const count = 20 // enough small syncs for the writer to pad
	for range count {
		require.NoError(t, errors.Join(w.Append([]byte("record")), w.Sync()))
	}
	info, err := disk.Stat(path)
	require.NoError(t, err)
	require.Greater(t, info.Size(), w.Size())

	disk.Intercept(func(call vfs.Call) error {
		if call.Op != vfs.OpRead {
			return nil
		}
		disk.Intercept(nil)
		return w.Close()
	})
	records := 0
	_, err = wal.Replay(path, wal.Config{FS: disk, Synced: w.Size(), Sealed: true}, func(int64, []byte) error {
		records++
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, count, records)
}

func TestARecordWrittenDuringASyncGetsASyncOfItsOwn(t *testing.T) {
	disk, w := create(t)
	syncs := 0
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync {
			if syncs++; syncs == 1 {
				return w.Write([]byte("during"))
			}
		}
		return nil
	})
	require.NoError(t, errors.Join(w.Write([]byte("before")), w.Sync(), w.Sync()))
	assert.Equal(t, 2, syncs, "a real disk may have left the second record out of the first sync")
}

func TestARecordThatComesDuringCloseIsRefused(t *testing.T) {
	disk, w := create(t)
	require.NoError(t, w.Append([]byte("before")))
	var appendErr error
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync {
			appendErr = w.Append([]byte("during"))
		}
		return nil
	})
	require.NoError(t, w.Close())
	assert.ErrorIs(t, appendErr, siftdb.ErrClosed)
	assertHolds(t, disk, "before")
}
