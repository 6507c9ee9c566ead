package tablefile

import (
	"math"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/cpu/ribbon"
)

// Properties describes a table. The manifest holds a copy, so that compactions
// can be planned without opening any table.
type Properties struct {
	Bounds         keys.Range // of the keys and the range tombstones
	MinSeq, MaxSeq uint64
	// SeqBase is added to each sequence number that the blocks and the range tombstones hold. It is 0 unless the table
	// was ingested. Such a table is written before its commit is ordered, so only the manifest has its final SeqBase.
	SeqBase    uint64
	Keys       uint64 // distinct, the deleted ones included
	RawBytes   uint64 // of keys and versions, separated values included, before compression
	ValueBytes uint64 // what the table refers to in value files

	Filter       bloom.TableShape
	PrefixFilter bloom.TableShape
	PrefixRule   keys.Rule
	// RangeBitsPerKey is the setting that the table was written with. It has no range filter if none fitted in that.
	RangeBitsPerKey  float64
	RangeFilterBytes uint64

	Tombstones      uint64 // keys whose newest version deletes them
	ReplacedBytes   uint64 // an estimate of the bytes in older tables that these keys delete or overwrite
	RangeTombstones uint64
	CoveredBytes    uint64 // an estimate of the bytes in older tables that the range tombstones cover
	HiddenBytes     uint64 // the part of RawBytes that only snapshots see

	ExpiringKeys  uint64
	ExpiringBytes uint64 // their part of RawBytes
	// Deadlines[i] is the Unix millisecond by which i+1 eighths of ExpiringBytes
	// have expired. It is set only if some key expires.
	Deadlines [8]int64
}

// IsIngested reports whether the table is as an ingestion wrote it.
func (p *Properties) IsIngested() bool { return p.SeqBase > 0 }

// Rebase gives an ingested table another SeqBase.
func (p *Properties) Rebase(seqBase uint64) {
	p.MinSeq = p.MinSeq - p.SeqBase + seqBase
	p.MaxSeq = p.MaxSeq - p.SeqBase + seqBase
	p.SeqBase = seqBase
}

// HasRibbon reports whether either filter is a Ribbon.
func (p *Properties) HasRibbon() bool { return p.Filter.IsRibbon() || p.PrefixFilter.IsRibbon() }

// FilterBytes returns the size of all the table's filters.
func (p *Properties) FilterBytes() uint64 {
	return p.Filter.Bytes() + p.PrefixFilter.Bytes() + p.RangeFilterBytes
}

// BitsPerKey returns the size of the key filter for each key.
func (p *Properties) BitsPerKey() float64 {
	return float64(8*p.Filter.Bytes()) / float64(max(p.Keys, 1))
}

// PredictedRate returns the share of absent keys that the key filter lets through.
func (p *Properties) PredictedRate() float64 {
	if p.Filter.Lines == 0 {
		return 1
	}
	return p.Filter.Rate(p.Keys)
}

// Expired returns about what share of the expiring entries has expired at the time now.
func (p *Properties) Expired(now int64) float64 {
	passed := 0
	for p.ExpiringKeys > 0 && passed < len(p.Deadlines) && p.Deadlines[passed] <= now {
		passed++
	}
	return float64(passed) / float64(len(p.Deadlines))
}

// counts lists the plain numbers in their stored order.
func (p *Properties) counts() [11]*uint64 {
	return [...]*uint64{
		&p.MinSeq, &p.MaxSeq, &p.Keys, &p.RawBytes, &p.Tombstones, &p.ReplacedBytes,
		&p.RangeTombstones, &p.CoveredBytes, &p.HiddenBytes, &p.ExpiringKeys, &p.ExpiringBytes,
	}
}

// Append appends the stored form of p, in the present Version.
func (p *Properties) Append(dst []byte) []byte {
	dst = base.AppendBytes(base.AppendBytes(dst, p.Bounds.Start), p.Bounds.End)
	for _, count := range p.counts() {
		dst = base.AppendUints(dst, *count)
	}
	if p.ExpiringKeys > 0 {
		for _, deadline := range p.Deadlines {
			dst = base.AppendUints(dst, uint64(deadline))
		}
	}
	dst = p.PrefixRule.Append(AppendFilterShape(AppendFilterShape(dst, &p.Filter), &p.PrefixFilter))
	dst = base.AppendUints(dst, p.ValueBytes, math.Float64bits(p.RangeBitsPerKey), p.RangeFilterBytes)
	if p.IsIngested() {
		dst = base.AppendUints(dst, p.SeqBase)
	}
	return dst
}

// DecodeProperties reads the properties of a table of that version.
func DecodeProperties(d *base.Decoder, version uint32) Properties {
	p := Properties{Bounds: keys.Range{Start: d.Bytes(), End: d.Bytes()}.Clone()}
	d.Require(!p.Bounds.Empty())
	for _, count := range p.counts() {
		*count = d.Uint()
	}
	if p.ExpiringKeys > 0 {
		for i := range p.Deadlines {
			p.Deadlines[i] = int64(d.Uint())
		}
	}
	p.Filter, p.PrefixFilter, p.PrefixRule = DecodeFilterShape(d), DecodeFilterShape(d), keys.DecodeRule(d)
	if version > 1 {
		p.ValueBytes = d.UpTo(math.MaxInt64)
		d.Require(p.ValueBytes == 0 || p.Keys > 0)
	}
	if version > 2 {
		p.RangeBitsPerKey, p.RangeFilterBytes = DecodeBitsPerKey(d), d.UpTo(page.MaxBytes)
		if d.More() { // only an ingested table has it
			p.SeqBase = d.UpTo(p.MinSeq)
		}
	}
	return p
}

// DecodeBitsPerKey reads the setting for a filter's size.
func DecodeBitsPerKey(d *base.Decoder) float64 {
	return math.Float64frombits(d.UpTo(math.Float64bits(base.MaxBitsPerKey)))
}

// The stored numbers of the kinds of filter.
const (
	noFilter = iota
	bloomFilter
	ribbonFilter
)

// AppendFilterShape appends the stored form of f.
func AppendFilterShape(dst []byte, f *bloom.TableShape) []byte {
	switch {
	case f.Lines == 0:
		return base.AppendUints(dst, noFilter)
	case f.IsRibbon():
		return base.AppendUints(dst, ribbonFilter, f.Lines, f.Ribbon.Blocks, uint64(f.Ribbon.Seed))
	}
	return base.AppendUints(dst, bloomFilter, f.Lines, uint64(f.Bloom.Lines), uint64(f.Bloom.Probes))
}

// DecodeFilterShape undoes AppendFilterShape.
func DecodeFilterShape(d *base.Decoder) (f bloom.TableShape) {
	kind := d.UpTo(ribbonFilter)
	if kind == noFilter {
		return f
	}
	f.Lines = d.UpTo(page.MaxBytes / probe.LineBytes)
	if kind == ribbonFilter {
		f.Ribbon = ribbon.Shape{Blocks: d.Uint(), Seed: uint8(d.UpTo(0xff))}
	} else {
		f.Bloom = probe.Shape{Lines: uint8(d.UpTo(0xff)), Probes: uint8(d.UpTo(0xff))}
	}
	d.Require(f.Lines > 0 && (f.Bloom.Valid() || f.Ribbon.Valid(f.Bytes())))
	return f
}
