package wal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/vfs"
)

// Whatever is written over a log, and wherever it is cut, Replay gives a
// prefix of its records. When it salvages, it gives some of them, in order.
func FuzzReplay(f *testing.F) {
	records := []string{"first", "second record", "3", "the fourth and last record"}
	log, framer := logformat.FileHeader(7, nil), logformat.Framer{Number: 7}
	for _, record := range records {
		log = append(framer.AppendHeader(log, []byte(record), int64(len(log)), int64(len(log))), record...)
	}
	f.Add([]byte{}, uint8(0), uint8(255), int64(len(log)), true)
	f.Add([]byte{0xff, 0xff, 0xff, 0x3f}, uint8(logformat.FileHeaderBytes), uint8(255), int64(0), false)
	f.Add(log[logformat.FileHeaderBytes:], uint8(45), uint8(100), int64(30), true)
	f.Add([]byte{}, uint8(0), uint8(2), int64(0), true)
	f.Fuzz(func(t *testing.T, patch []byte, at, size uint8, synced int64, sealed bool) {
		c := Config{FS: vfs.NewMem(), Number: 7, Synced: synced, Sealed: sealed}
		file, err := c.FS.Create("log")
		require.NoError(t, err)
		_, err = file.WriteAt(log, 0)
		require.NoError(t, err)
		_, err = file.WriteAt(patch, int64(at))
		require.NoError(t, err)
		require.NoError(t, file.Truncate(int64(size)))

		got := []string{}
		collect := func(_ int64, record []byte) error {
			got = append(got, string(record))
			return nil
		}
		if end, err := Replay("log", c, collect); err != nil {
			require.ErrorIs(t, err, base.ErrCorrupt)
		} else {
			require.GreaterOrEqual(t, end, synced)
		}
		require.Equal(t, records[:len(got)], got)

		got, c.OnDamage = got[:0], func(error) {}
		_, err = Replay("log", c, collect)
		require.NoError(t, err)
		require.Subset(t, records, got)
	})
}
