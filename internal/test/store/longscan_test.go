package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// longKeys is enough keys to fill about a thousand blocks, so that most of a scan is read ahead.
const longKeys = 10_000

// longValue is sometimes larger than the most that a scan reads ahead.
func longValue(i int) []byte {
	switch i % 4000 {
	case 2000:
		return bytes.Repeat(key(i), 70_000)
	case 3000:
		return value(i, 300<<10)
	}
	return bytes.Repeat(value(i, 200), 2)
}

// longStore returns a store of one table, without a cache.
func longStore(t *testing.T, opts siftdb.Options) *siftdb.DB {
	opts.Durability, opts.CacheSize = siftdb.Buffered, -1
	db := open(t, opts)
	for i := range longKeys {
		require.NoError(t, db.Put(key(i), longValue(i)))
	}
	settle(t, db)
	return db
}

// stepAndCheck moves the iterator up to count keys from key number at, and checks each.
// It returns the number of the key where it stops.
func stepAndCheck(t *testing.T, it *siftdb.Iterator, at, direction, count int) int {
	move := map[int]func() bool{1: it.Next, -1: it.Prev}[direction]
	for ; count > 0 && at+direction >= 0 && at+direction < longKeys && move(); count-- {
		if at += direction; !bytes.Equal(it.Key(), key(at)) || !bytes.Equal(it.Value(), longValue(at)) {
			t.Fatalf("at %q, where %q and its value were due", it.Key(), key(at))
		}
	}
	return at
}

func TestLongScansMayReverseAndSeekAnywhere(t *testing.T) {
	for _, codec := range []siftdb.Compression{siftdb.Snappy, siftdb.Zstd, siftdb.NoCompression} {
		it, r := longStore(t, siftdb.Options{Compression: codec}).NewIterator(siftdb.Range{}), rand.New(rand.NewPCG(1, 2))
		at := stepAndCheck(t, it, -1, 1, longKeys)
		require.Equal(t, longKeys-1, at)
		require.Zero(t, stepAndCheck(t, it, at, -1, longKeys))
		for range 10 {
			at = r.IntN(longKeys)
			require.True(t, it.SeekGE(key(at)))
			for range 3 {
				at = stepAndCheck(t, it, at, 2*r.IntN(2)-1, r.IntN(longKeys/3))
			}
		}
		require.NoError(t, it.Close())
	}
}

func TestAScanReportsDamageOnlyOnReachingIt(t *testing.T) {
	disk := vfs.NewMem()
	db := longStore(t, siftdb.Options{FS: disk, Compression: siftdb.NoCompression})
	names, err := disk.List(dir)
	require.NoError(t, err)
	const damaged, keysInABlock = 5500, 10
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != ".table" }) {
		content, err := layout.ReadFile(disk, filepath.Join(dir, name))
		require.NoError(t, err)
		if at := bytes.Index(content, longValue(damaged)); at >= 0 {
			file, err := disk.OpenWrite(filepath.Join(dir, name))
			require.NoError(t, err)
			_, err = file.WriteAt([]byte("damage"), int64(at))
			require.NoError(t, errors.Join(err, file.Close()))
		}
	}

	require.Len(t, scanKeys(t, db, siftdb.Range{End: key(damaged - 2*keysInABlock)}), damaged-2*keysInABlock)
	it := db.NewIterator(siftdb.Range{})
	require.InDelta(t, damaged-keysInABlock/2, stepAndCheck(t, it, -1, 1, longKeys), keysInABlock/2)
	require.ErrorIs(t, it.Close(), siftdb.ErrCorrupt)
}
