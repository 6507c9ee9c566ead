package store

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestAnIteratorIsValidOnlyWhileItIsOnAKey(t *testing.T) {
	db := open(t, siftdb.Options{FS: vfs.NewMem()})
	bucket := db.Bucket("b")
	require.NoError(t, errors.Join(bucket.Put([]byte("a"), nil), bucket.Put([]byte("b"), nil), db.Put([]byte("outside"), nil)))
	it := bucket.NewIterator(siftdb.Range{})
	require.False(t, it.Valid())
	var valid []bool
	for _, move := range []func() bool{it.Next, it.Next, it.Next, it.Next, it.Prev, it.First, it.Prev, it.Last} {
		require.Equal(t, move(), it.Valid())
		valid = append(valid, it.Valid())
	}
	require.Equal(t, []bool{true, true, false, false, true, true, false, true}, valid)

	require.NoError(t, it.Close())
	require.False(t, it.Valid())
	require.NoError(t, it.Err(), "asking must not make an error")

	it = db.NewIterator(siftdb.Range{})
	defer it.Close()
	require.True(t, it.First())
	require.NoError(t, db.Close())
	require.False(t, it.Valid())
}

func TestAnIteratorIsNotValidAfterItMeetsDamage(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, siftdb.Options{FS: disk, LargeValueSize: 200})
	load(t, db, ascending(2), 300)
	require.NoError(t, db.Flush())
	flipByte(t, disk, named(t, disk, dir, ".values")[0], 10)

	it := db.NewIterator(siftdb.Range{})
	it.LazyValues()
	require.True(t, it.First() && it.Valid())
	require.Nil(t, it.Value())
	require.False(t, it.Valid())
	require.ErrorIs(t, it.Close(), siftdb.ErrCorrupt)
}
