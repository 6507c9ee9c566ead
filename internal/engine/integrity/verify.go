package integrity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Verify reads every file of an open store, and joins all the damage and failed reads to those that are known.
// If the store is being written, active is its newest log, as far as that is known to be whole.
func Verify(ctx context.Context, t *tree.Tree, active *manifest.Log, known ...error) error {
	v, err := t.Pin()
	if err != nil {
		return err
	}
	defer v.Unpin()
	_, m, unreadable := loadHistoryAndMark(t.Folder)
	var inLogs []error
	err = t.WithLogs(ctx, func() error {
		inLogs = verifyLogs(t, v.ListedLogs(), m, active)
		return nil
	})
	if err != nil {
		return err
	}
	damage := slices.Concat(known, inLogs, unreadable, VerifyFiles(ctx, t.Memory, v))
	return cmp.Or(context.Cause(ctx), errors.Join(damage...))
}

// verifyLogs checks the logs and the manifest.
func verifyLogs(t *tree.Tree, logs []manifest.Log, m *mark.Mark, active *manifest.Log) []error {
	found := make([][]error, len(logs))
	for i, log := range logs {
		log = m.Extend(log)
		if active != nil && active.Number == log.Number {
			log.Synced = active.Synced
		}
		// Only the whole part of the active log is read, since a record that is being written would look like damage.
		found[i] = checkLog(t.Folder, log, active != nil || i < len(logs)-1, func(entry.Batch) {}).damage
	}
	saved, err := t.LoadManifest()
	if errors.Is(err, base.ErrKey) { // the writer has changed the key, and so has removed these logs
		return []error{err}
	} else if err != nil {
		saved = t.Current().State()
	}
	damage := []error{err}
	for i, log := range logs {
		// A flush may have removed the log meanwhile.
		if slices.ContainsFunc(saved.Logs, func(l manifest.Log) bool { return l.Number == log.Number }) {
			damage = append(damage, found[i]...)
		}
	}
	return damage
}

// checkSize returns how many of the expected bytes a file has, and an error if its size is another.
func checkSize(file *filecache.File, path string, expected uint64) (uint64, error) {
	size, err := file.Size()
	usable := min(uint64(size), expected)
	if err == nil && uint64(size) != expected {
		err = base.Corrupt(path, int64(usable), fmt.Sprintf("%d bytes, where there should be %d", size, expected))
	}
	return usable, layout.MissingIsCorrupt(path, err)
}
