package harness

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/vfs"
)

// alarms counts the errors that it is given, without failing the test.
type alarms struct {
	testing.TB
	count int
}

func (a *alarms) Errorf(string, ...any) { a.count++ }

func TestNoncesTellsARecordThatAPowerCutToreFromOneWithTheSameNonce(t *testing.T) {
	key, err := crypt.NewKey(EncryptionKey(1))
	require.NoError(t, err)
	header := key.NewFileKey().Header()
	logOf := func(record []byte) []byte {
		framer := logformat.Framer{Number: 1}
		return append(framer.AppendHeader(bytes.Clone(header), record, logformat.FileHeaderBytes, 0), record...)
	}
	write := func(fsys vfs.FS, data []byte, offset int64) {
		file, err := fsys.OpenWrite("/000001.wal")
		require.NoError(t, err)
		_, err = file.WriteAt(data, offset)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	disk, raised := vfs.NewMem(), &alarms{TB: t}
	file, err := disk.Create("/000001.wal")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	watched, record := (&Nonces{T: raised}).Watch(disk), bytes.Repeat([]byte("x"), 100)
	write(watched, logOf(record), 0)

	write(disk, make([]byte, 10), 80)
	write(watched, header, 0) // as recovery writes the records before a torn one again
	require.Zero(t, raised.count)

	record[50] = 'y'
	write(watched, logOf(record), 0)
	require.Equal(t, 1, raised.count)
}
