package siftdb

import (
	"cmp"
	"context"
	"fmt"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/feed"
	"github.com/siftdb/siftdb/internal/engine/history"
)

// A Position is a place in one store's history, between two commits. Positions can be
// compared with ==, and saved as text. The zero Position is the beginning.
type Position struct{ at history.Position }

// String returns "0" for the zero Position, and otherwise text such as "5f0c1e9a7b3d2c48-1042".
func (p Position) String() string {
	if p == (Position{}) {
		return "0"
	}
	return fmt.Sprintf("%016x-%d", p.at.Epoch, p.at.Seq)
}

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what String returns.
func (p *Position) UnmarshalText(text []byte) error {
	var read Position
	_, _ = fmt.Sscanf(string(text), "%x-%d", &read.at.Epoch, &read.at.Seq) // the comparison below is the check
	if read.String() != string(text) {
		return fmt.Errorf("siftdb: %.60q is not a position", text)
	}
	*p = read
	return nil
}

// Position returns the place after the last commit that reads see. After Close it is the last one.
func (db *DB) Position() Position {
	if v := db.tree.Current(); v != nil {
		return Position{v.Position()}
	}
	return db.last.Load().position
}

// Position returns the place after the last commit that the snapshot sees.
// A copy of the snapshot, and then a Watch from here, miss nothing.
func (s *Snapshot) Position() Position { return Position{s.held.Position()} }

// Watch calls fn with each commit after a position that touches r, cut down to r, in order and
// once. Then it waits for more, until ctx ends, fn fails or the store is closed. To resume, pass
// the last position that fn was given. Now and then the batch is empty, only to move that position on.
//
// The batch is valid until fn returns. Another store's Write takes it, and fn may first add to it. A commit is delivered only once
// it would survive a power cut; a waiting Watch causes that sync within 100 ms. An expiry is no commit.
//
// No writer waits for a watcher. Watch fails with ErrChangesGone if the store no longer has the next commit:
// see Options.KeepChanges. That never happens to a watcher that keeps up, in the writer's process or in a follower,
// except if it follows a backup or a checkpoint whose first writer flushes within a moment of opening it.
// It also fails so at an Ingest whose bounds, taken for each bucket, meet r. Those that follow its first thousand buckets count as one.
func (db *DB) Watch(ctx context.Context, after Position, r Range, fn func(at Position, commit *Batch) error) error {
	ctx, stop := db.calls.untilClose(ctx)
	defer stop()
	var watcher *feed.Watcher
	err := db.calls.run(ctx, func(ctx context.Context) (err error) {
		if err = db.Refresh(ctx); err == nil { // the position may come from a process that is further on
			watcher, err = db.feed.Watch(after.at, keys.Range(r).Clone())
		}
		return err
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer watcher.Close()
	for {
		// Close does not wait for fn, which may be slow, or may call it.
		if ctx.Err() != nil || !db.calls.enter() {
			return cmp.Or(context.Cause(ctx), ErrClosed)
		}
		at, commit, err := watcher.Next(ctx)
		db.calls.leave()
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := fn(Position{at}, &Batch{writes: commit}); err != nil {
			return err
		}
	}
}
