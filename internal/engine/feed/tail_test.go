package feed_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// inWriterAndFollower runs test twice. It watches once the writer, and once a follower.
func inWriterAndFollower(t *testing.T, opts siftdb.Options, test func(t *testing.T, disk *vfs.Mem, db, watched *siftdb.DB)) {
	for _, name := range []string{"writer", "follower"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem()
				opts.FS = disk
				db := harness.Open(t, opts)
				if name == "writer" {
					test(t, disk, db, db)
				} else {
					test(t, disk, db, harness.Follow(t, disk))
				}
			})
		})
	}
}

func TestAWatcherThatKeepsUpOutlivesFlushesAndCompact(t *testing.T) {
	inWriterAndFollower(t, siftdb.Options{}, func(t *testing.T, disk *vfs.Mem, db, watched *siftdb.DB) {
		delivered := harness.WatchKeys(t, watched, watched.Position())
		for round := range 5 {
			for i := range 10 { // the follower's next look comes after all of them
				require.NoError(t, errors.Join(db.Put(harness.Key(10*round+i), nil), db.Flush()))
			}
			time.Sleep(300 * time.Millisecond)
		}
		require.NoError(t, errors.Join(db.Put(harness.Key(50), nil), db.Flush(), db.Put(harness.Key(51), nil), db.Compact(t.Context(), siftdb.Range{})))
		require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)

		require.NoError(t, errors.Join(db.Put(harness.Key(52), nil), db.Flush()))
		time.Sleep(3 * time.Second)
		require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
		require.Len(t, delivered, 53)
		for i := range 53 {
			require.Equal(t, string(harness.Key(i)), <-delivered)
		}
	})
}

func TestAFollowersWatcherOutlivesWritersThatComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		require.NoError(t, harness.Open(t, siftdb.Options{FS: disk}).Close())
		delivered := harness.WatchKeys(t, harness.Follow(t, disk), siftdb.Position{})
		for i := range 10 {
			db := harness.Open(t, siftdb.Options{FS: disk})
			require.NoError(t, errors.Join(db.Put(harness.Key(i), nil), db.Flush(), db.Close()))
		}
		time.Sleep(time.Second)
		require.Len(t, delivered, 10)
	})
}

func TestAStuckWatcherDoesNotKeepALogPastCompact(t *testing.T) {
	inWriterAndFollower(t, siftdb.Options{}, func(t *testing.T, disk *vfs.Mem, db, watched *siftdb.DB) {
		const commits = 100
		release, seen := make(chan struct{}), 0
		ended := harness.Start(func() error {
			return watched.Watch(t.Context(), siftdb.Position{}, siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error {
				<-release
				if seen++; seen == commits {
					return harness.ErrCaughtUp
				}
				return nil
			})
		})
		for i := range commits {
			require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 1000)))
		}
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		require.Len(t, harness.Named(t, disk, harness.Dir, ".wal"), 1)
		close(release)
		require.ErrorIs(t, ended(), harness.ErrCaughtUp, "it has that log open")
	})
}

func TestWatchersCostNothingUntilTheyAreSentSomething(t *testing.T) {
	inWriterAndFollower(t, siftdb.Options{}, func(t *testing.T, disk *vfs.Mem, db, watched *siftdb.DB) {
		const watchers, puts = 2000, 50
		var calls, changes atomic.Int64
		callsDuring := func(work func()) int64 {
			synctest.Wait()
			before := calls.Load()
			work()
			time.Sleep(10 * time.Second)
			synctest.Wait()
			return calls.Load() - before
		}
		write := func() {
			for i := range puts {
				require.NoError(t, db.Put(harness.Key(i), nil))
				time.Sleep(10 * time.Millisecond)
			}
		}
		disk.Intercept(func(vfs.Call) error { calls.Add(1); return nil })
		watch := func(i int) {
			_ = watched.Watch(t.Context(), watched.Position(), siftdb.Prefix(harness.Key(i)), func(_ siftdb.Position, commit *siftdb.Batch) error {
				changes.Add(int64(commit.Len()))
				return nil
			})
		}
		idleWithNone := callsDuring(func() {})
		go watch(watchers)
		writingWithOne := callsDuring(write)

		for i := range watchers {
			go watch(i)
		}
		require.InDelta(t, idleWithNone, callsDuring(func() {}), watchers/20)
		require.InDelta(t, writingWithOne, callsDuring(write), watchers/2)
		require.EqualValues(t, puts, changes.Load())
	})
}

