package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// follow returns a follower that has the writer's commits, or the writer if a full disk keeps some of them in its memory.
// The follower stays open while the writer is closed and opened.
func (w *workload) follow() (_ *siftdb.DB, err error) {
	if err := w.idle(); err != nil {
		return nil, err
	}
	synctest.Wait()
	if w.follower == nil {
		opts := keyedOptions(w.opts.FS, w.secret)
		opts.Follow = true
		if w.follower, err = siftdb.Open(storeDir, &opts); err != nil {
			return nil, err
		}
	}
	if err := w.follower.Refresh(context.Background()); err != nil {
		return nil, err
	}
	if w.follower.Position() != w.db.Position() && w.diskHasFailed() {
		return w.db, nil
	}
	return w.follower, nil
}

func (w *workload) closeFollower() error {
	follower := w.follower
	if w.follower = nil; follower == nil {
		return nil
	}
	return follower.Close()
}

func (w *workload) readFollower() error {
	db, err := w.follow()
	if err != nil {
		return err
	}
	if db != w.db {
		w.coverage.Reach(harness.FollowerRead)
	}
	_, err = expect(db, w.visible())
	return err
}

// throughEither calls use with the writer or with the follower.
func (w *workload) throughEither(use func(*siftdb.DB) error) error {
	if !w.uses.follower || w.rand.IntN(2) == 0 {
		return use(w.db)
	}
	db, err := w.follow()
	if err != nil {
		return err
	}
	return use(db)
}

// A mirror is the state that a watcher has built, and its position.
type mirror struct {
	state    state // nil if there is no watcher
	at       siftdb.Position
	ingested bool // an ingestion may have committed after at
}

// metIngestion tells that cause of ErrChangesGone from a gap in the logs.
func (m mirror) metIngestion(err error) bool {
	return m.ingested && errors.Is(err, siftdb.ErrChangesGone) && strings.Contains(err.Error(), "ingestion")
}

func (w *workload) watch() error { return w.throughEither(w.updateMirror) }

// updateMirror brings the mirror up to date through db. After an ingestion it starts again from the present.
func (w *workload) updateMirror(db *siftdb.DB) error {
	if w.mirror.state == nil {
		return nil
	}
	if err := w.syncIfDiskMayFail(); err != nil { // or else the watcher may wait for ever
		return err
	}
	err := w.mirror.catchUp(db, func(m mirror) {
		w.change(func() { w.mirror = m })
		w.coverage.Reach(harness.WatchedCommit)
	})
	if w.mirror.metIngestion(err) {
		if err = w.sync(); err == nil {
			restarted := mirror{state: w.visible(), at: w.db.Position()}
			w.change(func() { w.mirror = restarted })
		}
	}
	return cmp.Or(err, w.visible().requireEqual(w.mirror.state.live()))
}

// catchUp watches db up to its present position, and calls moved with each new state of the mirror.
func (m mirror) catchUp(db *siftdb.DB, moved func(mirror)) error {
	end, done := db.Position(), errors.New("done")
	if m.at == end {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := db.Watch(ctx, m.at, siftdb.Range{}, func(at siftdb.Position, commit *siftdb.Batch) error {
		m.state, m.at = maps.Clone(m.state), at
		for c := range commit.All() {
			switch c.Kind { // a state returns no error
			case siftdb.ChangePut:
				_ = m.state.PutUntil(c.Key, c.Value, c.Expiry)
			case siftdb.ChangeDelete:
				_ = m.state.Delete(c.Key)
			case siftdb.ChangeDeleteRange:
				_ = m.state.DeleteRange(c.Range)
			}
		}
		if moved(m); at == end {
			return done
		}
		return nil
	})
	if errors.Is(err, done) {
		return nil
	}
	return fmt.Errorf("watching from %v to %v: %w", m.at, end, err)
}

// check requires the watcher to resume on a store that has recovered, and to end up with what was found there.
func (m mirror) check(db *siftdb.DB, found state) error {
	if m.state == nil {
		return nil
	}
	err := m.catchUp(db, func(next mirror) { m = next })
	if m.metIngestion(err) {
		return nil
	}
	return cmp.Or(err, found.requireEqual(m.state.live()))
}

// A backup describes the latest one. Each key of the store has a folder of its own.
type backup struct {
	secret   int
	states   []state // those that it may hold, or none if no backup has begun
	finished bool    // one has returned nil
}

func (b backup) dir() string { return fmt.Sprint("/backups/key", b.secret) }

func (w *workload) syncIfDiskMayFail() error {
	if w.fault == nil && !w.hasFilled {
		return nil
	}
	return w.sync()
}

func (w *workload) backUp() error {
	if err := w.syncIfDiskMayFail(); err != nil { // Backup would go on, and take commits that a crash may undo
		return err
	}
	return w.throughEither(func(db *siftdb.DB) error {
		b := w.backup
		if b.secret != w.secret {
			b = backup{secret: w.secret}
		}
		b.states = append(slices.Clip(b.states), w.visible())
		w.change(func() { w.backup = b })
		if _, err := db.Backup(context.Background(), b.dir()); err != nil {
			if w.rekeying && db != w.db && awaitsRekey(err) {
				return nil
			}
			return err
		}
		if b.finished {
			w.coverage.Reach(harness.BackupUpdate)
		}
		w.change(func() { w.backup = backup{w.secret, []state{w.visible()}, true} })
		return nil
	})
}

// awaitsRekey reports whether a store that cannot write has refused to be copied, because its files have two keys.
func awaitsRekey(err error) bool { return err != nil && strings.Contains(err.Error(), "change of key") }

// check requires the backup to hold one of its states. One that has never been finished may be absent instead.
func (b backup) check(disk vfs.FS) error {
	if _, err := disk.Stat(b.dir() + "/MANIFEST"); len(b.states) == 0 || err != nil && !b.finished {
		return nil
	}
	opts := keyedOptions(disk, b.secret)
	opts.ReadOnly = true
	return withStore(b.dir(), opts, func(db *siftdb.DB) error {
		_, err := expect(db, b.states...)
		return err
	})
}
