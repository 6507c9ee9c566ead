package integrity

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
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
		s, err := r.openListed(layout.Table, t.Number, t.Size, t.Key).scan(ctx, &t.Properties)
		if err != nil {
			return err
		}
		r.addTable(s)
	}
	for _, f := range state.ValueFiles {
		r.addValueFile(ctx, f.Number, r.openListed(layout.Values, f.Number, f.Size, f.Key))
	}
	logs, err := recovery.StartedLogs(r.folder, state.Logs, r.mark)
	sealed := len(logs) - 1
	if err != nil { // readLog reports it again; only the last log can tell where the one before it ends
		sealed--
	}
	for i, log := range logs {
		r.addLog(r.readLog(log, i < sealed))
	}
	for _, loss := range state.Losses {
		if !loss.OnlyValue && !r.tombstones.Covers(loss.Span, loss.MaxSeq, entry.MaxSeq) {
			r.Damage = append(r.Damage, &loss.Cause)
			r.markLost(loss.MaxSeq, loss.Span)
		}
	}
	return nil
}

// A foundFile is a table or a value file, and what is wrong with its size or its header.
type foundFile struct {
	pages page.Reader
	err   error
}

// openListed opens a file whose size and key the manifest has.
func (r *Repairer) openListed(kind layout.Kind, number, size uint64, key *crypt.FileKey) foundFile {
	path := r.folder.Numbered(kind, number)
	file := r.files.File(path)
	usable, err := checkSize(file, path, size)
	return foundFile{page.NewReader(file, path, usable, key), err}
}

// scan reads all of a table. Expected is nil without a manifest. It fails only if ctx ends.
func (f foundFile) scan(ctx context.Context, expected *tablefile.Properties) (*tablefile.FileScan, error) {
	s, err := tablefile.ScanFile(ctx, f.pages, expected)
	if err == nil && f.err != nil {
		s.Damage = []error{f.err} // The other errors only follow from that one.
	}
	return s, err
}

func (r *Repairer) addTable(s *tablefile.FileScan) {
	r.Damage, r.sources = append(r.Damage, s.Damage...), append(r.sources, s.All)
	r.lastSeq = max(r.lastSeq, s.LastSeq)
	r.markLost(s.MaxSeq, s.Lost...)
	if s.TombstonesLost {
		r.markSuspect(s.Bounds, s.MaxSeq)
	}
	r.tombstones = r.tombstones.With(slices.Collect(s.Tombstones.All())...)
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
	err = merge(ctx, r.sources, func(h *head, newest bool) (err error) {
		// Without a manifest, another table may have the same version, and a handle that still leads to its value.
		retry := !newest && h.version.Seq == unread
		unread = 0
		if !newest && !retry || !now.Live(h.version) || r.tombstones.Containing(h.key, h.version.Seq, math.MaxUint64) != nil {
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
