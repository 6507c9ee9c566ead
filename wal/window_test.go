package wal

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
)

func TestReplayCrossesWindowsAndSeesDamageThatOnlyALaterOneProves(t *testing.T) {
	const windowBytes = 256 << 10 // the most that is read ahead
	path := filepath.Join(t.TempDir(), "log")
	w, err := Create(path, Config{})
	require.NoError(t, err)
	var want [][]byte
	for i, size := range []int{10, windowBytes - 100, 300, 2 * windowBytes, 5, windowBytes / 2, windowBytes / 2} {
		want = append(want, bytes.Repeat([]byte{byte(i + 1)}, size))
		require.NoError(t, w.Append(want[i]))
		if i == 4 {
			require.NoError(t, w.Sync())
		}
	}
	require.NoError(t, w.Close())
	var got [][]byte
	keep := func(_ int64, record []byte) error {
		got = append(got, record)
		return nil
	}
	_, err = Replay(path, Config{}, keep)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(want, got, bytes.Equal))

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[1000]++
	require.NoError(t, os.WriteFile(path, data, 0o600))
	_, err = Replay(path, Config{}, keep)
	require.ErrorIs(t, err, base.ErrCorrupt)
}
