package cluster

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestACutThatFindsTheDiskFullIsFinishedWithoutNewEntries(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk})
	log, err := loadLog(db, db)
	require.NoError(t, err)
	for index := uint64(1); index <= 3; index++ {
		require.NoError(t, log.append([]*raftpb.Entry{{Index: new(index), Term: new(uint64(1)), Data: []byte("data")}}, hardState{}))
	}
	var full atomic.Bool
	disk.Intercept(func(call vfs.Call) error {
		if full.Load() && call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".wal") {
			return syscall.ENOSPC
		}
		return nil
	})
	full.Store(true)
	require.ErrorIs(t, log.cut(2), syscall.ENOSPC)
	full.Store(false)

	n := &Node{log: log, config: Config{LogBytes: 1 << 20}}
	require.NoError(t, n.cutLog(false))
	harness.RequireAbsent(t, db, string(entryKey(dataPrefix, 2)))
	reloaded, err := loadLog(db, db)
	require.NoError(t, err)
	require.Equal(t, entryID{2, 1}, reloaded.base)
}
