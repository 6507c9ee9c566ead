package integrity_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestRepairReportsABlockThatCompactionHasGoneOnWithout(t *testing.T) {
	s := newDamagedStore(t)
	require.NoError(t, errors.Join(s.Compact(t.Context(), siftdb.Range{}), s.Close()))
	report, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &s.opts)
	require.NoError(t, err)
	require.Equal(t, []siftdb.Range{s.lost}, report.Lost)
	require.Len(t, report.Stale, 1)
	require.True(t, harness.Within(string(harness.Key(1500)), report.Stale[0]))
	require.EqualValues(t, damagedStoreKeys, report.Keys)
	harness.RequireValue(t, harness.OpenAt(t, "repaired", s.opts), string(harness.Key(1500)), string(harness.Value(1500, 100)))
}

func TestRepairLosesOnlyTheValueThatIsDamaged(t *testing.T) {
	const largeSize = 8 << 10
	s := harness.Site{FS: vfs.OS(), T: t, Dir: t.TempDir()}
	db := s.OpenStore(s.Dir)
	require.NoError(t, errors.Join(db.Put(harness.Key(1), []byte("older")), db.Flush()))
	harness.Load(t, db, harness.Ascending(3), largeSize)
	require.NoError(t, db.Close())
	file, err := os.OpenFile(s.Paths(".values")[0], os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("damage"), largeSize+5)
	require.NoError(t, errors.Join(err, file.Close()))

	repaired := filepath.Join(t.TempDir(), "repaired")
	report, err := siftdb.Repair(t.Context(), s.Dir, repaired, nil)
	require.NoError(t, err)
	require.Len(t, report.Damage, 1)
	require.Equal(t, []siftdb.Range{{Start: harness.Key(1), End: append(harness.Key(1), 0)}}, report.Lost)
	db = s.OpenStore(repaired)
	for _, i := range []int{0, 2} {
		harness.RequireValue(t, db, string(harness.Key(i)), string(harness.Value(i, largeSize)))
	}
	harness.RequireAbsent(t, db, string(harness.Key(1)))
}
