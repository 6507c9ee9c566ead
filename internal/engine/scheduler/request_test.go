package scheduler_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestCompactMergesABatchOfManyMemtables(t *testing.T) {
	db := harness.Open(t, siftdb.Options{MemtableSize: 64 << 10})
	harness.Load(t, db, harness.Ascending(25), 10)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	var b siftdb.Batch
	for i := range 1500 {
		require.NoError(t, b.Put(harness.Key(i), harness.Value(i, 1000)))
	}
	require.NoError(t, errors.Join(db.Write(&b), db.Compact(t.Context(), siftdb.Range{})))
	require.Len(t, db.Stats().Levels, 1)
	require.EqualValues(t, 1500, db.Stats().Levels[0].Keys)
}

func TestCompactFailsIfOnlyItsFirstStepsFitOnTheDisk(t *testing.T) {
	disk := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: disk})
	harness.Load(t, db, harness.Ascending(200), 8000)
	require.NoError(t, errors.Join(db.Delete(harness.Key(0)), db.Flush()))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var refusals atomic.Int32
	disk.Intercept(func(call vfs.Call) error {
		if call.Op != vfs.OpCreate || !strings.HasSuffix(call.Path, ".values") {
			return nil
		}
		if refusals.Add(1) == 200 { // it has started over again and again
			cancel()
		}
		return syscall.ENOSPC
	})
	require.ErrorIs(t, db.Compact(ctx, siftdb.Range{}), syscall.ENOSPC)
	require.NoError(t, ctx.Err())
}
