package siftdb

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/commit"
	"github.com/siftdb/siftdb/internal/engine/feed"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/merge"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/reserve"
	"github.com/siftdb/siftdb/internal/engine/scheduler"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

// Open opens the store in the folder dir, and creates it if there is none. Nil
// options are the defaults. After a crash it recovers by itself.
//
// The folder of a member of a cluster opens as with Options.ReadOnly, since only its node may change it.
func Open(dir string, opts *Options) (*DB, error) {
	if db, err := openIfMember(dir, opts); db != nil || err != nil {
		return db, err
	}
	return openWithClock(dir, opts, nil)
}

// openWithClock is Open for any folder. The store judges expiry by the Unix milliseconds in clock, unless that is nil.
func openWithClock(dir string, opts *Options, clock *atomic.Int64) (*DB, error) {
	o, err := opts.complete()
	if err != nil {
		return nil, err
	}
	f, err := o.folder(dir)
	if err != nil {
		return nil, err
	}
	o.Logger = crypt.Redact(o.Logger, f.Keys)
	db := &DB{fs: o.FS, durability: o.Durability, clock: clock}
	db.reader, db.writer = reader{db: db, bucket: &wholeStore}, writer{store: db}
	if db.folder, err = recovery.Acquire(f, o.access()); err != nil {
		return nil, err
	}
	db.callbacks.open()
	db.calls.open()
	load := db.load
	if o.Follow {
		load = db.startFollowing
	}
	if err := load(&o); err != nil {
		db.calls.close()
		return nil, errors.Join(err, db.release())
	}
	return db, nil
}

// folder returns the folder that dir names.
func (o *Options) folder(dir string) (layout.Folder, error) {
	if dir == "" {
		return layout.Folder{}, fmt.Errorf("%w: the folder's name is empty", ErrNotStore)
	}
	key, err := crypt.NewKey(o.EncryptionKey)
	if err == nil && o.FS == vfs.OS() {
		dir, err = folder.Abs(dir)
	}
	return layout.Folder{FS: o.FS, Dir: filepath.Clean(dir)}.WithKey(key), err
}

// errNoRoomForPieces says that a log fits neither the memory limit nor, as tables, the disk.
var errNoRoomForPieces = errors.New("siftdb: no room to flush a log")

func (db *DB) load(o *Options) error {
	err := db.loadStore(o, !o.ReadOnly)
	if errors.Is(err, errNoRoomForPieces) { // passing the limit is better than not opening
		db.scheduler.Reserve.Close()
		db.tree.Close()
		err = db.loadStore(o, false)
	}
	return err
}

func (db *DB) loadStore(o *Options, inPieces bool) error {
	config := o.treeConfig(db.folder)
	loaded, err := recovery.Load(db.folder.Folder, recovery.LogOptions{Memory: config.Memory, MemtableBytes: int(o.writingMemtableSize()), InPieces: inPieces})
	if err != nil {
		return err
	}
	config.Settings = o.settings(loaded.State.Settings)
	config.History = loaded.History
	if !o.ReadOnly {
		config.Handle, config.MemtableBytes = db.folder, uint64(o.MemtableSize)
		config.History = loaded.NextHistory(db.folder.Folder, o.KeepChanges)
		db.historyDamage = loaded.HistoryDamage
		if db.historyDamage != nil {
			o.Logger.Warn("the history starts again, so watchers and backups must too", "error", db.historyDamage)
		}
	}
	db.setTree(tree.New(config, loaded.State, loaded.Memtables), o)
	db.tree.Snapshots.Clock.Restore(loaded.Mark.Clock, loaded.LastSeq())
	db.tree.ManifestBytes.Store(loaded.ManifestBytes)
	if !loaded.Clean {
		o.Logger.Info("recovery", "logs", len(loaded.Memtables), "writes", db.tree.Snapshots.Committed.Load()-loaded.State.FlushedSeq)
	}
	if o.ReadOnly {
		return nil
	}
	return db.startWriting(loaded)
}

