package sstable

import (
	"bytes"
	"errors"
	"io"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
)

// The index, the filters and the references only repeat what the data blocks hold. So
// if one of them is damaged, or the directory that locates it, a store's Reader does
// without: it rebuilds the index and the references, and takes a filter to pass every key.

// canDoWithout reports whether err is damage to such a section.
func (r *Reader) canDoWithout(err error) bool { return err != nil && !r.strict && asDamage(err) != nil }

// rebuilt is what the data blocks say of the sections that describe them.
type rebuilt struct {
	blocks     []blockLocation
	separators [][]byte
	references referenceCollector
	keys       uint64
	lastKey    []byte
}

// rebuild reads the blocks up to the first damaged one. If keys are then missing,
// it adds an empty block for the rest of the table, which fails like any damaged block.
func (r *Reader) rebuild() (*rebuilt, error) {
	data := make([]byte, min(r.size, maxPageBytes))
	n, err := r.file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, layout.MissingIsCorrupt(r.path, err)
	}
	found, complete := r.findBlocks(data[:n])
	s := &rebuilt{blocks: found.blocks}
	var buffer []byte
	for number := range found.len() {
		e := found.extent(number, number+1)
		decoded, err := r.decodeBlock(data[e.offset:][:e.length], e.offset, &buffer)
		if err != nil {
			return nil, err
		}
		if !s.addBlock(decoded, r.properties) {
			return nil, r.corrupt(0, foreignTable)
		}
	}
	switch {
	case s.keys == r.properties.Keys:
		return s, nil
	case complete || s.keys > r.properties.Keys:
		return nil, r.corrupt(0, foreignTable)
	case s.keys > 0:
		s.separators = append(s.separators, keys.After(s.lastKey))
	}
	s.blocks = append(s.blocks, blockLocation{offset: s.blocks[len(s.blocks)-1].offset})
	return s, nil
}

// addBlock takes in the next block, and reports whether it can belong to the table that p describes.
func (s *rebuilt) addBlock(decoded []byte, p *Properties) bool {
	var b block
	b.open(decoded)
	if s.keys > 0 {
		s.separators = append(s.separators, keyAt(nil, &b, 0))
	}
	for i := range b.len() {
		key := keyAt(nil, &b, i)
		versions, ok := entry.AppendHistory(nil, b.versionsOf(i), 0)
		keyFits := bytes.Compare(s.lastKey, key) < 0 && p.Bounds.Contains(key)
		if !ok || !keyFits || versions[0].Seq > p.MaxSeq || versions[len(versions)-1].Seq < p.MinSeq || !s.references.add(versions) {
			return false
		}
		s.keys, s.lastKey = s.keys+1, key
	}
	s.references.finishBlock()
	return true
}

func (r *Reader) rebuildIndex() (*index, error) {
	s, err := r.rebuild()
	if err != nil {
		return nil, err
	}
	r.separators.Store(&s.separators)
	r.index.CompareAndSwap(nil, newIndex(s.blocks, s.separators))
	return r.index.Load(), nil
}

// blockSpan returns the range of the keys that belong in block number.
func (r *Reader) blockSpan(number int) (keys.Range, error) {
	if r.separators.Load() == nil {
		separators, err := r.readSeparators()
		if err != nil {
			return keys.Range{}, err
		}
		r.separators.Store(&separators)
	}
	span, separators := r.properties.Bounds, *r.separators.Load()
	if number > 0 {
		span.Start = separators[number-1]
	}
	if number < len(separators) {
		span.End = separators[number]
	}
	return span, nil
}

// readSeparators reads the index again, since the loaded one cannot give its keys back.
func (r *Reader) readSeparators() (separators [][]byte, err error) {
	e := r.directory.Load().sections[indexSection]
	data, err := r.readPage(make([]byte, e.length), e.offset, "index")
	if err != nil {
		return nil, err
	}
	for d := base.NewDecoder(data); d.More(); {
		d.Uint()
		separators = append(separators, d.Bytes())
	}
	return separators[:len(separators)-1], nil
}
