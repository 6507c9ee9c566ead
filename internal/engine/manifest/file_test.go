package manifest

import (
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/vfs"
)

func TestSaveWaitsForAScannerAsItDoesOnWindows(t *testing.T) {
	defer func(was time.Duration) { busyTimeout = was }(busyTimeout)
	busyTimeout = 2 * time.Second
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		disk.ImitateWindows()
		folder := layout.Folder{FS: disk, Dir: "/"}
		save := func(number uint64) error {
			_, err := Save(folder, &State{Settings: Settings{Compression: page.Snappy, BitsPerKey: 10}, NextNumber: number}, nil)
			return err
		}
		require.NoError(t, save(1))
		scanner, err := disk.Open(folder.Path(layout.Manifest))
		require.NoError(t, err)
		time.AfterFunc(3*time.Second, func() { _ = scanner.Close() })

		err = save(2)
		require.ErrorIs(t, err, fs.ErrPermission)
		require.NotErrorIs(t, err, base.ErrFailed)
		require.NoError(t, save(3))
		state, _, err := Load(folder)
		require.NoError(t, err)
		require.EqualValues(t, 3, state.NextNumber)
	})
}
