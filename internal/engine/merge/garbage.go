package merge

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/read"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A garbageEstimator estimates how many bytes on disk some writes hide in older runs.
// A sample of the writes stands for the small entries that they hide. It would miss a
// few large entries among many small ones, so each write is also checked against those.
//
// The index gives the size of a large entry. A small one shares its block with others, which may
// be a hundred times shorter or longer, so that block is read. A table that cannot be read counts as 0.
type garbageEstimator struct {
	older   []tree.Run
	readers *snapshot.Readers
	// sampleOnly leaves out the checks for large entries, which may load every index.
	sampleOnly bool
	largeKnown bool // a loaded index shows large entries

	pinned byteSample[snapshot.SeqRange] // of the hidden bytes that snapshots see
	// Each kind of write is sampled separately, so that a few of one kind still count.
	values, deletions, ranges countSample
}

func newGarbageEstimator(older []tree.Run, readers *snapshot.Readers) garbageEstimator {
	g := garbageEstimator{older: older, readers: readers}
	for i := range older {
		for _, t := range older[i].Tables {
			may, known := t.Sections.MayHaveLargeEntries()
			g.largeKnown = g.largeKnown || may && known
		}
	}
	return g
}

// hiddenByKey returns the bytes to count for the write seq, which sets or deletes key.
func (g *garbageEstimator) hiddenByKey(key []byte, kind entry.Kind, seq uint64) (total uint64) {
	// Most writes are values, and checking each would slow every flush. So they are
	// checked only once the store is known to have large entries.
	sample, checkLarge := &g.values, g.largeKnown && !g.sampleOnly
	if kind == entry.Tombstone {
		sample, checkLarge = &g.deletions, !g.sampleOnly
	}
	weight := sample.weight()
	for i := 0; i < len(g.older) && (weight > 0 || checkLarge); i++ {
		t := g.older[i].Find(key)
		if t == nil {
			continue
		}
		// Without a filter, a check costs a read. Only a deletion is likely to repay that.
		filtered := t.Sections.Filtered()
		checkLarge := checkLarge && (filtered || kind == entry.Tombstone)
		if mayBeLarge, _ := t.Sections.MayHaveLargeEntries(); weight == 0 && (!checkLarge || !mayBeLarge) {
			continue
		}
		if maybe, _ := t.Sections.MayContain(keys.Hash(key)); !maybe {
			continue
		}
		bytes, _ := t.Sections.LargeEntryBytes(key)
		times := weight
		if bytes > 0 && checkLarge {
			times = 1
		}
		switch {
		case times == 0:
		case bytes == 0:
			bytes, _ = t.Sections.ReadSmallEntryBytes(keys.Single(key))
		case !filtered: // the entry may be that of another key
			bytes = readBytesIn(t, keys.Single(key))
		}
		total += g.hide(t, seq, bytes*times)
	}
	return total
}

// hiddenByRange returns the bytes to count for the write seq, which deletes span.
func (g *garbageEstimator) hiddenByRange(span keys.Range, seq uint64) (total uint64) {
	weight := g.ranges.weight()
	if g.sampleOnly && weight == 0 {
		return 0
	}
	for i := range g.older {
		for _, t := range g.older[i].Overlapping(span) {
			// An index counts whole blocks. That is too coarse if the range ends at a large entry, or lies within a block.
			bytes, _ := t.Sections.BytesIn(span)
			switch {
			case g.sampleOnly:
				bytes *= weight
			case !span.Covers(t.Bounds) && (isLarge(t, span.Start) || isLarge(t, span.End)):
				bytes = readBytesIn(t, span)
			}
			if bytes == 0 && weight > 0 {
				bytes, _ = t.Sections.ReadSmallEntryBytes(span)
				bytes *= weight
			}
			total += g.hide(t, seq, bytes)
		}
	}
	return total
}

func isLarge(t *tree.Table, key []byte) bool {
	bytes, _ := t.Sections.LargeEntryBytes(key)
	return bytes > 0
}

// readBytesIn returns about how many of t's bytes lie in span, but for the small entries of its last block. It reads the blocks at span's ends.
func readBytesIn(t *tree.Table, span keys.Range) uint64 {
	cursor := read.NewCursor([]*tree.Table{t})
	defer cursor.Close()
	first := slices.Clone(cursor.SeekGE(span.Start))
	if first == nil || !keys.Before(first, span.End) {
		return 0
	}
	last := cursor.SeekLT(span.End)
	before, _ := t.Sections.BytesIn(keys.Range{Start: first, End: last})
	bytes, _ := t.Sections.LargeEntryBytes(last)
	return before + bytes
}

// hide notes that the write seq hides bytes of t, and returns them. They are pinned for
// certain if a snapshot sees all of t and not that write. Otherwise a merge has to find out.
func (g *garbageEstimator) hide(t *tree.Table, seq, bytes uint64) uint64 {
	if seqs := (snapshot.SeqRange{From: t.MaxSeq, To: seq}); g.readers.AnyIn(seqs) {
		g.pinned.add(bytes, seqs)
	}
	return bytes
}
