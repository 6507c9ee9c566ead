package siftdb

import (
	"context"

	"github.com/siftdb/siftdb/internal/engine/follower"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// startFollowing is load for a store that another process may be writing.
func (db *DB) startFollowing(o *Options) error {
	state, _, err := manifest.Load(db.folder.Folder)
	if err != nil {
		return err
	}
	config := o.treeConfig(db.folder)
	config.Settings, config.Follow = o.settings(state.Settings), true
	db.setTree(tree.New(config, new(manifest.State), nil), o)
	db.follower, err = follower.Start(db.calls.closing, db.tree, db.folder)
	return err
}

// Refresh makes a store that was opened with Options.Follow see every commit that has reached the
// operating system. A follower also does that by itself, within about 100 ms. Any other store is always up to date.
// A Buffered write takes about 10 ms to reach the operating system.
//
// If Refresh fails, reads go on from the last state that it reached. After ErrFailed, which
// says that the folder now holds another store, only a new Open can move on.
func (db *DB) Refresh(ctx context.Context) error {
	return db.calls.run(ctx, func(ctx context.Context) error {
		if db.follower == nil {
			return nil
		}
		return db.follower.Refresh(ctx)
	})
}