func (o *Options) treeConfig(h *folder.Handle) tree.Config {
	account, blocks := o.newMemory()
	return tree.Config{
		Folder: h.Folder, NoFilters: o.filtersOff(), Memory: account, Cache: blocks,
		MaxOpenFiles: o.MaxOpenFiles, Logger: o.Logger, SharesLocks: h.SharesLocks(),
	}
}

// setTree gives db its tree, and the parts that even a read-only store has.
func (db *DB) setTree(t *tree.Tree, o *Options) {
	t.Snapshots.Clock.Source = db.clock
	db.tree, db.readOnly = t, &feed.ReadOnly{Tree: t, Refresh: db.Refresh}
	db.feed = feed.New(t, db.readOnly, db.failure)
	db.scheduler = scheduler.New(merge.NewRunner(t, uint64(o.MemtableSize)))
}

// startWriting makes what was loaded durable before it builds on it: after a
// crash, the manifest and the logs may have come from the page cache alone.
func (db *DB) startWriting(loaded *recovery.Loaded) (err error) {
	db.scheduler.Reserve = reserve.New(db.tree, loaded.ReserveBytes)
	if err := loaded.BeginWriting(db.tree, db.scheduler.Reserve); err != nil {
		return err
	}
	ctx := db.calls.closing
	if !loaded.Clean {
		if err := db.flushReplayed(ctx, loaded); err != nil {
			return err
		}
	}
	if db.pipeline, err = commit.Start(ctx, db.scheduler, loaded.LogBytes); err != nil {
		return err
	}
	db.feed = feed.New(db.tree, db.pipeline, db.tree.Err)
	db.scheduler.Start(ctx, db.pipeline.Rotate)
	return nil
}

// flushReplayed flushes every log. On a full disk the store opens without that, so that it can take a deletion.
func (db *DB) flushReplayed(ctx context.Context, loaded *recovery.Loaded) (err error) {
	isTooLarge := func(log manifest.Log) bool { return loaded.IsTooLarge(log.Number) }
	for v := db.tree.Current(); len(v.Logs) > 0 && err == nil; v = db.tree.Current() {
		if !isTooLarge(v.Logs[0]) {
			err = db.scheduler.FlushWhile(ctx, func(v *tree.Version) bool { return !isTooLarge(v.Logs[0]) })
			continue
		}
		err = db.scheduler.FlushPieces(ctx, func(flush func(*memtable.Versioned) error) error {
			return loaded.Pieces(db.tree.Folder, v.Logs[0].Number, v.FlushedSeq, flush)
		})
	}
	switch {
	case !base.IsDiskFull(err):
		return err
	case slices.ContainsFunc(db.tree.Current().Logs, isTooLarge):
		return errNoRoomForPieces
	}
	return nil
}

// Close waits for calls in flight, cancels compaction, syncs, and unlocks the
// folder. If compactions are due, it spends up to 0.4 s on small ones, so that a
// store which is only ever open for a moment still returns its space.
// It leaves no goroutine behind. A second Close returns ErrClosed.
// It must not be called from within Scan or Update, which it would wait for.
func (db *DB) Close() (err error) {
	if !db.callbacks.close() {
		return ErrClosed
	}
	start := time.Now()
	db.calls.close()
	db.feed.Close()
	if db.pipeline != nil {
		db.scheduler.Wait()
		err = db.pipeline.Close(start)
	}
	if db.follower != nil {
		db.follower.Close()
	}
	db.last.Store(&lastState{db.Stats(), db.Position()})
	return errors.Join(err, db.release())
}

func (db *DB) release() error {
	if db.scheduler != nil && db.scheduler.Reserve != nil {
		db.scheduler.Reserve.Close()
	}
	if db.tree != nil {
		db.tree.Close()
	}
	return db.folder.Close()
}
