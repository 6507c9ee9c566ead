package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing/synctest"
	"time"

	"github.com/siftdb/siftdb"
)

const updatedBackupDir = "/backups/updated"

// A mirror is the state that a watcher has built, and its position.
type mirror struct {
	state state
	at    siftdb.Position
}

// observers is what a workload's watcher and backup are known to hold.
type observers struct {
	active bool // the workload watches and backs up
	mirror mirror
	// backups lists the states that the backup may hold. A nil state stands for none.
	backups []state
}

// throughEither calls use with the writer or with a follower, once the writer's commits have reached the operating system.
func (w *workload) throughEither(use func(*siftdb.DB) error) error {
	if err := w.idle(); err != nil || w.rand.IntN(2) == 0 {
		return errors.Join(err, use(w.db))
	}
	synctest.Wait()
	opts := smallOptions(w.opts.FS)
	opts.Follow, opts.EncryptionKey = true, w.opts.EncryptionKey
	return withStore(storeDir, opts, func(follower *siftdb.DB) error {
		if follower.Position() != w.db.Position() && w.fault.hasTriggered() { // a full disk has kept some writes in memory
			return nil
		}
		return use(follower)
	})
}

func (w *workload) watch() error {
	return w.throughEither(func(db *siftdb.DB) error {
		err := w.now().observers.mirror.catchUp(db, func(m mirror) { w.change(func() { w.observers.mirror = m }) })
		if metIngestion(err) { // that Ingest did not succeed, or it would have moved the mirror
			return nil
		}
		return err
	})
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
		m = mirror{maps.Clone(m.state), at}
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

func (w *workload) backUp() error {
	return w.throughEither(func(db *siftdb.DB) error {
		contents := w.visible()
		w.change(func() { w.observers.backups = append([]state{contents}, w.observers.backups...) })
		_, err := db.Backup(context.Background(), updatedBackupDir)
		if err == nil {
			w.change(func() { w.observers.backups = []state{contents} })
		}
		return err
	})
}

// check is for a store that has recovered, and holds found. The watcher must be able to resume, and end up
// with just that. The backup must hold one of its states, and take an update.
func (o observers) check(opts siftdb.Options, db *siftdb.DB, found state) error {
	if !o.active {
		return nil
	}
	m := o.mirror
	if err := m.catchUp(db, func(next mirror) { m = next }); metIngestion(err) {
		m.state = found
	} else if err != nil {
		return err
	}
	if _, err := match(m.state.live(), []state{found}); err != nil {
		return fmt.Errorf("the mirror: %w", err)
	}
	holds := func(candidates ...state) error {
		opts.ReadOnly = true
		return withStore(updatedBackupDir, opts, func(backup *siftdb.DB) error {
			_, err := expect(backup, candidates...)
			return err
		})
	}
	if _, err := opts.FS.Stat(updatedBackupDir + "/MANIFEST"); err == nil || o.backups[len(o.backups)-1] != nil {
		if err := holds(o.backups...); err != nil {
			return fmt.Errorf("the backup: %w", err)
		}
	}
	if _, err := db.Backup(context.Background(), updatedBackupDir); err != nil {
		return err
	}
	return holds(found)
}
