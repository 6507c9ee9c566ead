package harness

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// ErrCaughtUp ends a Watch that has delivered all that a test waits for.
var ErrCaughtUp = errors.New("caught up")

// CatchUp watches db from a position to its present one.
func CatchUp(ctx context.Context, db *siftdb.DB, after siftdb.Position, r siftdb.Range, fn func(*siftdb.Batch) error) error {
	if err := db.Refresh(ctx); err != nil || after == db.Position() {
		return err
	}
	end := db.Position()
	err := db.Watch(ctx, after, r, func(at siftdb.Position, commit *siftdb.Batch) error {
		if err := fn(commit); err != nil || at != end {
			return err
		}
		return ErrCaughtUp
	})
	if errors.Is(err, ErrCaughtUp) {
		return nil
	}
	return err
}

// CommitsSince describes each commit after a position.
func CommitsSince(t *testing.T, db *siftdb.DB, after siftdb.Position, r siftdb.Range) (commits []string, _ error) {
	err := CatchUp(t.Context(), db, after, r, func(commit *siftdb.Batch) error {
		text := ""
		for c := range commit.All() {
			text += []string{fmt.Sprintf("%s=%s ", c.Key, c.Value), fmt.Sprintf("-%s ", c.Key), fmt.Sprintf("-[%s,%s) ", c.Range.Start, c.Range.End)}[c.Kind]
		}
		commits = append(commits, text)
		return nil
	})
	return commits, err
}

// RequireCommits checks what CommitsSince returns.
func RequireCommits(t *testing.T, db *siftdb.DB, after siftdb.Position, r siftdb.Range, want ...string) {
	t.Helper()
	got, err := CommitsSince(t, db, after, r)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// WatchKeys sends the key of each change that db delivers from now on.
func WatchKeys(t *testing.T, db *siftdb.DB, after siftdb.Position) <-chan string {
	keys := make(chan string, 100)
	go func() {
		_ = db.Watch(t.Context(), after, siftdb.Range{}, func(_ siftdb.Position, commit *siftdb.Batch) error {
			for change := range commit.All() {
				keys <- string(change.Key)
			}
			return nil
		})
	}()
	synctest.Wait()
	return keys
}
