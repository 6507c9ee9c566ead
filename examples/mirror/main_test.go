package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/dump"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func open(t *testing.T, opts siftdb.Options) *siftdb.DB {
	db, err := siftdb.Open("db", &opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// text returns the keys of db, without the mirror's own bucket.
func text(t *testing.T, db *siftdb.DB) string {
	var out strings.Builder
	_, err := dump.Write(t.Context(), &out, db, siftdb.Range{End: []byte("z")})
	require.NoError(t, err)
	return out.String()
}

func write(t *testing.T, db *siftdb.DB, r *rand.Rand, count int) {
	for range count {
		key := fmt.Append(nil, r.IntN(300))
		switch r.IntN(40) {
		case 0:
			require.NoError(t, db.DeleteRange(siftdb.Prefix(key)))
		case 1, 2:
			require.NoError(t, db.PutTTL(key, nil, time.Hour))
		default:
			require.NoError(t, db.Put(key, fmt.Append(nil, r.Uint64())))
		}
	}
}

// runFor runs the mirror for a second, while work is done.
func runFor(t *testing.T, from, to *siftdb.DB, work func()) {
	ctx, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	var running sync.WaitGroup
	running.Go(work)
	err := mirror(ctx, from, to)
	running.Wait()
	require.True(t, errors.Is(err, context.DeadlineExceeded), err)
}

func TestTheMirrorCatchesUpAfterACrashAtAnyCall(t *testing.T) {
	// With little kept, most crashes also leave the mirror too far behind.
	for _, keep := range []int64{1 << 20, 1} {
		synctest.Test(t, func(t *testing.T) {
			source, target, r := vfs.NewMem(), vfs.NewMem(), rand.New(rand.NewPCG(1, 1))
			db := open(t, siftdb.Options{FS: source, MemtableSize: 4 << 10, KeepChanges: keep})
			write(t, db, r, 300)
			from, to := open(t, siftdb.Options{FS: source, Follow: true}), open(t, siftdb.Options{FS: target, MemtableSize: 4 << 10})
			var mu sync.Mutex
			var crashes []*vfs.Mem
			target.Intercept(func(call vfs.Call) error {
				if mu.Lock(); call.Op == vfs.OpWrite {
					crashes = append(crashes, target.AfterKill(), target.AfterPowerCut(uint64(len(crashes))))
				}
				mu.Unlock()
				return nil
			})
			runFor(t, from, to, func() {
				time.Sleep(time.Millisecond)
				write(t, db, r, 30)
			})
			require.NoError(t, to.Settle(t.Context()))
			target.Intercept(nil)
			require.Equal(t, text(t, db), text(t, to))

			write(t, db, r, 300)
			for _, crashed := range testsize.Sample(crashes) {
				to := open(t, siftdb.Options{FS: crashed})
				runFor(t, from, to, func() {})
				require.Equal(t, text(t, db), text(t, to))
			}
		})
	}
}

func TestAStoreThatIsNotAMirrorIsLeftAlone(t *testing.T) {
	from, to := open(t, siftdb.Options{FS: vfs.NewMem()}), open(t, siftdb.Options{FS: vfs.NewMem()})
	require.NoError(t, to.Put([]byte("a"), []byte("1")))
	before := text(t, to)
	require.ErrorContains(t, mirror(t.Context(), from, to), "not a mirror")
	require.Equal(t, before, text(t, to))
}

func TestADamagedOriginalIsAnErrorAndLeavesTheMirrorAsItIs(t *testing.T) {
	disk := vfs.NewMem()
	from, to := open(t, siftdb.Options{FS: disk}), open(t, siftdb.Options{FS: vfs.NewMem()})
	require.NoError(t, errors.Join(from.Put([]byte("a"), nil), from.Flush()))
	_, err := copySnapshot(t.Context(), from, to)
	require.NoError(t, err)
	want := text(t, to)

	names, err := disk.List("db")
	require.NoError(t, err)
	table, err := disk.OpenWrite("db/" + names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".table") })])
	require.NoError(t, err)
	_, err = table.WriteAt([]byte("damage"), 0)
	require.NoError(t, errors.Join(err, table.Close()))

	_, err = copySnapshot(t.Context(), open(t, siftdb.Options{FS: disk, Follow: true}), to)
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
	require.Equal(t, want, text(t, to))
}
