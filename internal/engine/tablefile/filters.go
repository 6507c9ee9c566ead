package tablefile

import (
	"sync/atomic"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/rangefilter"
)

// A FilterKind is one of a table's filters. Under a memory limit, the earlier kinds get room first.
type FilterKind int

// The kinds of filter.
const (
	KeyFilter FilterKind = iota
	PrefixFilter
	RangeFilter
	FilterKinds
)

// filterPadding has room for the trailer of a filter's page, and keeps the size in whole lines.
const filterPadding = probe.LineBytes

// describeFilter returns the section of a filter, and its size, which is 0 if the table has none.
func (r *Sections) describeFilter(kind FilterKind) (_ sectionKind, size uint64) {
	switch kind {
	case KeyFilter:
		return filterSection, r.Properties.Filter.Bytes()
	case PrefixFilter:
		return prefixFilterSection, r.Properties.PrefixFilter.Bytes()
	}
	return rangeFilterSection, r.Properties.RangeFilterBytes
}

// A filterSlot holds a filter from its first use until the table goes, or until the tree leaves it out.
type filterSlot struct {
	loaded           atomic.Pointer[loadedFilter]
	leftOut, damaged atomic.Bool
}

type loadedFilter struct {
	hashes bloom.TableFilter // of keys or of prefixes
	ranges *rangefilter.Filter
	region *memory.Region
}

// leaveOut unloads the filter, and keeps it from being loaded.
func (s *filterSlot) leaveOut() {
	s.leftOut.Store(true)
	if f := s.loaded.Swap(nil); f != nil {
		f.region.FreeLater()
	}
}

// FitFilter lets the table use a filter if that fits in room, and returns how much of room it takes.
func (r *Sections) FitFilter(kind FilterKind, room uint64) (cost uint64) {
	if _, size := r.describeFilter(kind); size > 0 {
		cost = memory.Cost(size + filterPadding)
	}
	if cost > room {
		r.filters[kind].leaveOut()
		return 0
	}
	r.filters[kind].leftOut.Store(false)
	return cost
}

// Filtered reports whether the table has a filter of its keys, and room for it.
func (r *Sections) Filtered() bool {
	return r.Properties.Filter.Lines > 0 && !r.filters[KeyFilter].leftOut.Load()
}

// filter returns nil, and no error, if the table has no such filter or must do
// without it. The caller must have entered the account, and may use the filter until it leaves.
func (r *Sections) filter(kind FilterKind) (*loadedFilter, error) {
	if f := r.filters[kind].loaded.Load(); f != nil {
		return f, nil
	}
	return r.loadFilter(kind)
}

func (r *Sections) loadFilter(kind FilterKind) (*loadedFilter, error) {
	slot := &r.filters[kind]
	if _, size := r.describeFilter(kind); size == 0 || slot.leftOut.Load() || slot.damaged.Load() {
		return nil, nil
	}
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	if f := slot.loaded.Load(); f != nil {
		return f, nil
	}
	region := r.Owner.Account.NewRegion(memory.Filters)
	f, err := r.readFilter(kind, region)
	if err != nil {
		region.Free()
		slot.damaged.Store(r.canDoWithout(err))
		return nil, r.unlessDispensable(err)
	}
	slot.loaded.Store(f)
	if slot.leftOut.Load() { // it was left out during the read
		slot.leaveOut()
	}
	return f, nil
}

// readFilter reads a filter that the table has into region.
func (r *Sections) readFilter(kind FilterKind, region *memory.Region) (*loadedFilter, error) {
	if err := r.LoadDirectory(); err != nil {
		return nil, err
	}
	section, size := r.describeFilter(kind)
	e := r.extentOf(section)
	if e.Length != size+page.TrailerBytes {
		return nil, r.badSection(section, "the filter has the wrong size")
	}
	// A filter is stored uncompressed, so it can be read straight into the memory in which it is used.
	stored := region.AllocPadded(int(size), filterPadding)
	if _, err := r.ReadPage(stored[:e.Length], e.Offset, sectionNames[section]); err != nil {
		return nil, err
	}
	f := &loadedFilter{region: region}
	switch kind {
	case KeyFilter:
		f.hashes = *bloom.FromTable(engine.Only, r.Properties.Filter, stored[:size])
	case PrefixFilter:
		f.hashes = *bloom.FromTable(engine.Only, r.Properties.PrefixFilter, stored[:size])
	default:
		if f.ranges = rangefilter.Open(stored[:size]); f.ranges == nil {
			return nil, r.malformed(section)
		}
	}
	return f, nil
}

// passes asks a filter about hash. Every hash passes one that the table does without.
func (r *Sections) passes(kind FilterKind, hash uint64) (bool, error) {
	reader := r.Owner.Account.Enter()
	f, err := r.filter(kind)
	maybe := err == nil && (f == nil || f.hashes.ContainsHash(hash))
	reader.Leave()
	return maybe, err
}

// MayContain asks the filter, if there is one, about the key that has hash.
func (r *Sections) MayContain(hash uint64) (bool, error) {
	maybe, err := r.passes(KeyFilter, hash)
	return maybe && r.Properties.Keys > 0, err
}

// PrefetchFilter starts to load the memory that MayContain will need for hash.
func (r *Sections) PrefetchFilter(hash uint64) {
	if f := r.filters[KeyFilter].loaded.Load(); f != nil {
		f.hashes.Prefetch(hash)
	}
}

// MayOverlap reports false if the table certainly has no key in span. The prefix
// filter can tell that only for a span that lies within one prefix, by the rule
// that the table was written with.
func (r *Sections) MayOverlap(span keys.Range) (bool, error) {
	prefix := r.Properties.PrefixRule.OfRange(span)
	if prefix == nil {
		return true, nil
	}
	if r.Properties.PrefixFilter.Lines == 0 { // no key has a prefix
		return false, nil
	}
	return r.passes(PrefixFilter, keys.Hash(prefix))
}