// Watchers of random ranges start at random times and stall now and then, so they keep falling behind and catching up.
func TestEachOfManyWatchersGetsItsPartOfEveryCommitOnce(t *testing.T) {
	opts := siftdb.Options{MemtableSize: 128 << 10, KeepChanges: 1 << 30, Durability: siftdb.Written}
	inWriterAndFollower(t, opts, func(t *testing.T, _ *vfs.Mem, db, watched *siftdb.DB) {
		const watchers, commits, keys = 40, 600, 200
		random := rand.New(rand.NewPCG(1, 2))
		randomRange := func() siftdb.Range {
			from := random.IntN(keys)
			r := siftdb.Range{Start: harness.Key(from), End: harness.Key(from + 1 + random.IntN(keys/2))}
			return []siftdb.Range{r, r, r, {Start: r.Start}, {End: r.End}, {}}[random.IntN(6)]
		}
		type watch struct {
			after int // commits
			span  siftdb.Range
			got   []string
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		var watches []*watch
		var changes [][]siftdb.Change
		positions := []siftdb.Position{{}}
		for i := range commits {
			if i%(commits/watchers) == 0 {
				w, stallOneIn := &watch{after: random.IntN(i + 1), span: randomRange()}, 1+random.IntN(100)
				from := positions[w.after]
				watches = append(watches, w)
				running.Go(func() {
					err := watched.Watch(ctx, from, w.span, func(at siftdb.Position, commit *siftdb.Batch) error {
						for c := range commit.All() {
							w.got = append(w.got, describeWithin(at, c, siftdb.Range{}))
						}
						if len(w.got)%stallOneIn == 0 {
							time.Sleep(300 * time.Millisecond)
						}
						return nil
					})
					assert.ErrorIs(t, err, context.Canceled)
				})
			}
			var b siftdb.Batch
			for range 1 + random.IntN(5) {
				require.NoError(t, b.Put(harness.Key(random.IntN(keys)), harness.Value(i, random.IntN(1000))))
			}
			if r := randomRange(); random.IntN(10) == 0 && len(r.Start)+len(r.End) > 0 {
				require.NoError(t, b.DeleteRange(r))
			}
			changes = append(changes, nil)
			for c := range b.All() {
				changes[i] = append(changes[i], c)
			}
			require.NoError(t, db.Write(&b))
			positions = append(positions, db.Position())
			time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
		}
		time.Sleep(commits * 400 * time.Millisecond)
		stop()
		running.Wait()

		for _, w := range watches {
			var want []string
			for i := w.after; i < commits; i++ {
				for _, c := range changes[i] {
					if text := describeWithin(positions[i+1], c, w.span); text != "" {
						want = append(want, text)
					}
				}
			}
			require.Equal(t, want, w.got)
		}
	})
}

// describeWithin describes what a change does to r, or returns "" if that is nothing.
func describeWithin(at siftdb.Position, c siftdb.Change, r siftdb.Range) string {
	orLast := func(end []byte) string { return cmp.Or(string(end), "~") }
	from, to := string(c.Key), string(c.Key)+"\x00"
	if c.Kind == siftdb.ChangeDeleteRange {
		from, to = string(c.Range.Start), orLast(c.Range.End)
	}
	from, to = max(from, string(r.Start)), min(to, orLast(r.End))
	if from >= to {
		return ""
	}
	return fmt.Sprintf("%v %v [%q, %q) %.8x", at, c.Kind, from, to, c.Value)
}

func TestAWatchThatIsStartedAgainDoesNotReadTheWholeLogAgain(t *testing.T) {
	inWriterAndFollower(t, siftdb.Options{}, func(t *testing.T, disk *vfs.Mem, db, watched *siftdb.DB) {
		for i := range 1000 {
			require.NoError(t, db.Put(harness.Key(i), harness.Value(i, 1000)))
		}
		var reads atomic.Int32
		readsForOneCommit := func() int32 {
			before := db.Position()
			harness.Put(t, db, "a", "1")
			harness.Refresh(t, watched)
			reads.Store(0)
			err := watched.Watch(t.Context(), before, siftdb.Range{}, func(_ siftdb.Position, commit *siftdb.Batch) error {
				require.Equal(t, 1, commit.Len())
				return io.EOF
			})
			require.ErrorIs(t, err, io.EOF)
			return reads.Load()
		}
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".wal") {
				reads.Add(1)
			}
			return nil
		})
		first := readsForOneCommit()
		require.Less(t, readsForOneCommit(), first/4)
	})
}

func TestAWatcherWhosePartOfACommitIsTooLargeFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := harness.Open(t, siftdb.Options{FS: vfs.NewMem()})
		delivered := harness.WatchKeys(t, db, siftdb.Position{})
		ended := harness.Start(func() error {
			longBound := siftdb.Range{Start: bytes.Repeat([]byte("k"), 2*siftdb.MaxKeySize)}
			return db.Watch(t.Context(), siftdb.Position{}, longBound, func(siftdb.Position, *siftdb.Batch) error { return nil })
		})
		synctest.Wait()
		require.NoError(t, db.DeleteAll())
		require.ErrorIs(t, ended(), siftdb.ErrTooLarge)
		harness.Put(t, db, "later", "")
		time.Sleep(time.Second)
		require.Len(t, delivered, 2)
	})
}
