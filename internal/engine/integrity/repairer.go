package integrity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// A Repairer holds what Scan found in a store's folder, and salvages the readable keys.
type Repairer struct {
	// Settings are the store's. If its manifest is damaged or missing, they are the
	// defaults, with the kinds of filter that the tables have.
	Settings manifest.Settings
	// KeepBytes is the setting that the store's history holds.
	KeepBytes int64
	// Damage lists every flaw and failed read.
	Damage []error

	folder     layout.Folder
	mark       *mark.Mark
	clock      snapshot.Clock // has the readings of the manifest and the mark
	files      *filecache.Cache
	sources    []source
	valueFiles map[uint64]*scannedValueFile
	value      []byte // see readValue
	tombstones *rangedel.Set
	lastSeq    uint64 // the highest known to have been used
	flushedSeq uint64 // the highest in a table that was not ingested
	lost       []keys.Range
	// suspect covers the versions that an unreadable write may have replaced or
	// deleted. It uses range tombstones for that: a key range, and all versions below a Seq.
	suspect *rangedel.Set
}

// Scan reads all of a folder, and changes nothing. The caller must close the result.
func Scan(ctx context.Context, folder layout.Folder, maxOpenFiles int) (*Repairer, error) {
	r := &Repairer{folder: folder, files: filecache.New(folder.FS, maxOpenFiles), valueFiles: map[uint64]*scannedValueFile{}}
	h, m, unreadable := loadHistoryAndMark(folder)
	r.mark = m
	r.clock.Restore(m.Clock, entry.MaxSeq)
	state, _, err := manifest.Load(folder)
	if err == nil {
		err = r.addNamed(ctx, state)
	} else if !errors.Is(err, base.ErrKey) {
		err = r.addAll(ctx, err)
	}
	r.Damage = append(r.Damage, unreadable...)
	if h != nil {
		r.KeepBytes = h.KeepBytes
	}
	if i := slices.IndexFunc(r.Damage, isNoDamage); err == nil && i >= 0 {
		err = r.Damage[i]
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// isNoDamage reports whether err says that a file has a later format, or that the process lacks the
// permission or the resources to read it. Repairing without that file would lose data for no reason.
func isNoDamage(err error) bool {
	return errors.Is(err, base.ErrVersion) || errors.Is(err, base.ErrFailed) || base.IsBusy(err) || base.IsExhausted(err)
}

// Close closes the folder's files.
func (r *Repairer) Close() { r.files.Close() }

// addNamed adds the files that the manifest names. Any others are obsolete.
func (r *Repairer) addNamed(ctx context.Context, state *manifest.State) error {
	r.Settings, r.lastSeq = state.Settings, state.FlushedSeq
	r.clock.Restore(state.Clock, entry.MaxSeq)
	for _, t := range slices.Concat(state.Tables[:]...) {
		if err := r.addTable(ctx, t.Number, t); err != nil {
			return err
		}
	}
	for _, f := range state.ValueFiles {
		r.addValueFile(ctx, f.Number, &f)
	}
	logs, err := recovery.StartedLogs(r.folder, state.Logs, r.mark)
	sealed := len(logs) - 1
	if err != nil { // readLog reports it again; only the last log can tell where the one before it ends
		sealed--
	}
	for i, log := range logs {
		r.addLog(readLog(r.folder, r.mark.Extend(log), i < sealed))
	}
	for _, loss := range state.Losses {
		if !loss.OnlyValue && r.tombstones.Covering(loss.Span, loss.MaxSeq, entry.MaxSeq) == nil {
			r.Damage = append(r.Damage, &loss.Cause)
			r.markLost(loss.MaxSeq, loss.Span)
		}
	}
	return nil
}

// addAll adds every file, for lack of a manifest. Sequence numbers still say which
// version is the newest. But an obsolete table that was not yet removed can hold a
// key whose tombstone has been compacted away, so every key is suspect.
func (r *Repairer) addAll(ctx context.Context, manifestErr error) error {
	names, err := r.folder.FS.List(r.folder.Dir)
	if err != nil {
		if layout.IsMissing(err) {
			return fmt.Errorf("%w: %w", base.ErrNotStore, err)
		}
		return err
	}
	numbers := map[layout.Kind][]uint64{}
	for _, name := range names {
		if kind, number, ok := layout.Parse(name); ok {
			numbers[kind] = append(numbers[kind], number)
		}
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
	slices.Sort(numbers[layout.Log])
	for _, number := range numbers[layout.Table] {
		if logs := numbers[layout.Log]; len(logs) > 0 && number > logs[len(logs)-1] && r.isIngested(number) {
			continue // its commit would have started a later log
		}
		if err := r.addTable(ctx, number, nil); err != nil {
			return err
		}
	}
	for _, number := range numbers[layout.Values] {
		r.addValueFile(ctx, number, nil)
	}
	// A log that was kept for watchers would bring back values that have since been overwritten or deleted.
	var unflushed []*logContent
	for _, number := range slices.Backward(numbers[layout.Log]) {
		key, _ := r.folder.FileKey(layout.Log, number) // readLog reports what cannot be read
		content := readLog(r.folder, r.mark.Extend(manifest.Log{Number: number, Key: key}), false)
		if !content.endsBy(r.flushedSeq) {
			unflushed = append(unflushed, content)
		}
		if content.hasBase && content.baseSeq <= r.flushedSeq {
			break
		}
	}
	for _, content := range slices.Backward(unflushed) {
		r.addLog(content)
	}
	return nil
}

// isIngested reports whether a table says that an ingestion wrote it.
func (r *Repairer) isIngested(number uint64) bool {
	pages, _ := r.openPages(layout.Table, number, nil, nil) // addTable reports what cannot be read
	table := tablefile.Sections{Reader: pages}
	return table.LoadDirectory() == nil && table.Properties.IsIngested()
}

func (r *Repairer) addTable(ctx context.Context, number uint64, expected *manifest.Table) error {
	var key *crypt.FileKey
	var properties *tablefile.Properties
	var expectedSize *uint64
	if expected != nil {
		properties, expectedSize, key = &expected.Properties, &expected.Size, expected.Key
	}
	pages, sizeErr := r.openPages(layout.Table, number, expectedSize, key)
	s, err := tablefile.ScanFile(ctx, pages, properties)
	if err != nil {
		return err
	}
	if sizeErr != nil {
		s.Damage = append(s.Damage[:0], sizeErr) // The other errors only follow from the wrong size.
	}
	r.Damage, r.sources = append(r.Damage, s.Damage...), append(r.sources, s.All)
	r.lastSeq = max(r.lastSeq, s.LastSeq)
	if s.SeqBase == 0 {
		r.flushedSeq = max(r.flushedSeq, s.LastSeq)
	}
	if expected == nil {
		r.Settings.Ribbon = r.Settings.Ribbon || s.Ribbon
		r.Settings.RangeBitsPerKey = max(r.Settings.RangeBitsPerKey, s.RangeBitsPerKey)
	}
	r.markLost(s.MaxSeq, s.Lost...)
	if s.TombstonesLost {
		r.markSuspect(s.Bounds, s.MaxSeq)
	}
	r.tombstones = r.tombstones.With(slices.Collect(s.Tombstones.All())...)
	return nil
}

func (r *Repairer) addLog(content *logContent) {
	if !content.hasBase {
		content.baseSeq = r.lastSeq
	}
	src, tombstones, last := content.assignSeqs(content.baseSeq)
	r.Damage, r.sources, r.lastSeq = append(r.Damage, content.damage...), append(r.sources, src), max(r.lastSeq, last)
	r.tombstones = r.tombstones.With(tombstones...)
	if content.lost {
		r.markLost(r.lastSeq, keys.Range{})
	}
}

// markLost notes that writes to spans, up to maxSeq, cannot be read.
func (r *Repairer) markLost(maxSeq uint64, spans ...keys.Range) {
	r.lost = append(r.lost, spans...)
	for _, span := range spans {
		r.markSuspect(span, maxSeq)
	}
}

func (r *Repairer) markSuspect(span keys.Range, maxSeq uint64) {
	r.suspect = r.suspect.With(rangedel.Tombstone{Range: span, Seq: maxSeq + 1})
}

// Lost returns the ranges in which keys may be missing, in order. Salvage can add to them.
func (r *Repairer) Lost() []keys.Range { return union(r.lost) }

// Salvage calls save with the newest readable version of each live key, in
// order. It returns the ranges in which those may be out of date, or deleted.
func (r *Repairer) Salvage(ctx context.Context, save func(key []byte, v *entry.Version) error) (stale []keys.Range, err error) {
	now, doubted := r.clock.Tentative(), map[*rangedel.Tombstone]keys.Range{}
	var unread uint64 // the Seq of the current key's newest version, if its value could not be read
	err = merge(ctx, r.sources, func(h *heapItem, newest bool) (err error) {
		// Without a manifest, another table may have the same version, and a handle that still leads to its value.
		retry := !newest && h.version.Seq == unread
		if unread = 0; !newest && !retry || !now.Live(h.version) || r.tombstones.Containing(h.key, h.version.Seq, math.MaxUint64) != nil {
			return nil
		}
		v := h.version
		if v.Separated {
			if v, err = r.readValue(ctx, h.key, *v); v == nil {
				unread, r.lost = h.version.Seq, append(r.lost, keys.Single(h.key))
				return err
			}
		}
		if doubt := r.suspect.Containing(h.key, h.version.Seq, math.MaxUint64); doubt != nil {
			span := keys.Single(h.key)
			if earlier, ok := doubted[doubt]; ok {
				span.Start = earlier.Start
			}
			doubted[doubt] = span
		}
		return save(h.key, v)
	})
	return union(slices.Collect(maps.Values(doubted))), err
}

// union sorts spans and joins those that touch.
func union(spans []keys.Range) (joined []keys.Range) {
	slices.SortFunc(spans, func(a, b keys.Range) int { return bytes.Compare(a.Start, b.Start) })
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && (joined[last].Overlaps(span) || bytes.Equal(joined[last].End, span.Start)) {
			joined[last] = joined[last].Hull(span)
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}
