package tablefile

import (
	"bytes"
	"cmp"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/liveness"
)

// hasLiveness reports whether a table records its liveness. That of any other is zero, or nearly so.
func (p *Properties) hasLiveness() bool {
	return p.Keys > 0 && p.Tombstones|p.ReplacedBytes|p.HiddenBytes|p.ExpiringKeys != 0
}

// WasRead reports whether any of the file has been loaded.
func (r *Sections) WasRead() bool { return r.directory.Load() != nil }

// AssumedShare returns the Share of the whole table at the time now, as far as its Properties tell.
func (r *Sections) AssumedShare(now int64) liveness.Share {
	p := r.Properties
	return r.wholeShare(liveness.Assume(p.Tombstones, p.ExpiringKeys, p.Deadlines[:]), now)
}

func (r *Sections) wholeShare(l liveness.Summary, now int64) liveness.Share {
	s := l.Share(r.Properties.Keys, r.Properties.Tombstones, now)
	s.Bytes = float64(r.Size + r.Properties.ValueBytes)
	return s
}

// Share returns the Share of the table that lies in span, at the time now and under the range tombstones
// of newer tables. It reads no data block. After an error, it returns about that of the whole table.
func (r *Sections) Share(span keys.Range, now int64, deleted []*rangedel.Set) (liveness.Share, error) {
	p := r.Properties
	isWhole := span.Covers(p.Bounds) && len(deleted) == 0
	switch {
	case isWhole && !p.hasLiveness():
		return r.AssumedShare(now), nil
	case p.Keys == 0:
		return liveness.Share{}, nil
	}
	whole, err := r.recordedShare(now)
	if isWhole || err != nil {
		return whole, err
	}
	blocks, err := r.blockShares(whole, now)
	if err != nil {
		return whole, err
	}
	return liveness.Sum(blocks, span, deleted), nil
}

// A storedSection is one that is kept in its stored form. It is nil if the table lacks it.
type storedSection []byte

func (s *storedSection) footprint() int { return len(*s) }

func (r *Sections) loadStored(place *memory.Evictable[storedSection], kind sectionKind) ([]byte, error) {
	s, err := load(r, place, func() (*storedSection, error) {
		data, err := r.readSection(kind)
		return new(storedSection(data)), err
	})
	if err != nil {
		return nil, err
	}
	return *s, nil
}

// recordedShare returns the Share of the whole table. If the table records none, and after an error, it returns the assumed one.
func (r *Sections) recordedShare(now int64) (liveness.Share, error) {
	data, err := r.loadStored(&r.tableLiveness, tableLivenessSection)
	if data == nil {
		return r.AssumedShare(now), err
	}
	summary, ok := liveness.Decode(data, r.Properties.Keys)
	if !ok {
		return r.AssumedShare(now), r.malformed(tableLivenessSection)
	}
	return r.wholeShare(summary, now), nil
}

func (r *Sections) blockShares(whole liveness.Share, now int64) ([]liveness.Block, error) {
	counts, countErr := r.loadStored(&r.counts, countSection)
	summaries, summaryErr := r.loadStored(&r.blockLiveness, blockLivenessSection)
	x, indexErr := r.root()
	list, listErr := r.loadBlockList()
	referred, referenceErr := r.loadReferences()
	if err := cmp.Or(countErr, summaryErr, indexErr, listErr, referenceErr); err != nil {
		return nil, err
	}
	p := r.Properties
	blocks := make([]liveness.Block, min(x.Len(), list.count())) // after damage, one of them may have been rebuilt
	recorded := liveness.Sections{Counts: counts, Summaries: summaries}
	recorded.Spread(blocks, whole, p.Keys-p.Tombstones, now)
	overhead := float64(r.Size) / float64(list.offsets[list.count()]) // spreads the other sections over the blocks
	for i := range blocks {
		blocks[i].Bytes = overhead*float64(list.extent(i).Length) + float64(referred.bytes(i, i+1))
		blocks[i].Range = list.span(p.Bounds, i)
	}
	return blocks, nil
}

// checkCounts compares the section that counts the keys, if the table has one, with what was found.
// It also reads the sections on liveness, which the blocks cannot confirm.
func (r *Sections) checkCounts(found *liveness.Counter) error {
	recorded, err := r.readSection(countSection)
	if recorded != nil && !bytes.Equal(recorded, found.Section) {
		return r.badSection(countSection, "the counts do not match the blocks")
	}
	_, tableErr := r.recordedShare(0)
	_, blocksErr := r.readSection(blockLivenessSection)
	return cmp.Or(err, tableErr, blocksErr)
}
