package filecache

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/vfs"
)

func newIn(p *pool, disk vfs.FS) *Cache {
	c := New(disk, limit)
	c.pool = p
	return c
}

func (c *countingFS) stillOpen() int { return int(c.opened.Load() - c.closed.Load()) }

func readFiles(t *testing.T, c *Cache) {
	for i := range 10 {
		assert.NoError(t, read(c.File(strconv.Itoa(i))))
	}
}

func TestCachesOfAPoolKeepToOneLimit(t *testing.T) {
	disk, _, _ := newCache(t) // refuses to open more than the limit
	var p pool
	idle, busy := newIn(&p, disk), newIn(&p, disk)
	readFiles(t, idle)
	require.Equal(t, limit, disk.stillOpen())
	readFiles(t, busy)
	idle.Close()
	readFiles(t, busy)
	require.Equal(t, limit, disk.stillOpen())
	busy.Close()
	require.Zero(t, disk.stillOpen())
	require.Zero(t, p.files.Len())
}

func TestCachesCloseEachOthersFilesWhileTheyAreRead(t *testing.T) {
	disk, _, _ := newCache(t)
	var p pool
	const count = 6
	disk.extra = count
	var stores sync.WaitGroup
	for range count {
		stores.Go(func() {
			for range 100 {
				c := newIn(&p, disk)
				readFiles(t, c)
				c.Close()
			}
		})
	}
	stores.Wait()
	require.Zero(t, disk.stillOpen())
	require.Zero(t, p.files.Len())
}

func TestTheDefaultLimitIsShared(t *testing.T) {
	disk, own, _ := newCache(t)
	first, second := New(disk, 0), New(disk, 0)
	defer first.Close()
	defer second.Close()
	require.Same(t, first.pool, second.pool)
	require.NotSame(t, first.pool, own.pool)
}
