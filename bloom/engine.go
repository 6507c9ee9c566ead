package bloom

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/cpu/ribbon"
	"github.com/siftdb/siftdb/internal/engine"
)

// TableShape is what a table records of a filter besides its bits. At most one of
// Bloom and Ribbon is set. The zero TableShape is no filter.
//
// Only the engine can use it.
type TableShape struct {
	Lines  uint64
	Bloom  probe.Shape
	Ribbon ribbon.Shape
}

// IsRibbon reports whether the filter is a Ribbon.
func (s *TableShape) IsRibbon() bool { return s.Ribbon.Blocks > 0 }

// Bytes returns the size of the filter's bits.
func (s *TableShape) Bytes() uint64 { return s.Lines * probe.LineBytes }

// Rate predicts the false-positive rate of the filter, if it holds this many keys.
func (s *TableShape) Rate(keys uint64) float64 {
	if s.IsRibbon() {
		return s.Ribbon.Rate(s.Bytes())
	}
	return s.Bloom.Rate(float64(8*s.Bytes()) / float64(max(keys, 1)))
}

// A TableFilter is a table's Filter or Ribbon. Its hashes have seed 0, and the table
// stores its bits and its shape, not the encoding of a filter file.
//
// Only the engine can use it.
type TableFilter struct {
	Bits   []byte
	Shape  TableShape
	ribbon ribbon.Filter
}

// NewForTable returns a filter that holds the keys with these hashes, in the whole
// number of lines that comes closest to bitsPerKey. If wantRibbon is set it is a Ribbon,
// unless a Bloom filter has the lower rate, as for a hundred keys, or no Ribbon can be built.
// It works in region, where the result lies too.
//
// Only the engine can call it.
func NewForTable(_ engine.Token, region *memory.Region, hashes [][]uint64, bitsPerKey float64, wantRibbon bool) *TableFilter {
	var count uint64
	for _, part := range hashes {
		count += uint64(len(part))
	}
	lines := max(math.Round(float64(count)*bitsPerKey/probe.LineBits), 1)
	asBloom := TableShape{Lines: uint64(lines), Bloom: probe.ShapeFor(lines * probe.LineBits / float64(count))}
	asRibbon := TableShape{Lines: uint64(lines), Ribbon: ribbon.Shape{Blocks: ribbon.BlocksFor(count)}}
	bits := region.Alloc(int(lines) * probe.LineBytes)
	if wantRibbon && asRibbon.Ribbon.Valid(asRibbon.Bytes()) && asRibbon.Rate(count) < asBloom.Rate(count) {
		rows := memory.Make[ribbon.Equation](region, ribbon.Rows(asRibbon.Ribbon.Blocks))
		if solution, ok := ribbon.Solve(hashes, rows, bits); ok {
			asRibbon.Ribbon = solution.Shape
			return FromTable(engine.Only, asRibbon, bits)
		}
	}
	for _, part := range hashes {
		for _, hash := range part {
			asBloom.Bloom.Add(bits, hash)
		}
	}
	return FromTable(engine.Only, asBloom, bits)
}

// FromTable returns the filter that a table has stored. It keeps bits.
//
// Only the engine can call it.
func FromTable(_ engine.Token, shape TableShape, bits []byte) *TableFilter {
	f := &TableFilter{Bits: bits, Shape: shape}
	if shape.IsRibbon() {
		f.ribbon = ribbon.New(shape.Ribbon, bits)
	}
	return f
}

// ContainsHash reports false if the key that has hash is certainly absent.
func (f *TableFilter) ContainsHash(hash uint64) bool {
	if f.Shape.IsRibbon() {
		return f.ribbon.Contains(hash)
	}
	return f.Shape.Bloom.Contains(f.Bits, hash)
}

// Prefetch starts to load the memory that ContainsHash will need for hash.
func (f *TableFilter) Prefetch(hash uint64) {
	if f.Shape.IsRibbon() {
		f.ribbon.Prefetch(hash)
	} else {
		f.Shape.Bloom.Prefetch(f.Bits, hash)
	}
}
