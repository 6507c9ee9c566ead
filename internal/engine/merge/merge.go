package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/iterator"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

const (
	// A merge looks whether it has been cancelled after checkBytes of keys and values.
	// Each key counts keyWorkBytes more, for the work that does not depend on its size.
	checkBytes   = 128 << 10
	keyWorkBytes = 400
)

// A merger copies to its output the versions of its input that some reader can still see.
type merger struct {
	input      iterator.Merging
	tombstones *rangedel.Set // the input's
	newer      *newerWrites  // may be nil
	upTo       uint64        // writes after this one are left out
	readers    snapshot.Readers
	older      []tree.Run // the runs that are older than the input
	// olderMemtables lie between the input and those runs, oldest first. Only estimates use them.
	olderMemtables []*memtable.Versioned
	// keepTombstones is set when older does not list all the data under the output.
	keepTombstones bool
	// lost holds the recorded losses. Like an older run, a loss may have writes that a tombstone must go on hiding.
	lost *damage.Set
	// losses, unless nil, makes the merge go on without what is damaged, and gains the loss of each such part.
	losses *[]*damage.Loss
	// giveWay, unless nil, is called now and then, and may block for the sake of more urgent work.
	giveWay func(context.Context)

	versions []entry.Version
}

// run writes the output's files, or none.
func (m *merger) run(ctx context.Context, out *output) (err error) {
	defer m.input.Close()
	defer func() {
		if err != nil {
			out.abandon()
		}
	}()
	out.merger, out.tombstones = m, m.liveTombstones()
	out.cutAmong(out.tombstones, out.options.Memory.TableTombstones())
	out.options.Canceled = func() error { return context.Cause(ctx) }
	if len(m.older)+len(m.olderMemtables) > 0 {
		out.options.Replaces = m.replaces
	}
	for key, work := m.input.SeekGE(nil), checkBytes; key != nil; key = m.input.Step() {
		if work >= checkBytes {
			if m.giveWay != nil {
				m.giveWay(ctx)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			work = 0
		}
		versions, err := m.input.AppendVersions(m.versions[:0], min(m.readers.Oldest(), m.upTo))
		if err != nil {
			return err
		}
		work += keyWorkBytes + len(key) + len(versions[0].Value) + len(versions[len(versions)-1].Value)
		if m.versions = m.selectVersions(key, versions); len(m.versions) > 0 {
			if err := out.add(key, m.versions); err != nil {
				return err
			}
		}
	}
	if err := m.input.Err(); err != nil {
		return err
	}
	if err := out.finishTablesBefore(nil); err != nil {
		return err
	}
	return out.finishValueFile()
}

// selectVersions filters the versions of key, in place, down to the versions that
// must be kept: for each reader, the one that it sees.
func (m *merger) selectVersions(key []byte, versions []entry.Version) []entry.Version {
	kept, reader := versions[:0], m.upTo // the newest reader whose version is not found yet
	if m.newer != nil {
		if seq, found := m.newer.first(key, m.readers.Oldest()); found {
			reader, _ = m.readers.Around(seq)
		}
	}
	for i := range versions {
		v := &versions[i]
		if v.Seq > reader {
			continue
		}
		var oldest uint64
		reader, oldest = m.readers.Around(v.Seq)
		if m.tombstones != nil && m.tombstones.Containing(key, v.Seq, min(oldest, m.upTo)) != nil {
			continue
		}
		if m.newer != nil && m.newer.tombstones.Containing(key, v.Seq, oldest) != nil {
			continue
		}
		if v.Kind == entry.Expiring && m.readers.AllSeeExpired(v) {
			*v = entry.Version{Seq: v.Seq, Kind: entry.Tombstone} // it must go on hiding older values
		}
		kept = append(kept, *v)
	}
	// Tombstones with nothing older to hide can go, whatever snapshots are open. But a
	// transaction that began before a tombstone needs it to detect the conflict.
	needed := len(kept)
	for needed > 0 && kept[needed-1].Kind == entry.Tombstone && kept[needed-1].Seq <= m.readers.OldestTransaction() {
		needed--
	}
	if needed < len(kept) && m.mayBeInOlderRun(key) {
		return kept
	}
	return kept[:needed]
}

func (m *merger) mayBeInOlderRun(key []byte) bool {
	for i := range m.older {
		if t := m.older[i].Find(key); t != nil {
			if maybe, err := t.Sections.MayContain(keys.Hash(key)); maybe || err != nil {
				return true
			}
		}
	}
	return m.keepTombstones || m.lost != nil && len(m.lost.Overlapping(keys.Single(key))) > 0
}

// survive returns err, unless it is a loss that the merge may go on without.
func (m *merger) survive(err error) error {
	loss, ok := errors.AsType[*damage.Loss](err)
	if !ok || m.losses == nil {
		return err
	}
	*m.losses = append(*m.losses, loss)
	return nil
}

// replaces is for tablefile.WriterOptions. A key does not replace what a range tombstone has deleted.
func (m *merger) replaces(key []byte, kind entry.Kind) bool {
	if m.tombstones.Containing(key, 0, m.upTo) != nil {
		return false
	}
	if bytes, decided := m.hiddenInMemtables(key); decided {
		return bytes > 0
	}
	return read.Replaces(m.older, key, kind)
}

// hiddenInMemtables returns how many bytes a write to key hides in the older memtables.
// It also reports whether they have a write to key or delete it, and so hide all that the runs have.
func (m *merger) hiddenInMemtables(key []byte) (bytes uint64, decided bool) {
	var newest entry.Version
	for _, mem := range slices.Backward(m.olderMemtables) {
		found := mem.GetAt(key, entry.MaxSeq, &newest)
		if mem.RangeTombstones().Containing(key, newest.Seq, entry.MaxSeq) != nil {
			return 0, true
		}
		if found {
			return uint64(len(key) + len(newest.Value)), true
		}
	}
	return 0, false
}

// liveTombstones returns the range tombstones that may still hide something
// after the merge, in order of their starts.
func (m *merger) liveTombstones() []rangedel.Tombstone {
	fragments := m.tombstones.Fragments(m.readers.Snapshots(), m.upTo)
	return slices.DeleteFunc(fragments, func(t rangedel.Tombstone) bool { return !m.needsTombstone(t, !m.readers.AllSee(t.Seq)) })
}

// needsTombstone reports whether a table must keep the range tombstone t.
// HidesOwn says that the table has versions which some range tombstone hides.
func (m *merger) needsTombstone(t rangedel.Tombstone, hidesOwn bool) bool {
	return m.keepTombstones || hidesOwn || t.Seq > m.readers.OldestTransaction() || m.overlapsOlderRun(t.Range) || len(m.lost.Overlapping(t.Range)) > 0
}

func (m *merger) overlapsOlderRun(span keys.Range) bool {
	for i := range m.older {
		if len(m.older[i].Overlapping(span)) > 0 {
			return true
		}
	}
	return false
}
