package liveness

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
)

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

// Share returns the Share, without its bytes, at the time now of the block or the table that has these counts.
func (l *Summary) Share(keys, tombstones uint64, now int64) Share {
	live := float64(keys) - float64(tombstones) - l.dead(now)
	return Share{Keys: float64(keys), Live: max(live, 0), Replacing: float64(l.replacing)}
}

// A Block is the range of the keys that belong in a block, and the Share of that block.
type Block struct {
	keys.Range
	Share
}

// Sections holds what a table records of its blocks. A table may lack the Summaries, or both.
type Sections struct{ Counts, Summaries []byte }

// Spread sets the keys of each block's Share at the time now. What the table does not record, it spreads evenly.
// Whole is the Share of the table, and values is how many of its keys are no tombstones.
func (s *Sections) Spread(blocks []Block, whole Share, values uint64, now int64) {
	counts, summaries := base.NewDecoder(s.Counts), base.NewDecoder(s.Summaries)
	most := uint64(whole.Keys)
	for i := range blocks {
		b := &blocks[i]
		if s.Counts == nil {
			b.Share = whole.part(1/float64(len(blocks)), 0)
			continue
		}
		keys, tombstones := counts.UpTo(most), counts.UpTo(most)
		if s.Summaries == nil {
			b.Share = (&Summary{replacing: tombstones}).Share(keys, tombstones, now)
			b.Live *= whole.Live / float64(max(values, 1))
		} else {
			summary := decode(summaries, most)
			b.Share = summary.Share(keys, tombstones, now)
		}
	}
}

// Sum returns the Share of a table's blocks that lies in span, under the range tombstones of newer tables.
func Sum(blocks []Block, span keys.Range, deleted []*rangedel.Set) (sum Share) {
	alphabet := alphabetOf(blocks)
	for _, b := range blocks {
		if inSpan := b.Intersect(span); !inSpan.Empty() {
			fraction := func(part keys.Range) float64 { return alphabet.Fraction(part, b.Range) }
			sum.Add(b.part(sumOutside(deleted, inSpan, fraction), fraction(inSpan)))
		}
	}
	return sum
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

// alphabetOf goes by the bytes in which neighbouring separators differ.
func alphabetOf(blocks []Block) keys.Alphabet {
	var sample []byte
	for i := 2; i < len(blocks); i++ {
		sample = append(sample, blocks[i].Start[keys.SharedPrefixLen(blocks[i-1].Start, blocks[i].Start):]...)
	}
	return keys.AlphabetOf(sample)
}
