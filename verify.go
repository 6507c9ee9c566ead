package siftdb

import (
	"context"

	"github.com/siftdb/siftdb/internal/engine/integrity"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// Verify reads the whole store from its files, bypassing its caches, while writers
// go on. It checks each checksum, the order of keys and of levels, and that the
// filters and indexes lead to every key. The result is nil, or the errors.Join
// of a *CorruptError for each flaw and of any reads that failed.
func (db *DB) Verify(ctx context.Context) error {
	return db.calls.run(ctx, func(ctx context.Context) error {
		defer db.keyUsers.enter()()
		var active *manifest.Log
		if db.pipeline != nil {
			active = new(db.pipeline.SyncedLog())
		} else if db.follower != nil {
			if err := db.follower.Refresh(ctx); err != nil {
				return err
			}
			active = new(db.follower.ActiveLog())
		}
		return integrity.Verify(ctx, db.tree, active, db.historyDamage)
	})
}
