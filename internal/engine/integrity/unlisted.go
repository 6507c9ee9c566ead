package integrity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// addAll adds every file, for lack of a manifest. Sequence numbers still say which
// version is the newest. But an obsolete table that was not yet removed can hold a
// key whose tombstone has been compacted away, so every key is suspect.
//
// An ingested table has only the sequence number of the moment when it was written, and may never have been
// committed. So it may hide what it should not, or be hidden, and any key within its bounds may be missing.
func (r *Repairer) addAll(ctx context.Context, manifestErr error) error {
	numbers, err := r.folder.Numbers()
	if err != nil && !layout.IsMissing(err) {
		return err
	}
	if len(numbers) == 0 && !errors.Is(manifestErr, base.ErrVersion) {
		return fmt.Errorf("%w: %s holds no table or log", base.ErrNotStore, r.folder.Dir)
	}
	if err := checkKey(r.folder, numbers); err != nil {
		return err
	}
	r.Damage = append(r.Damage, layout.MissingIsCorrupt(r.folder.Path(layout.Manifest), manifestErr))
	r.Settings = manifest.Defaults
	r.markSuspect(keys.Range{}, entry.MaxSeq)
	var flushedSeq uint64
	logs := numbers[layout.Log]
	for _, number := range numbers[layout.Table] {
		s, err := r.openUnlisted(layout.Table, number).scan(ctx, nil)
		if err != nil {
			return err
		}
		switch {
		case s.SeqBase == 0:
			flushedSeq = max(flushedSeq, s.LastSeq)
		case len(logs) > 0 && number > logs[len(logs)-1]:
			continue // the commit of its ingestion would have started a later log
		default:
			r.markLost(s.MaxSeq, s.Bounds)
		}
		r.addTable(s)
		r.Settings.Ribbon = r.Settings.Ribbon || s.Ribbon
		r.Settings.RangeBitsPerKey = max(r.Settings.RangeBitsPerKey, s.RangeBitsPerKey)
	}
	for _, number := range numbers[layout.Values] {
		r.addValueFile(ctx, number, r.openUnlisted(layout.Values, number))
	}
	r.addLogsAfter(flushedSeq, logs)
	return nil
}

// addLogsAfter leaves out the logs that were kept for watchers, which would
// bring back values that have since been overwritten or deleted.
func (r *Repairer) addLogsAfter(flushedSeq uint64, logs []uint64) {
	var unflushed []*logContent
	for _, number := range slices.Backward(logs) {
		key, _ := r.folder.FileKey(layout.Log, number) // readLog reports what cannot be read
		content := r.readLog(manifest.Log{Number: number, Key: key}, false)
		if !content.endsBy(flushedSeq) {
			unflushed = append(unflushed, content)
		}
		if content.hasBase && content.baseSeq <= flushedSeq {
			break
		}
	}
	for _, content := range slices.Backward(unflushed) {
		r.addLog(content)
	}
}

// openUnlisted opens a file with the key that its header gives. It reports one that a
// change of key has not reached. Nothing vouches for a plain one, so Repair must not take it.
func (r *Repairer) openUnlisted(kind layout.Kind, number uint64) foundFile {
	path := r.folder.Numbered(kind, number)
	key, keyErr := r.folder.FileKey(kind, number)
	header, err := r.folder.ReadHeader(kind, number)
	if err == nil && r.folder.Keys.Current().Check(path, header) != nil {
		err = base.Corrupt(path, 0, "the file has another key, or none, or its header is damaged")
	}
	file := r.files.File(path)
	size, sizeErr := file.Size()
	return foundFile{page.NewReader(file, path, uint64(size), key), layout.MissingIsCorrupt(path, cmp.Or(sizeErr, keyErr, err))}
}

// checkKey judges the folder's key by its logs and tables, for lack of a manifest. A key must fit one of
// them, since others may be damaged, or wait to be rewritten. Without a key, none may be encrypted.
func checkKey(folder layout.Folder, numbers map[layout.Kind][]uint64) (wrong error) {
	key := folder.Keys.Current()
	for _, kind := range []layout.Kind{layout.Log, layout.Table} {
		for _, number := range numbers[kind] {
			header, err := folder.ReadHeader(kind, number)
			if err != nil {
				continue // the scan reports it
			}
			err = key.Check(folder.Numbered(kind, number), header)
			if err == nil && key != nil {
				return nil
			}
			wrong = cmp.Or(wrong, err)
		}
	}
	return wrong
}
