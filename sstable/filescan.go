package sstable

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
)

// A FileScan is the result of reading every byte of a table: what is wrong with
// it, and what can still be read.
//
// Only the engine can use it.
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
	// Ribbon says that the table is known to have a Ribbon filter.
	Ribbon bool

	unloaded   *Reader  // holds no index or filter, since a repair keeps the scans of all tables at once
	intact     []extent // the blocks that passed
	hasHandles bool
}

// A scanner makes a FileScan.
type scanner struct {
	*FileScan
	reader *Reader

	filters    bool // the filters loaded, and have held every key so far
	gap        bool // something unreadable follows lastKey
	lastKey    []byte
	keys       uint64
	history    []entry.Version // of the key at hand
	references referenceCollector
	counts     countCollector
}

// ScanFile reads the table's file again, and uses nothing that r has loaded or cached.
//
// Only the engine can call it.
func (r *Reader) ScanFile(_ engine.Token, ctx context.Context) (*FileScan, error) {
	return ScanFile(engine.Only, ctx, r.file, r.path, r.size, r.properties)
}

// ScanFile reads and checks a whole table. Expected is what the manifest says of
// it, or nil if that is not known. It fails only if ctx ends.
//
// Only the engine can call it.
func ScanFile(_ engine.Token, ctx context.Context, file io.ReaderAt, path string, size uint64, expected *Properties) (*FileScan, error) {
	s := &scanner{FileScan: &FileScan{MaxSeq: entry.MaxSeq}, reader: NewReader(engine.Only, file, path, size, expected, nil)}
	s.reader.strict = true
	x, complete := s.loadSections()
	if x == nil && !complete {
		data := make([]byte, min(s.reader.size, maxPageBytes))
		n, _ := file.ReadAt(data, 0) // Whatever could be read will do.
		x, complete = s.reader.findBlocks(data[:n])
	}
	var b blockBuffers
	for number := 0; x != nil && number < x.len(); number++ {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if s.check(s.checkBlock(x, number, &b)) {
			s.intact = append(s.intact, x.extent(number, number+1))
		} else {
			s.gap = true
		}
		s.references.finishBlock()
		s.counts.finishBlock()
	}
	if p := s.reader.properties; len(s.Damage) == 0 && s.keys != p.Keys {
		complete = s.check(s.reader.corrupt(0, fmt.Sprintf("%d keys, where there should be %d", s.keys, p.Keys)))
	}
	if len(s.Damage) == 0 {
		s.check(s.checkReferences())
		s.check(s.reader.checkCounts(&s.counts))
	}
	s.gap = s.gap || !complete
	s.closeGap(s.Bounds.End)
	s.unloaded, s.hasHandles = NewReader(engine.Only, file, path, s.reader.size, s.reader.properties, nil), s.references.total > 0
	return s.FileScan, nil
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
func (s *scanner) loadSections() (x *index, complete bool) {
	r := s.reader
	dir, err := r.readDirectory()
	if err == nil && r.properties == nil {
		r.properties = &dir.properties
	}
	p := r.properties
	if p != nil {
		s.Bounds, s.MaxSeq, s.Ribbon = p.Bounds, p.MaxSeq, p.HasRibbon()
	}
	if !s.check(err) {
		s.TombstonesLost = p == nil || p.RangeTombstones > 0
		return nil, p != nil && p.Keys == 0
	}
	if !s.check(r.setDirectory(dir)) { // Another table's entries would pass every check below.
		s.TombstonesLost, r.size = true, 0
		return nil, false
	}
	s.Tombstones, err = r.RangeTombstones(engine.Only)
	s.TombstonesLost, s.LastSeq = !s.check(err), p.MaxSeq
	_, err = r.MayContain(engine.Only, 0)
	s.filters = s.check(err)
	if p.PrefixFilter.Lines > 0 {
		_, err = r.loadFilter(&r.prefixFilter, prefixFilterSection, p.PrefixFilter)
		s.filters = s.check(err) && s.filters
	}
	if p.Keys == 0 {
		return nil, true
	}
	x, err = r.blockIndex()
	return x, s.check(err)
}

// checkReferences compares the section that sums up the handles with the handles themselves.
func (s *scanner) checkReferences() error {
	r := s.reader
	recorded, err := r.loadReferences()
	if err != nil || recorded == nil && s.references.total == 0 {
		return err
	}
	found := decodeReferences(s.references.encode(), len(s.intact), r.properties.ValueBytes)
	same := found != nil && slices.Equal(found.files, recorded.files)
	for i := 0; same && i < len(s.intact); i++ {
		same = found.bytes(i, i+1) == recorded.bytes(i, i+1)
	}
	if !same {
		return r.corrupt(r.directory.Load().sections[referenceSection].offset, "the references do not match the value handles")
	}
	return nil
}

// readBlock reads the block at e into b, and points out at it.
func (r *Reader) readBlock(e extent, b *blockBuffers, out *block) error {
	data, _, err := r.readWholeBlock(e, b)
	if err == nil {
		out.open(data)
	}
	return err
}

func keyAt(dst []byte, b *block, i int) []byte {
	return append(append(dst[:0], b.sharedPrefix()...), b.suffix(i)...)
}

// checkBlock returns why the block's entries cannot be trusted, if they cannot.
func (s *scanner) checkBlock(x *index, number int, buf *blockBuffers) error {
	r, e := s.reader, x.extent(number, number+1)
	var b block
	if err := r.readBlock(e, buf, &b); err != nil {
		return err
	}
	var key []byte
	previous := bytes.Clone(s.lastKey)
	for i := range b.len() {
		key = keyAt(key, &b, i)
		switch {
		case entry.CheckKey(key) != nil || !s.validVersions(b.versionsOf(i)):
			return r.corrupt(e.offset, "malformed entry")
		case bytes.Compare(previous, key) >= 0:
			return r.corrupt(e.offset, "keys are out of order")
		case !s.Bounds.Contains(key):
			return r.corrupt(e.offset, "a key lies outside the table's bounds")
		}
		s.checkReachable(key, x, number)
		previous, key = key, previous
	}
	s.closeGap(keyAt(nil, &b, 0))
	s.lastKey, s.keys = previous, s.keys+uint64(b.len())
	return nil
}

// validVersions reports whether a key's versions are well formed and in order.
func (s *scanner) validVersions(encoded []byte) bool {
	var ok bool
	s.history, ok = entry.AppendHistory(s.history[:0], encoded, 0)
	if !ok || s.history[0].Seq > s.MaxSeq || !s.references.add(s.history) {
		return false
	}
	for i, v := range s.history {
		if len(v.Value) > entry.MaxValueSize || i > 0 && v.Seq >= s.history[i-1].Seq {
			return false
		}
	}
	s.LastSeq = max(s.LastSeq, s.history[0].Seq)
	s.counts.add(&s.history[0])
	return true
}

// checkReachable checks that the filters and the index lead lookups and prefix
// scans to key. After the first failure of each, it stops checking that one.
func (s *scanner) checkReachable(key []byte, x *index, number int) {
	r := s.reader
	if s.filters {
		// The filters are loaded, so asking cannot fail.
		held, _ := r.MayContain(engine.Only, keys.Hash(key))
		section := filterSection
		if prefix := r.properties.PrefixRule.Of(key); held && prefix != nil {
			held, _ = r.MayOverlap(engine.Only, keys.WithPrefix(prefix))
			section = prefixFilterSection
		}
		if !held {
			s.filters = s.check(r.corrupt(r.directory.Load().sections[section].offset, fmt.Sprintf("the filter lacks the key %.40q", key)))
		}
	}
	if r.index.Load() == x && x.separators.Rank(key) != number {
		r.index.Store(nil)
		s.check(r.corrupt(r.directory.Load().sections[indexSection].offset, fmt.Sprintf("the index misplaces the key %.40q", key)))
	}
}

// closeGap notes that whatever lay between the last key and end is lost.
func (s *scanner) closeGap(end []byte) {
	lost := keys.Range{Start: s.Bounds.Start, End: end}
	if s.lastKey != nil {
		lost.Start = keys.After(s.lastKey)
	}
	if s.gap && !lost.Empty() {
		s.Lost = append(s.Lost, lost)
	}
	s.gap = false
}
