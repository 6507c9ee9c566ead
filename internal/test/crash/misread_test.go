package crash

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// A misreadingDisk flips a bit in one read of its logs. The files themselves stay intact.
type misreadingDisk struct {
	vfs.FS
	readsLeft atomic.Int64
}

type misreadFile struct {
	vfs.File
	disk *misreadingDisk
}

func (d *misreadingDisk) Open(name string) (vfs.File, error) {
	file, err := d.FS.Open(name)
	if err != nil || !strings.HasSuffix(name, ".wal") {
		return file, err
	}
	return misreadFile{file, d}, nil
}

func (f misreadFile) ReadAt(p []byte, offset int64) (int, error) {
	const flipped = 20
	n, err := f.File.ReadAt(p, offset)
	if f.disk.readsLeft.Add(-1) == 0 && n > flipped {
		p[flipped] ^= 1
	}
	return n, err
}

func TestOneBadReadOfALogIsNotTakenForItsEnd(t *testing.T) {
	original := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: original})
	for i := range 100 {
		require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 1000)))
	}
	want, killed := harness.Contents(t, db), original.AfterKill()
	require.NoError(t, killed.Remove(harness.Dir+"/MARK")) // it lags, so the log alone must do
	for read := int64(1); ; read++ {
		image := killed.AfterKill()
		disk := &misreadingDisk{FS: image}
		disk.readsLeft.Store(read)
		if db, err := siftdb.Open(harness.Dir, &siftdb.Options{FS: disk}); err == nil {
			require.NoError(t, db.Close())
		} else {
			require.ErrorIs(t, err, siftdb.ErrCorrupt)
		}
		require.Len(t, harness.Contents(t, harness.Open(t, siftdb.Options{FS: image})), len(want), "after read %d went wrong", read)
		if disk.readsLeft.Load() > 0 {
			require.Greater(t, read, int64(3))
			return
		}
	}
}
