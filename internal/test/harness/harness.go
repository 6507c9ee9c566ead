// Package harness holds what the tests of several packages need to drive a whole store.
package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// Dir is the folder of the store that Open opens.
const Dir = "store"

// Open returns a store that the test closes, in memory unless opts has an FS.
func Open(t testing.TB, opts siftdb.Options) *siftdb.DB {
	t.Helper()
	if opts.FS == nil {
		opts.FS = vfs.NewMem()
	}
	return OpenAt(t, Dir, opts)
}

// OpenAt is Open for any folder.
func OpenAt(t testing.TB, dir string, opts siftdb.Options) *siftdb.DB {
	t.Helper()
	db, err := siftdb.Open(dir, &opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		if err := db.Close(); !errors.Is(err, siftdb.ErrClosed) {
			require.NoError(t, err)
		}
	})
	return db
}

// Follow opens a follower of the store in Dir.
func Follow(t testing.TB, fs vfs.FS) *siftdb.DB { return Open(t, siftdb.Options{FS: fs, Follow: true}) }

// Refresh brings a follower up to date.
func Refresh(t testing.TB, follower *siftdb.DB) {
	t.Helper()
	require.NoError(t, follower.Refresh(t.Context()))
}

// Key returns the key with the number i. Keys sort as their numbers do.
func Key(i int) []byte { return fmt.Appendf(nil, "key%09d", i) }

// Value returns bytes that do not compress, so that sizes on disk are easy to predict.
func Value(i, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(data)
	return data
}

// Shuffled returns the numbers below n, always in the same random order.
func Shuffled(n int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(n) }

// Ascending returns the numbers below n.
func Ascending(n int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	return order
}

// Span returns the range from start up to end.
func Span(start, end string) siftdb.Range {
	return siftdb.Range{Start: []byte(start), End: []byte(end)}
}

// Put writes one key.
func Put(t testing.TB, db *siftdb.DB, key, value string) {
	t.Helper()
	require.NoError(t, db.Put([]byte(key), []byte(value)))
}

// Load puts the keys in the given order, and waits until no compaction is due.
func Load(t testing.TB, db *siftdb.DB, order []int, valueSize int) {
	t.Helper()
	var b siftdb.Batch
	for n, i := range order {
		require.NoError(t, b.Put(Key(i), Value(i, valueSize)))
		if b.Len() == 20 || n == len(order)-1 {
			require.NoError(t, db.Write(&b))
			b.Reset()
		}
	}
	Settle(t, db)
}

// Settle flushes, and waits until no compaction is due.
func Settle(t testing.TB, db *siftdb.DB) {
	t.Helper()
	require.NoError(t, db.Flush())
	require.NoError(t, db.Settle(t.Context()))
}

// Idle lets fake time pass, and waits for the work that it causes.
func Idle(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Start runs work until it has returned or is blocked. The result waits for its error.
func Start(work func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	synctest.Wait()
	return func() error { return <-done }
}

// LoadedStore returns a store of several tables and value files, and its disk.
func LoadedStore(t *testing.T) (*siftdb.DB, *vfs.Mem) {
	disk := vfs.NewMem()
	db := Open(t, siftdb.Options{FS: disk, MemtableSize: 32 << 10, LargeValueSize: 200})
	Load(t, db, Ascending(3000), 200)
	return db, disk
}

// Absent returns a key that is never stored, and lies between Key(i) and Key(i+1).
func Absent(i int) []byte { return append(Key(i), '!') }
