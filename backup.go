package siftdb

import (
	"context"
	"errors"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/checkpoint"
)

// Checkpoint makes dir a store of its own that holds every earlier write,
// while writers go on. Tables and value files are hard-linked where the file system allows, so
// it is quick and takes little space; elsewhere they are copied.
//
// The folder must not exist, or be one that [Open] takes as empty. The copy is built in a folder whose
// name ends in ".partial", and dir opens as the copy only when that is whole and synced.
func (db *DB) Checkpoint(ctx context.Context, dir string) error {
	newest := func(context.Context) (uint64, error) { return entry.MaxSeq, nil }
	return db.copyTo(ctx, dir, newest, func(ctx context.Context, c *checkpoint.Copy, to layout.Folder) error { return c.Link(ctx, to) })
}

// A BackupReport says what Backup did.
type BackupReport struct {
	// BytesCopied were written to the backup, and BytesKept were there already.
	BytesCopied, BytesKept uint64
	// Position is that of the last commit in the backup.
	Position Position
}

// Backup makes dir an independent copy that holds every earlier write and opens as a store, while
// writers go on. It reads the whole copy back and verifies it before that takes effect.
//
// If dir holds an earlier backup of this store, only what is new is copied, and dir is whole at every moment.
// If it holds anything else, such as another store or a backup with writes that this store lacks,
// Backup changes nothing and fails with an error that matches fs.ErrExist. A store that is open gives ErrLocked.
func (db *DB) Backup(ctx context.Context, dir string) (BackupReport, error) {
	return db.backup(ctx, dir, new(checkpoint.Progress))
}

// backup is Backup, and keeps progress up to date.
func (db *DB) backup(ctx context.Context, dir string, progress *checkpoint.Progress) (report BackupReport, _ error) {
	err := db.copyTo(ctx, dir, db.syncForBackup, func(ctx context.Context, c *checkpoint.Copy, to layout.Folder) error {
		err := c.Backup(ctx, to, progress)
		if err == nil {
			copied := progress.Copied.Load()
			report = BackupReport{copied, c.Bytes() - min(copied, c.Bytes()), Position{c.Position()}}
		}
		return err
	})
	return report, err
}

// syncForBackup returns the last write for a backup. That must hold no commit
// which the store could still lose, or its next update would be refused.
func (db *DB) syncForBackup(ctx context.Context) (uint64, error) {
	if db.pipeline == nil {
		return db.readOnly.Settle(ctx)
	}
	last := db.tree.Current().Seq()
	_ = db.pipeline.Sync() // a store that cannot sync needs its backup all the more
	return last, nil
}

// copyTo pins the store's state after the write that last returns, and calls write with it and the folder that dir names.
func (db *DB) copyTo(ctx context.Context, dir string, last func(context.Context) (uint64, error), write func(context.Context, *checkpoint.Copy, layout.Folder) error) error {
	if dir == "" {
		return errors.New("siftdb: the name of the copy's folder is empty")
	}
	to, err := (&Options{FS: db.fs}).folder(dir)
	if err != nil {
		return err
	}
	return db.calls.run(ctx, func(ctx context.Context) error {
		defer db.keyUsers.enter()()
		if err := db.Refresh(ctx); err != nil {
			return err
		}
		seq, err := last(ctx)
		if err != nil {
			return err
		}
		c, key, err := db.pinWithOneKey(ctx, seq)
		if err != nil {
			return err
		}
		defer c.Version.Unpin()
		return write(ctx, c, to.WithKey(key))
	})
}

// pinWithOneKey pins a state whose files all have the key that it returns. So it first finishes a change of key.
func (db *DB) pinWithOneKey(ctx context.Context, seq uint64) (*checkpoint.Copy, *crypt.Key, error) {
	for {
		c, err := checkpoint.Pin(db.scheduler.Runner, db.folder, seq)
		if err != nil {
			return nil, nil, err
		}
		key := db.folder.Keys.Current() // after the pin, so that no file has a later key
		if !c.Version.AwaitsRekey() {
			return c, key, nil
		}
		c.Version.Unpin()
		if db.pipeline == nil {
			return nil, nil, errors.New("siftdb: cannot copy the store until a writer has finished its change of key")
		}
		if err := db.scheduler.FinishRekey(ctx); err != nil {
			return nil, nil, err
		}
	}
}
