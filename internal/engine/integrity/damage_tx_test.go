package integrity_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestATransactionConflictsWithAWriteThatHasBeenLost(t *testing.T) {
	fs := vfs.NewMem()
	db := harness.Open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
	tx := db.Begin()
	harness.RequireAbsent(t, tx, "a")
	require.NoError(t, errors.Join(tx.Put([]byte("b"), nil), db.Put([]byte("a"), harness.Value(1, 100)), db.Flush()))
	path, _, offset := harness.FileWith(t, fs, harness.Value(1, 100))
	file, err := fs.OpenWrite(path)
	require.NoError(t, err)
	_, err = file.WriteAt(make([]byte, 10), int64(offset))
	require.NoError(t, errors.Join(err, file.Close(), db.Compact(t.Context(), siftdb.Range{})))
	require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
}
