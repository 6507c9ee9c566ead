package logformat_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/vfs"
	"github.com/siftdb/siftdb/wal"
)

// FuzzReaderAgreesWithReplay writes synced records, and then overwrites a part of the log.
func FuzzReaderAgreesWithReplay(f *testing.F) {
	f.Add([]byte{1, 70, 255, 3}, uint32(0), []byte{})
	f.Add([]byte{1, 2, 3}, uint32(17), []byte("damage"))
	f.Add([]byte{1, 2, 3}, uint32(90), []byte("a torn tail"))
	f.Fuzz(func(t *testing.T, sizes []byte, offset uint32, patch []byte) {
		c := wal.Config{FS: vfs.NewMem(), Number: 7}
		w, err := wal.Create("log", c)
		require.NoError(t, err)
		for i, size := range sizes[:min(len(sizes), 20)] {
			require.NoError(t, errors.Join(w.Append(bytes.Repeat([]byte{byte(i)}, 1+5*int(size)*int(size))), w.Sync()))
		}
		require.NoError(t, w.Sync())
		file, err := c.FS.OpenWrite("log")
		require.NoError(t, err)
		_, err = file.WriteAt(patch, logformat.FileHeaderBytes+int64(offset)%w.Size())
		require.NoError(t, err)

		var want, got [][]byte
		_, replayErr := wal.Replay("log", c, func(_ int64, record []byte) error {
			want = append(want, record)
			return nil
		})
		r, err := logformat.NewReader(c.FS, "log", c.Number, nil)
		require.NoError(t, err)
		defer r.Close()
		for record, err := r.Next(); record != nil; record, err = r.Next() {
			require.NoError(t, err)
			got = append(got, bytes.Clone(record))
		}
		require.Equal(t, want, got)
		require.Equal(t, replayErr, r.CheckEnd())
	})
}
