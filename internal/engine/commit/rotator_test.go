package commit_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// putsPerMemtable is how many of a rotator's writes fill its memtable.
const putsPerMemtable = 8

// A rotator is a store whose flushes wait for a signal, so that each manifest is one that the test knows of.
type rotator struct {
	*siftdb.DB
	t            *testing.T
	disk         *vfs.Mem
	allowFlushes func()
	intercept    atomic.Pointer[func(vfs.Call) error]
	puts         int // that have succeeded
}

func withRotator(t *testing.T, d siftdb.Durability, test func(*rotator)) {
	synctest.Test(t, func(t *testing.T) {
		flush := make(chan struct{})
		r := &rotator{t: t, disk: vfs.NewMem(), allowFlushes: sync.OnceFunc(func() { close(flush) })}
		r.DB = harness.Site{T: t, Opts: siftdb.Options{FS: r.disk, Durability: d, MemtableSize: 8 << 10}}.OpenStore(harness.Dir)
		synctest.Wait()
		r.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && strings.HasSuffix(call.Path, ".table") {
				<-flush
			}
			if fn := r.intercept.Load(); fn != nil && !strings.HasSuffix(call.Path, "MARK") {
				return (*fn)(call)
			}
			return nil
		})
		defer r.allowFlushes()
		test(r)
	})
}

// onCall has fn see each call but the mark's.
func (r *rotator) onCall(fn func(vfs.Call) error) { r.intercept.Store(&fn) }

// put writes the next key, and waits for the work that this causes.
func (r *rotator) put() error {
	err := r.Put(harness.Key(r.puts), harness.Value(r.puts, 1000))
	if err == nil {
		r.puts++
	}
	synctest.Wait()
	return err
}

func (r *rotator) putUpTo(puts int) {
	for r.puts < puts {
		require.NoError(r.t, r.put())
	}
}

func (r *rotator) logs() []string { return harness.Named(r.t, r.disk, harness.Dir, ".wal") }

// requireKeys checks that a follower, a reader, Repair and a writer each find the first puts keys, and perhaps one more.
func requireKeys(t *testing.T, disk *vfs.Mem, puts int) {
	t.Helper()
	report, err := siftdb.Repair(t.Context(), harness.Dir, "repaired", &siftdb.Options{FS: disk})
	require.NoError(t, err)
	require.Empty(t, report.Lost)
	found := harness.ScanKeys(t, harness.OpenAt(t, "repaired", siftdb.Options{FS: disk}), siftdb.Range{})
	require.Contains(t, []int{puts, puts + 1}, len(found))
	for i, key := range found {
		require.Equal(t, string(harness.Key(i)), key)
	}
	for _, opts := range []siftdb.Options{{FS: disk, Follow: true}, {FS: disk, ReadOnly: true}, {FS: disk}} {
		db := harness.Open(t, opts)
		require.Equal(t, found, harness.ScanKeys(t, db, siftdb.Range{}))
		require.NoError(t, errors.Join(db.Verify(t.Context()), db.Close()))
	}
}
