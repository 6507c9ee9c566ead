package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// advance requires db to hold whole commits, and no fewer than p. It then sets p to them.
func (p *progress) advance(db siftdb.Reader) error {
	for c := range counter(counters) {
		n, err := c.reached(db)
		if err != nil {
			return err
		}
		if n < p[c] {
			return fmt.Errorf("%w: writer %d has gone back from %d commits to %d", errWrongAnswer, c, p[c], n)
		}
		p[c] = n
	}
	return nil
}

// deliver requires a commit to be the next one of its counter.
func (p *progress) deliver(commit *siftdb.Batch) error {
	for change := range commit.All() {
		for c := range counter(counters) {
			if string(change.Key) != string(c.headKey()) {
				continue
			}
			if p[c]++; string(change.Value) != strconv.Itoa(p[c]) {
				return fmt.Errorf("%w: writer %d: commit %s was delivered in place of %d", errWrongAnswer, c, change.Value, p[c])
			}
		}
	}
	return nil
}

func TestFollowersWatchersAndBackupsStayRightBesideAWriterThatIsKilled(t *testing.T) {
	forSeeds(t, 3, func(t *testing.T, seed uint64) {
		r, dir := rand.New(rand.NewPCG(seed, 5)), t.TempDir()
		require.NoError(t, withStore(dir, siftdb.Options{KeepChanges: 1 << 30, LargeValueSize: 100}, func(*siftdb.DB) error { return nil }))
		observeDuring(t, dir, time.Millisecond, func(acknowledged *progress) {
			for range 6 {
				killAfter(t, dir, siftdb.Durability(seed%3), 1+r.IntN(150), acknowledged)
			}
		})
	})
}

// An audience follows, verifies, watches and backs up a store that another process writes.
type audience struct {
	dir, backupDir string
	secret         int
	follower       *siftdb.DB
	at             siftdb.Position // of the watcher

	followed, opened, watched, backedUp progress
}

func (a *audience) options() siftdb.Options {
	return siftdb.Options{Follow: true, EncryptionKey: harness.EncryptionKey(a.secret)}
}

// join opens a follower with the store's present key. As after a change of key, the watcher and the backup start again.
func (a *audience) join() (err error) {
	for err = siftdb.ErrKey; errors.Is(err, siftdb.ErrKey); {
		a.secret = presentSecret(vfs.OS(), a.dir)
		a.follower, err = siftdb.Open(a.dir, new(a.options()))
	}
	if err != nil {
		return err
	}
	snapshot := a.follower.Snapshot()
	a.at = snapshot.Position()
	return errors.Join(a.watched.advance(snapshot), snapshot.Close(), os.RemoveAll(a.backupDir))
}

func (a *audience) follow(ctx context.Context) error {
	snapshot := a.follower.Snapshot()
	defer snapshot.Close()
	var before, after progress
	err := errors.Join(before.advance(snapshot), a.follower.Refresh(ctx), a.followed.advance(a.follower), after.advance(snapshot))
	if before != after {
		return fmt.Errorf("%w: a snapshot has moved from %v to %v", errWrongAnswer, before, after)
	}
	return err
}

func (a *audience) verify(ctx context.Context) error {
	return withStore(a.dir, a.options(), func(db *siftdb.DB) error { return errors.Join(a.opened.advance(db), db.Verify(ctx)) })
}

// watch takes the counters' commits, up to those that the follower has. Their range leaves out the buckets, and so the ingestions.
func (a *audience) watch(ctx context.Context) error {
	if err := a.follower.Refresh(ctx); err != nil {
		return err
	}
	var end progress
	snapshot := a.follower.Snapshot()
	if err := errors.Join(end.advance(snapshot), snapshot.Close()); err != nil || a.watched == end {
		return err
	}
	err := a.follower.Watch(ctx, a.at, harness.Span("0", "9"), func(at siftdb.Position, commit *siftdb.Batch) error {
		a.at = at
		if err := a.watched.deliver(commit); err != nil || a.watched != end {
			return err
		}
		return harness.ErrCaughtUp
	})
	if errors.Is(err, harness.ErrCaughtUp) {
		return nil
	}
	return err
}

func (a *audience) backUp(ctx context.Context) error {
	if _, err := a.follower.Backup(ctx, a.backupDir); awaitsRekey(err) {
		return nil
	} else if err != nil {
		return err
	}
	opts := a.options()
	opts.Follow, opts.ReadOnly = false, true
	return withStore(a.backupDir, opts, func(db *siftdb.DB) error { return a.backedUp.advance(db) })
}

// observe runs each part of the audience again and again, side by side, until ctx ends. Each runs at least once with the latest key.
func (a *audience) observe(ctx context.Context, pause time.Duration) error {
	for {
		err := repeatEach(ctx, pause, a.follow, a.verify, a.watch, a.backUp)
		expected := reportsOnly(err, siftdb.ErrKey) || reportsOnly(err, siftdb.ErrChangesGone)
		if !expected || presentSecret(vfs.OS(), a.dir) == a.secret {
			return err
		}
		if err := errors.Join(a.follower.Close(), a.join()); err != nil {
			return err
		}
	}
}

// repeatEach repeats each job in a goroutine of its own, until ctx ends or one of them fails. It lets a running job finish.
func repeatEach(ctx context.Context, pause time.Duration, jobs ...func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	errs := make([]error, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() {
			defer stop()
			for again := true; again; again = errs[i] == nil && ctx.Err() == nil {
				errs[i] = job(context.WithoutCancel(ctx))
				time.Sleep(pause)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// observeDuring has an audience while write runs. In the end, each part of it must have every commit that the store has.
func observeDuring(t *testing.T, dir string, pause time.Duration, write func(acknowledged *progress)) {
	a := &audience{dir: dir, backupDir: filepath.Join(t.TempDir(), "backup")}
	require.NoError(t, a.join())
	defer func() { _ = a.follower.Close() }()
	writing, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { assert.NoError(t, a.observe(writing, pause)) })
	var acknowledged progress
	write(&acknowledged)
	stop()
	running.Wait()

	if secret := presentSecret(vfs.OS(), dir); secret > 0 { // the kill may have interrupted a change of key
		opts := keyedOptions(vfs.OS(), secret)
		require.NoError(t, withStore(dir, opts, func(db *siftdb.DB) error { return db.Rekey(t.Context(), opts.EncryptionKey) }))
	}
	require.NoError(t, a.observe(writing, 0))
	final := requireAtLeast(t, dir, vfs.OS(), acknowledged)
	require.Equal(t, []progress{final, final, final, final}, []progress{a.followed, a.opened, a.watched, a.backedUp})
}
