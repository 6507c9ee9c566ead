package tablefile

import (
	"context"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// A FileScan is the result of reading every byte of a table: what is wrong with
// it, and what can still be read.
type FileScan struct {
	// Damage lists every flaw and failed read.
	Damage []error
	// Lost holds the ranges whose entries cannot be read.
	Lost []keys.Range
	// Tombstones are all the range tombstones, unless TombstonesLost.
	Tombstones     *rangedel.Set
	TombstonesLost bool
	// Bounds and MaxSeq cover every key and write if neither the manifest nor the table records them.
	Bounds keys.Range
	MaxSeq uint64
	// LastSeq is the highest sequence number that could be read.
	LastSeq uint64
	// SeqBase is the table's, or 0 if that is not known.
	SeqBase uint64
	// Ribbon says that the table is known to have a Ribbon filter.
	Ribbon bool
	// RangeBitsPerKey is the setting that the table was written with, if that is known.
	RangeBitsPerKey float64

	pages      page.Reader   // and no index or filter, since a repair keeps the scans of all tables at once
	intact     []page.Extent // the blocks that passed
	hasHandles bool
}

// A scanner makes a FileScan.
type scanner struct {
	*FileScan
	blockChecker
	reader *Sections

	filters bool // the filters loaded, and have held every key so far
	index   bool // the index loaded, and has led to every key so far
	gap     bool // something unreadable follows the last key
}

// ScanFile reads and checks a whole table. Expected is what the manifest says of
// it, or nil if that is not known. It fails only if ctx ends.
func ScanFile(ctx context.Context, file page.Reader, expected *Properties) (*FileScan, error) {
	s := &scanner{FileScan: &FileScan{MaxSeq: entry.MaxSeq}, reader: &Sections{Reader: file, Properties: expected, Strict: true}}
	x, complete := s.loadSections()
	if x == nil && !complete {
		data := make([]byte, min(s.reader.Size, page.MaxBytes))
		n, _ := file.File.ReadAt(data, 0) // Whatever could be read will do.
		var found *blockList
		found, complete = s.reader.findBlocks(data[:n])
		x = newIndex(found, 0, found.count())
	}
	s.bounds, s.maxSeq = s.Bounds, s.MaxSeq-s.SeqBase
	var b page.Buffers
	for number := 0; x != nil && number < x.Len(); number++ {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if s.check(s.checkBlock(x, number, &b)) {
			s.intact = append(s.intact, x.Extent(number, number+1))
		} else {
			s.gap = true
		}
	}
	if p := s.reader.Properties; len(s.Damage) == 0 && s.keys != p.Keys {
		complete = s.check(s.reader.Corrupt(0, fmt.Sprintf("%d keys, where there should be %d", s.keys, p.Keys)))
	}
	if len(s.Damage) == 0 {
		s.check(s.checkReferences())
		s.check(s.reader.checkCounts(&s.counts))
	}
	s.gap = s.gap || !complete
	s.closeGap(s.lastKey, s.Bounds.End)
	s.pages, s.hasHandles, s.LastSeq = file, s.references.Total > 0, max(s.LastSeq, s.SeqBase+s.lastSeq)
	return s.FileScan, nil
}

// ScanFootprint returns about how much memory ScanFile takes for a table that is intact.
func (p *Properties) ScanFootprint() int {
	return int(p.FilterBytes() + p.RawBytes/block.TargetBytes*bytesPerBlock)
}

// check records err as damage, and reports whether it is nil.
func (s *scanner) check(err error) bool {
	if err != nil {
		s.Damage = append(s.Damage, err)
	}
	return err == nil
}

// loadSections checks all but the data blocks. It returns the index, if that
// is intact, and whether every block is accounted for.
func (s *scanner) loadSections() (x *Index, complete bool) {
	r := s.reader
	err := r.LoadDirectory()
	p := r.Properties
	if p != nil {
		s.Bounds, s.MaxSeq, s.SeqBase = p.Bounds, p.MaxSeq, p.SeqBase
		s.Ribbon, s.RangeBitsPerKey = p.HasRibbon(), p.RangeBitsPerKey
	}
	switch {
	case s.check(err):
	case damage.IsForeign(err): // Another table's entries would pass every check below.
		s.TombstonesLost, r.Size = true, 0
		return nil, false
	default:
		s.TombstonesLost = p == nil || p.RangeTombstones > 0
		return nil, p != nil && p.Keys == 0
	}
	s.Tombstones, err = r.RangeTombstones()
	s.TombstonesLost, s.LastSeq = !s.check(err), p.MaxSeq
	s.filters = true
	for kind := range FilterKinds {
		_, err = r.filter(kind)
		s.filters = s.check(err) && s.filters
	}
	if p.Keys == 0 {
		return nil, true
	}
	x, err = r.root() // which has no partitions, since r has no account
	s.index = s.check(err)
	return x, s.index
}

// checkReferences compares the section that sums up the handles with the handles themselves.
func (s *scanner) checkReferences() error {
	r := s.reader
	recorded, err := r.loadReferences()
	if err != nil || recorded == nil && s.references.Total == 0 {
		return err
	}
	found := decodeReferences(s.references.Encode(), len(s.intact), r.Properties.ValueBytes)
	same := found != nil && slices.Equal(found.files, recorded.files)
	for i := 0; same && i < len(s.intact); i++ {
		same = found.bytes(i, i+1) == recorded.bytes(i, i+1)
	}
	if !same {
		return r.badSection(referenceSection, "the references do not match the value handles")
	}
	return nil
}

// checkBlock returns why the block's entries cannot be trusted, if they cannot.
func (s *scanner) checkBlock(x *Index, number int, buffers *page.Buffers) error {
	e := x.Extent(number, number+1)
	data, _, err := block.Read(&s.reader.Reader, e, buffers)
	if err != nil {
		return err
	}
	var b block.Block
	b.Open(data)
	keyBefore := s.lastKey
	if flaw := s.flawOf(&b, func(key []byte) { s.checkReachable(key, x, number) }); flaw != "" {
		return s.reader.Corrupt(e.Offset, flaw)
	}
	s.closeGap(keyBefore, b.Key(nil, 0))
	return nil
}

// checkReachable checks that the filters and the index lead lookups and
// scans to key. After the first failure of each, it stops checking that one.
func (s *scanner) checkReachable(key []byte, x *Index, number int) {
	r := s.reader
	if s.filters {
		// The filters are loaded, so asking cannot fail.
		held, _ := r.MayContain(keys.Hash(key))
		section := filterSection
		if prefix := r.Properties.PrefixRule.Of(key); held && prefix != nil {
			held, _ = r.MayOverlap(keys.WithPrefix(prefix))
			section = prefixFilterSection
		}
		if held && r.Properties.RangeFilterBytes > 0 {
			held, _ = r.MayHoldRange(keys.Single(key))
			section = rangeFilterSection
		}
		if !held {
			s.filters = s.check(r.badSection(section, fmt.Sprintf("the %s lacks the key %.40q", sectionNames[section], key)))
		}
	}
	if s.index && x.separators.Rank(key) != number {
		s.index = s.check(r.badSection(indexSection, fmt.Sprintf("the index misplaces the key %.40q", key)))
	}
}

// closeGap notes that whatever lay between lastKey, which may be nil, and end is lost.
func (s *scanner) closeGap(lastKey, end []byte) {
	lost := keys.Range{Start: s.Bounds.Start, End: end}
	if lastKey != nil {
		lost.Start = keys.After(lastKey)
	}
	if s.gap && !lost.Empty() {
		s.Lost = append(s.Lost, lost)
	}
	s.gap = false
}
