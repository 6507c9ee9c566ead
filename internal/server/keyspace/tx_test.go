package keyspace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/backend"
	"github.com/siftdb/siftdb/vfs"
)

func TestAKeyThatExpiresDuringAGroupDoesNotFailItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := siftdb.Open("store", &siftdb.Options{FS: vfs.NewMem()})
		require.NoError(t, err)
		defer db.Close()
		lone := &backend.Lone{DB: db, Applied: func(*siftdb.Batch) {}}
		ks, err := Open(lone)
		require.NoError(t, err)
		require.NoError(t, db.PutTTL([]byte("hits"), []byte("1"), time.Second))

		tx := ks.Begin(lone.Leadership())
		defer tx.Release()
		require.NoError(t, tx.Atomically(100, func() error { return tx.Update([]byte("hits"), []byte("2")) }))
		time.Sleep(time.Second)
		_, err = db.Get([]byte("hits"))
		require.ErrorIs(t, err, siftdb.ErrNotFound)
		require.NoError(t, <-tx.Commit())
	})
}
