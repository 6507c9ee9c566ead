package merge

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

// An output writes what a merger keeps as synced tables and value files.
type output struct {
	folder      layout.Folder
	newNumber   func() uint64
	beforeTable func() error // may be nil
	options     tablefile.WriterOptions
	cutter
	values     separator
	merger     *merger
	purgedSeq  uint64               // for the tables
	tombstones []rangedel.Tombstone // not yet written, in order of their starts
	tables     []*tree.Table        // finished

	// These fields describe the table that is being written, if writer is not nil.
	writer   *sstable.Builder
	number   uint64
	end      []byte // before which it must end, or nil
	garbage  garbageEstimator
	replaced uint64                        // the bytes that its keys hide in older tables
	pinned   byteSample[snapshot.SeqRange] // of its garbage that only snapshots keep
	hidesOwn bool                          // a range tombstone hides one of its versions
}

func (o *output) add(key []byte, versions []entry.Version) error {
	if o.writer != nil && o.tableBytes > 0 && o.size() >= o.tableBytes && keys.Before(key, o.end) {
		o.end = bytes.Clone(key)
	}
	if o.writer == nil || !keys.Before(key, o.end) {
		if err := o.finishTablesBefore(key); err != nil {
			return err
		}
		if err := o.startTable(); err != nil {
			return err
		}
	}
	if hidden, decided := o.merger.hiddenInMemtables(key); decided {
		o.replaced += hidden
	} else if len(o.merger.older) > 0 {
		o.replaced += o.garbage.hiddenByKey(key, versions[0].Kind, versions[len(versions)-1].Seq)
	}
	covered := len(o.merger.readers.Snapshots()) > 0 && o.notePinned(key, versions)
	if err := o.placeValues(key, versions); err != nil {
		return err
	}
	if o.options.SeqBase > 0 {
		versions[0].Seq = manifest.IngestedKeySeq
	}
	return o.writer.AddVersions(key, versions, covered)
}

// size returns how much of the current table counts towards tableBytes.
func (o *output) size() uint64 {
	if o.joining {
		return o.writer.BlockBytes()
	}
	return o.writer.Size()
}

// notePinned notes which snapshots keep those versions of key that the latest reader
// does not need. It reports whether a range tombstone hides them all from that reader.
func (o *output) notePinned(key []byte, versions []entry.Version) (covered bool) {
	m, newest := o.merger, &versions[0]
	pin := func(v *entry.Version, from, to uint64) {
		o.pinned.add(uint64(len(key)+v.Len()), snapshot.SeqRange{From: from, To: to})
	}
	for i := range versions[1:] {
		pin(&versions[i+1], versions[i+1].Seq, versions[i].Seq)
	}
	switch t := m.tombstones.Containing(key, newest.Seq, m.upTo); {
	case t != nil:
		pin(newest, newest.Seq, t.Seq)
		covered = true
	case newest.Kind == entry.Expiring && !newest.Live(m.readers.Now):
		pin(newest, newest.Seq, m.readers.LastBefore(newest.Expiry)+1)
	case newest.Kind == entry.Tombstone && newest.Seq > m.readers.OldestTransaction():
		pin(newest, m.readers.OldestTransaction(), newest.Seq)
	}
	o.hidesOwn = o.hidesOwn || m.tombstones.Containing(key, versions[len(versions)-1].Seq, m.upTo) != nil
	return covered
}

// finishTablesBefore finishes the current table, and any that hold only range tombstones,
// until key belongs in the next one. It leaves that one's end in o.end. A nil key finishes all.
func (o *output) finishTablesBefore(key []byte) error {
	for {
		switch {
		case o.writer != nil:
		case len(o.tombstones) > 0 && keys.Before(o.tombstones[0].Start, key):
			o.end = o.cutter.end(o.tombstones[0].Start)
		case key == nil:
			return nil
		default:
			o.end = o.cutter.end(key)
		}
		if key != nil && keys.Before(key, o.end) {
			return nil
		}
		if err := o.finishTable(); err != nil {
			return err
		}
	}
}

func (o *output) startTable() error {
	if o.beforeTable != nil {
		if err := o.beforeTable(); err != nil {
			return err
		}
	}
	number := o.newNumber()
	writer, err := sstable.NewBuilder(engine.Only, o.folder.FS, o.folder.Numbered(layout.Table, number), o.options)
	if err != nil {
		return err
	}
	o.number, o.writer, o.pinned = number, writer, byteSample[snapshot.SeqRange]{}
	o.garbage, o.replaced = newGarbageEstimator(o.merger.older, &o.merger.readers), 0
	return nil
}

// finishTable ends the current table, and gives it the range tombstones that lie
// before o.end. If there is neither a key nor a tombstone, it writes nothing.
func (o *output) finishTable() error {
	m := o.merger
	tombstones := slices.DeleteFunc(o.takeTombstones(o.end), func(t rangedel.Tombstone) bool { return !m.needsTombstone(t, o.hidesOwn) })
	o.hidesOwn = false
	if o.writer == nil {
		if len(tombstones) == 0 {
			return nil
		}
		if err := o.startTable(); err != nil {
			return err
		}
	}
	var covered uint64
	for i, t := range tombstones {
		if o.options.SeqBase > 0 {
			tombstones[i].Seq = manifest.IngestedRangeSeq
		}
		covered += o.garbage.hiddenByRange(t.Range, t.Seq)
		if t.Seq > m.readers.OldestTransaction() {
			o.pinned.add(uint64(1+len(t.Start)+len(t.End)), snapshot.SeqRange{From: m.readers.OldestTransaction(), To: t.Seq})
		}
	}
	written, err := o.writer.Finish(tombstones, o.replaced, covered)
	o.writer = nil
	if err != nil {
		return err
	}
	t := &tree.Table{Table: &manifest.Table{Number: o.number, Size: written.Size, Key: written.Key, Properties: written.Properties}, WrittenReferences: written.References, PurgedSeq: o.purgedSeq}
	// All that the picker takes for garbage in the table now counts as pinned, so it is never rewritten for the same garbage twice.
	// That includes the tombstones which are kept only for a loss.
	t.PinnedHere = snapshot.Pinned{Bytes: t.OwnGarbage(&m.readers, !m.overlapsOlderRun(t.Bounds)), Sample: o.pinned.items}
	t.PinnedBelow = snapshot.Pinned{Bytes: float64(o.garbage.pinned.bytes), Sample: o.garbage.pinned.items}
	o.tables = append(o.tables, t)
	return nil
}

// takeTombstones removes and returns the parts of range tombstones before end.
func (o *output) takeTombstones(end []byte) (taken []rangedel.Tombstone) {
	var cut []rangedel.Tombstone
	for len(taken) < len(o.tombstones) && keys.Before(o.tombstones[len(taken)].Start, end) {
		t := o.tombstones[len(taken)]
		taken = append(taken, rangedel.Tombstone{Range: t.Intersect(keys.Range{End: end}), Seq: t.Seq})
		if len(end) > 0 && keys.Before(end, t.End) {
			cut = append(cut, rangedel.Tombstone{Range: keys.Range{Start: end, End: t.End}, Seq: t.Seq})
		}
	}
	o.tombstones = o.tombstones[len(taken)-len(cut):]
	copy(o.tombstones, cut)
	return taken
}

// abandon removes the files written so far. The next Open removes any that are left.
func (o *output) abandon() {
	o.abandonValueFiles()
	if o.writer != nil {
		o.writer.Abort()
	}
	for _, t := range o.tables {
		_ = o.folder.FS.Remove(o.folder.Numbered(layout.Table, t.Number))
	}
	o.tables = nil
}
