package integrity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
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
	damage := slices.Concat(known, inLogs, unreadable)
	more, err := VerifyFiles(ctx, t.Memory, v)
	if err != nil {
		return err
	}
	return errors.Join(append(damage, more...)...)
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
		found[i] = readLog(t.Folder, log, active != nil || i < len(logs)-1).damage
	}
	saved, err := t.LoadManifest()
	if err != nil {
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

// checkSize returns how many bytes of a file can be read, and an error if its size
// is not what the manifest says. Without a manifest, expected is nil.
func checkSize(file *filecache.File, path string, expected *uint64) (uint64, error) {
	length, err := file.Size()
	if err != nil {
		return 0, layout.MissingIsCorrupt(path, err)
	}
	size := uint64(length)
	if expected == nil || size == *expected {
		return size, nil
	}
	usable := min(size, *expected)
	return usable, base.Corrupt(path, int64(usable), fmt.Sprintf("%d bytes, where there should be %d", size, *expected))
}
