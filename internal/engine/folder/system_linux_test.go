package folder_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// An ownership is a file's owner, group and permissions.
type ownership struct {
	user, group int
	mode        fs.FileMode
}

func ownershipOf(t *testing.T, path string) ownership {
	info, err := os.Stat(path)
	require.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return ownership{int(stat.Uid), int(stat.Gid), info.Mode().Perm()}
}

// otherUser returns another user and group if the test may give files away, and otherwise its own.
func otherUser() (user, group int) {
	if os.Geteuid() == 0 {
		return 4001, 4002
	}
	return os.Geteuid(), os.Getegid()
}

func TestNewFilesAndCopiesTakeTheStoresOwnerAndMode(t *testing.T) {
	user, group := otherUser()
	s := harness.Site{FS: vfs.OS(), T: t, Dir: t.TempDir(), Opts: siftdb.Options{MemtableSize: 64 << 10}}
	requireAll := func(dir string, mode fs.FileMode) {
		t.Helper()
		for _, path := range (harness.Site{FS: s.FS, T: t, Dir: dir}).Paths("") {
			require.Equal(t, ownership{user, group, mode}, ownershipOf(t, path), path)
		}
	}
	require.NoError(t, errors.Join(os.Chown(s.Dir, user, group), os.Chmod(s.Dir, 0o770)))
	db := s.OpenStore(s.Dir)
	requireAll(s.Dir, 0o600)

	for _, path := range s.Paths("") { // chmod -R g+rw, while the store is open
		require.NoError(t, os.Chmod(path, 0o660))
	}
	s.RemoveEach("LOCK")
	harness.Load(t, db, harness.Shuffled(3000), 100)
	harness.Put(t, db, "in the log", "")
	copies := []string{filepath.Join(t.TempDir(), "checkpoint"), filepath.Join(t.TempDir(), "repaired"), filepath.Join(t.TempDir(), "backup")}
	harness.BackUp(t, db, copies[2])
	require.NoError(t, errors.Join(db.Checkpoint(t.Context(), copies[0]), db.Close()))
	_, err := siftdb.Repair(t.Context(), s.Dir, copies[1], nil)
	require.NoError(t, err)
	require.NoError(t, s.OpenStore(s.Dir).Close())
	s.Paths("LOCK")
	s.Paths("RESERVE")
	for _, dir := range append(copies, s.Dir) {
		requireAll(dir, 0o660)
		require.Equal(t, ownership{user, group, 0o770}, ownershipOf(t, dir))
	}
}

// useUpDescriptors lowers the process's limit to none, until the result is called.
func useUpDescriptors(t *testing.T) (restore func()) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
}

func TestWritesResumeWhenDescriptorsReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir()
		db := harness.OpenAt(t, path, siftdb.Options{MemtableSize: 4 << 10, Durability: siftdb.Written})
		accepted, refused := 0, 0
		for range 5 {
			restore := useUpDescriptors(t)
			var failures []error
			for range 100 {
				if err := db.Put(harness.Key(accepted), harness.Value(0, 100)); err != nil {
					failures = append(failures, err)
				} else {
					accepted++
				}
				time.Sleep(30 * time.Millisecond)
			}
			_, openErr := siftdb.Open(path, nil)
			restore()
			for _, err := range append(failures, openErr) {
				require.ErrorIs(t, err, syscall.EMFILE)
				require.NotErrorIs(t, err, siftdb.ErrNotStore)
			}
			refused += len(failures)
			harness.Idle(5 * time.Second)
			require.NoError(t, errors.Join(db.Err(), db.Flush()))
		}
		require.Positive(t, refused)
		require.Len(t, harness.ScanKeys(t, db, siftdb.Range{}), accepted)
	})
}

func TestACopyMadeOfHardLinksDoesNotWriteToTheOriginal(t *testing.T) {
	s, copied := harness.Site{FS: vfs.OS(), T: t, Dir: t.TempDir()}, t.TempDir()
	require.NoError(t, s.OpenStore(s.Dir).Close())
	for _, path := range s.Paths("") {
		require.NoError(t, os.Link(path, filepath.Join(copied, filepath.Base(path))))
	}
	db := s.OpenStore(copied)
	harness.Put(t, db, "k", "v")
	require.NoError(t, db.Close())
	harness.RequireAbsent(t, s.OpenStore(s.Dir), "k")
}
