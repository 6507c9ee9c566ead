package harness

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// ScanKeys returns the keys of span that r sees.
func ScanKeys(t testing.TB, r siftdb.Reader, span siftdb.Range) (found []string) {
	t.Helper()
	require.NoError(t, r.Scan(span, func(key, _ []byte) error {
		found = append(found, string(key))
		return nil
	}))
	return found
}

// Contents returns every pair that r sees.
func Contents(t testing.TB, r siftdb.Reader) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, r.Scan(siftdb.Range{}, func(key, value []byte) error {
		all[string(key)] = string(value)
		return nil
	}))
	return all
}

// RequireValue checks that key has a value.
func RequireValue(t testing.TB, r siftdb.Reader, key, want string) {
	t.Helper()
	got, err := r.Get([]byte(key))
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

// RequireAbsent checks that key has no value.
func RequireAbsent(t testing.TB, r siftdb.Reader, key string) {
	t.Helper()
	_, err := r.Get([]byte(key))
	require.ErrorIs(t, err, siftdb.ErrNotFound)
}

// BackupDir is the folder that RequireBackup reads.
const BackupDir = "backup"

// BackUp makes or updates the backup in dir.
func BackUp(t testing.TB, db *siftdb.DB, dir string) siftdb.BackupReport {
	t.Helper()
	report, err := db.Backup(t.Context(), dir)
	require.NoError(t, err)
	return report
}

// RequireBackup checks that the backup is intact, and what it holds.
func RequireBackup(t *testing.T, disk vfs.FS, want map[string]string) {
	t.Helper()
	copied := OpenAt(t, BackupDir, siftdb.Options{FS: disk, ReadOnly: true})
	require.Equal(t, want, Contents(t, copied))
	require.NoError(t, errors.Join(copied.Verify(t.Context()), copied.Close()))
}

// HeapInUse returns the size of the live heap. It collects twice, since a sync.Pool keeps its content through one collection.
func HeapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TableCount returns the number of tables in all levels.
func TableCount(stats siftdb.Stats) (count int) {
	for _, level := range stats.Levels {
		count += level.Tables
	}
	return count
}

// Within reports whether r holds key.
func Within(key string, r siftdb.Range) bool {
	return key >= string(r.Start) && (len(r.End) == 0 || key < string(r.End))
}
