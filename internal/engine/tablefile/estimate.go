package tablefile

import (
	"bytes"
	"cmp"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
)

// A countCollector builds the section that counts each block's keys, and the tombstones among them:
//
//	(keys, tombstones)...
//
// Only estimates use it. A table of one block needs none, and the first release wrote none.
type countCollector struct {
	section          []byte
	blocks           int
	keys, tombstones uint64 // of the current block
}

func (c *countCollector) add(newest *entry.Version) {
	if c.keys++; newest.Kind == entry.Tombstone {
		c.tombstones++
	}
}

func (c *countCollector) finishBlock() {
	*c = countCollector{section: base.AppendUints(c.section, c.keys, c.tombstones), blocks: c.blocks + 1}
}

// A Share is about what a part of a table holds.
type Share struct {
	Keys      float64 // that no newer table's range tombstone hides
	Live      float64 // those of the keys that have a value
	Replacing float64 // those of the keys that older tables have too
	Bytes     float64 // on disk, with what the part refers to in value files
}

// Add adds other to s.
func (s *Share) Add(other Share) {
	*s = Share{s.Keys + other.Keys, s.Live + other.Live, s.Replacing + other.Replacing, s.Bytes + other.Bytes}
}

// part returns the given fractions of s's keys and bytes.
func (s Share) part(keys, bytes float64) Share {
	return Share{s.Keys * keys, s.Live * keys, s.Replacing * keys, s.Bytes * bytes}
}

func newShare(keys, tombstones uint64, l *liveness, now int64) Share {
	live := float64(keys) - float64(tombstones) - l.dead(now)
	return Share{Keys: float64(keys), Live: max(live, 0), Replacing: float64(l.replacing)}
}

func (r *Sections) wholeShare(l *liveness, now int64) Share {
	s := newShare(r.Properties.Keys, r.Properties.Tombstones, l, now)
	s.Bytes = float64(r.Size + r.Properties.ValueBytes)
	return s
}

// AssumedShare returns the Share of the whole table at the time now, as far as its Properties tell.
func (r *Sections) AssumedShare(now int64) Share {
	return r.wholeShare(r.Properties.assumedLiveness(), now)
}

// WasRead reports whether any of the file has been loaded.
func (r *Sections) WasRead() bool { return r.directory.Load() != nil }

// Share returns the Share of the table that lies in span, at the time now and under the range tombstones
// of newer tables. It reads no data block. After an error, it returns about that of the whole table.
func (r *Sections) Share(span keys.Range, now int64, deleted []*rangedel.Set) (sum Share, _ error) {
	p := r.Properties
	isWhole := span.Covers(p.Bounds) && len(deleted) == 0
	switch {
	case isWhole && !p.hasLiveness():
		return r.AssumedShare(now), nil
	case p.Keys == 0:
		return sum, nil
	}
	l, err := r.tableLiveness()
	whole := r.wholeShare(l, now)
	if isWhole || err != nil {
		return whole, err
	}
	blocks, err := r.blockShares(whole, now)
	if err != nil {
		return whole, err
	}
	alphabet := alphabetOf(blocks)
	for _, b := range blocks {
		if inSpan := b.Intersect(span); !inSpan.Empty() {
			fraction := func(part keys.Range) float64 { return alphabet.Fraction(part, b.Range) }
			sum.Add(b.part(sumOutside(deleted, inSpan, fraction), fraction(inSpan)))
		}
	}
	return sum, nil
}

// sumOutside adds up the sizes of the parts of span that no tombstone holds.
func sumOutside(deleted []*rangedel.Set, span keys.Range, size func(keys.Range) float64) (sum float64) {
	for len(deleted) > 0 {
		t := deleted[0].Overlapping(span, 0, entry.MaxSeq)
		if t == nil {
			deleted = deleted[1:]
			continue
		}
		if bytes.Compare(span.Start, t.Start) < 0 {
			sum += sumOutside(deleted, keys.Range{Start: span.Start, End: t.Start}, size)
		}
		if len(t.End) == 0 || !keys.Before(t.End, span.End) {
			return sum
		}
		span.Start = t.End
	}
	return sum + size(span)
}

// A blockShare is the range of the keys that belong in a block, and the Share of that block.
type blockShare struct {
	keys.Range
	Share
}

// blockCounts holds the stored sections that describe each block.
type blockCounts struct{ counts, liveness []byte }

func (c *blockCounts) footprint() int { return len(c.counts) + len(c.liveness) }

func (r *Sections) readBlockCounts() (*blockCounts, error) {
	counts, countErr := r.readSection(countSection)
	liveness, livenessErr := r.readSection(blockLivenessSection)
	return &blockCounts{counts, liveness}, cmp.Or(countErr, livenessErr)
}

// blockShares spreads whole evenly over the blocks, unless the table says what each holds.
func (r *Sections) blockShares(whole Share, now int64) ([]blockShare, error) {
	lists, err := load(r, &r.blockCounts, r.readBlockCounts)
	if err != nil {
		return nil, err
	}
	x, err := r.root()
	if err != nil {
		return nil, err
	}
	list, err := r.loadBlockList()
	if err != nil {
		return nil, err
	}
	referred, err := r.loadReferences()
	if err != nil {
		return nil, err
	}
	p := r.Properties
	counts, lives := base.NewDecoder(lists.counts), base.NewDecoder(lists.liveness)
	blocks := make([]blockShare, min(x.Len(), list.count()))          // after damage, one of them may have been rebuilt
	overhead := float64(r.Size) / float64(list.offsets[list.count()]) // spreads the other sections over the blocks
	for i := range blocks {
		b := &blocks[i]
		b.Share = whole.part(1/float64(len(blocks)), 0)
		if lists.counts != nil {
			keys, tombstones := counts.UpTo(p.Keys), counts.UpTo(p.Keys)
			l := liveness{replacing: tombstones}
			if lists.liveness != nil {
				l = decodeLiveness(lives, p.Keys)
			}
			b.Share = newShare(keys, tombstones, &l, now)
			if lists.liveness == nil {
				b.Live *= whole.Live / float64(max(p.Keys-p.Tombstones, 1))
			}
		}
		b.Bytes = overhead*float64(list.extent(i).Length) + float64(referred.bytes(i, i+1))
		b.Range = list.span(p.Bounds, i)
	}
	return blocks, nil
}

// alphabetOf goes by the bytes in which neighbouring separators differ.
func alphabetOf(blocks []blockShare) keys.Alphabet {
	var sample []byte
	for i := 2; i < len(blocks); i++ {
		sample = append(sample, blocks[i].Start[keys.SharedPrefixLen(blocks[i-1].Start, blocks[i].Start):]...)
	}
	return keys.AlphabetOf(sample)
}

// checkCounts compares the section that counts the keys, if the table has one, with what was found.
// It also reads the sections on liveness, which the blocks cannot confirm.
func (r *Sections) checkCounts(found *countCollector) error {
	recorded, err := r.readSection(countSection)
	if recorded != nil && !bytes.Equal(recorded, found.section) {
		return r.badSection(countSection, "the counts do not match the blocks")
	}
	_, tableErr := r.tableLiveness()
	_, blocksErr := r.readSection(blockLivenessSection)
	return cmp.Or(err, tableErr, blocksErr)
}
