package siftdb

import (
	"context"
	"fmt"
	"sync"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// Rekey makes key the store's only key, while it serves. It also encrypts a plain store. It returns once each
// file is rewritten or gone, but for those that an open iterator holds. Commits kept for watchers are dropped.
// It refuses a nil key, and waits for a running Ingest, Backup or Verify, so the fill of an Ingest must not call it.
//
// After a crash, a cancellation or an error, exactly one of the two keys opens the store, whole. With the new one the
// rewriting goes on by itself, and another Rekey with that key waits for it. So do Backup and Checkpoint, which fail
// meanwhile in a store that is not open for writing.
//
// Running watchers go on. Followers get ErrKey, and backups need a new folder.
func (db *DB) Rekey(ctx context.Context, key []byte) error {
	if key == nil {
		return fmt.Errorf("%w: Rekey needs one, since a store cannot be made plain again", ErrKey)
	}
	newKey, err := crypt.NewKey(key)
	if err != nil {
		return err
	}
	return db.maintain(ctx, func(ctx context.Context) error {
		if err := db.scheduler.WithSpace(ctx, func() error { return db.pipeline.ChangeKey(ctx, newKey) }); err != nil {
			return err
		}
		if err := db.keyUsers.wait(ctx); err != nil {
			return err
		}
		if err := db.tree.FlushedLogs.DropHeld(ctx, db.folder.Keys.FirstLog()); err != nil {
			return err
		}
		if err := db.scheduler.FinishRekey(ctx); err != nil {
			return err
		}
		if err := db.keyUsers.wait(ctx); err != nil { // those that have begun meanwhile may hold old files too
			return err
		}
		return db.tree.RecordFailure(manifest.Sync(db.tree.Folder)) // so that no power cut brings an old file back
	})
}

// keyUsers holds the running ingestions, copies and verifications, which may write or hold files with the key that they began with.
type keyUsers struct {
	running sync.Map // its keys are channels, each closed when its call ends
}

func (u *keyUsers) enter() (leave func()) {
	done := make(chan struct{})
	u.running.Store(done, nil)
	return func() {
		u.running.Delete(done)
		close(done)
	}
}

// wait returns once those that were running at the call have ended.
func (u *keyUsers) wait(ctx context.Context) error {
	for done := range u.running.Range {
		select {
		case <-done.(chan struct{}):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Format implements fmt.Formatter. It prints the options as any struct, but without the EncryptionKey.
// A struct that embeds Options inherits this method, and then prints only them.
func (o Options) Format(state fmt.State, verb rune) {
	type options Options // which lacks this method
	o.EncryptionKey = nil
	fmt.Fprintf(state, fmt.FormatString(state, verb), options(o))
}
