package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// A device makes each read take latency, unless it was asked for ahead.
type device struct {
	vfs.FS
	latency      time.Duration
	waits, hints int
}

type deviceFile struct {
	vfs.File
	*device
	started map[[2]int64]bool
}

func (d *device) Open(name string) (vfs.File, error) {
	file, err := d.FS.Open(name)
	return deviceFile{file, d, map[[2]int64]bool{}}, err
}

func (f deviceFile) Readahead(offset, length int64) {
	f.hints++
	f.started[[2]int64{offset, length}] = true
}

func (f deviceFile) ReadAt(data []byte, offset int64) (int, error) {
	if !f.started[[2]int64{offset, int64(len(data))}] {
		f.waits++
		time.Sleep(f.latency)
	}
	return f.File.ReadAt(data, offset)
}

func TestMultiGetStartsItsReadsTogetherOnlyWhenTheyAreSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 6000
		disk := &device{FS: vfs.NewMem()}
		db := open(t, siftdb.Options{FS: disk.FS})
		load(t, db, ascending(keys), 1500) // two keys in each block
		require.NoError(t, db.Close())
		db = open(t, siftdb.Options{FS: disk, ReadOnly: true})
		multiGet := func(from, to int) {
			var list [][]byte
			for _, i := range shuffled(to - from) {
				list = append(list, key(from+i))
			}
			disk.waits, disk.hints = 0, 0
			values, err := db.MultiGet(list)
			require.NoError(t, err)
			for n, i := range shuffled(to - from) {
				require.Equal(t, value(from+i, 1500), values[n])
			}
		}
		for i := 0; i < keys; i += 500 { // this loads the filter and the index of each table, and no block
			requireAbsent(t, db, string(absent(i)))
			_, err := db.Estimate(siftdb.Range{Start: key(i + 1), End: key(i + 100)})
			require.NoError(t, err)
		}
		multiGet(1000, 2000)
		require.Zero(t, disk.hints, "the page cache has every block")

		disk.latency = 100 * time.Microsecond
		multiGet(0, keys)
		require.LessOrEqual(t, disk.waits, keys/1000)
		halfEmpty := db.Stats().Levels[0].Tables // a table's last block may have one key
		require.InDelta(t, (keys-1000)/2, disk.waits+disk.hints, float64(halfEmpty), "no block is asked for twice, or if the block cache has it")
	})
}
