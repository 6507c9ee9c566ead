package tablefile

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/rangefilter"
)

// Sections gives access to the sections of one table, and is safe for concurrent use.
// It loads each when it is first needed, and keeps it. The exported fields must not change after that.
type Sections struct {
	filter atomic.Pointer[bloom.TableFilter]
	index  atomic.Pointer[Index]
	Cache  *cache.Cache // may be nil

	page.Reader
	// Properties is what the table's directory must say. If it is nil, LoadDirectory must come first, and sets it.
	Properties *Properties
	// Strict makes damage to any section an error; see rebuild.go.
	Strict bool
	Parts  block.PartIndex

	loadMu         sync.Mutex // held while loading any section, so that each is read once
	directory      atomic.Pointer[directory]
	prefixFilter   atomic.Pointer[bloom.TableFilter]
	rangeFilter    atomic.Pointer[rangefilter.Filter]
	tombstones     atomic.Pointer[rangedel.Set]
	references     atomic.Pointer[references]
	fileReferences atomic.Pointer[references] // without the blocks
	liveness       atomic.Pointer[liveness]
	blockLists     atomic.Pointer[blockLists] // once an estimate has needed a part of the table
	separators     atomic.Pointer[separators] // once an estimate or a loss has needed the range of a block
	damagedFilters [sectionKinds]atomic.Bool
}

// LoadDirectory reads the directory, unless it is loaded. It fails if that differs from the Properties.
func (r *Sections) LoadDirectory() error {
	if r.directory.Load() != nil {
		return nil
	}
	dir, err := r.readDirectory()
	if err != nil {
		return err
	}
	if r.Properties == nil {
		r.Properties = &dir.properties
	} else if dir.properties.IsIngested() {
		dir.properties.Rebase(r.Properties.SeqBase)
	}
	if !bytes.Equal(dir.properties.Append(nil), r.Properties.Append(nil)) {
		return r.Corrupt(0, foreignTable)
	}
	r.directory.Store(dir)
	return nil
}

// load stores what read returns in slot, unless another goroutine has filled that already.
// It does not remember a failure, since the next read of the disk may succeed.
func load[T any](r *Sections, slot *atomic.Pointer[T], read func() (*T, error)) (*T, error) {
	if loaded := slot.Load(); loaded != nil {
		return loaded, nil
	}
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	if loaded := slot.Load(); loaded != nil {
		return loaded, nil
	}
	loaded, err := read()
	if err == nil {
		slot.Store(loaded)
	}
	return loaded, err
}

// readSection reads a section without keeping it. It returns nil if the table lacks it.
func (r *Sections) readSection(kind sectionKind) ([]byte, error) {
	if err := r.LoadDirectory(); err != nil {
		return nil, err
	}
	e := r.extentOf(kind)
	if e.Length == 0 {
		return nil, nil
	}
	return r.ReadPage(make([]byte, e.Length), e.Offset, sectionNames[kind])
}

// decodeSection reads a section and returns it decoded. Decode returns nil for one that is malformed.
func decodeSection[T any](r *Sections, kind sectionKind, decode func(data []byte) *T) (*T, error) {
	data, err := r.readSection(kind)
	if err != nil {
		return nil, err
	}
	if decoded := decode(data); decoded != nil {
		return decoded, nil
	}
	return nil, r.badSection(kind, "malformed "+sectionNames[kind])
}

// extentOf returns where a section lies. The directory must be loaded.
func (r *Sections) extentOf(kind sectionKind) page.Extent { return r.directory.Load().sections[kind] }

func (r *Sections) badSection(kind sectionKind, reason string) error {
	return r.Corrupt(r.extentOf(kind).Offset, reason)
}

// loadFilter returns nil, and no error, if the table has no such filter or must do without it.
func (r *Sections) loadFilter(slot *atomic.Pointer[bloom.TableFilter], kind sectionKind, size bloom.TableShape) (*bloom.TableFilter, error) {
	if f := slot.Load(); f != nil || size.Lines == 0 || r.damagedFilters[kind].Load() {
		return f, nil
	}
	f, err := load(r, slot, func() (*bloom.TableFilter, error) {
		if err := r.LoadDirectory(); err != nil {
			return nil, err
		}
		e := r.extentOf(kind)
		if e.Length != size.Bytes()+page.TrailerBytes {
			return nil, r.Corrupt(e.Offset, "the filter has the wrong size")
		}
		// The bits are stored uncompressed, so they can be read straight into
		// the aligned memory in which the filter uses them.
		stored := probe.Alloc(int(size.Lines) + 1)[:e.Length]
		if _, err := r.ReadPage(stored, e.Offset, sectionNames[kind]); err != nil {
			return nil, err
		}
		return bloom.FromTable(engine.Only, size, stored[:size.Bytes()]), nil
	})
	if r.canDoWithout(err) {
		r.damagedFilters[kind].Store(true)
		return nil, nil
	}
	return f, err
}

func (r *Sections) keyFilter() (*bloom.TableFilter, error) {
	return r.loadFilter(&r.filter, filterSection, r.Properties.Filter)
}

// MayContain asks the filter, if there is one, about the key that has hash.
func (r *Sections) MayContain(hash uint64) (bool, error) {
	f := r.filter.Load()
	if f == nil {
		var err error
		if f, err = r.keyFilter(); f == nil {
			return err == nil && r.Properties.Keys > 0, err
		}
	}
	return f.ContainsHash(hash), nil
}

// PrefetchFilter starts to load the memory that MayContain will need for hash.
func (r *Sections) PrefetchFilter(hash uint64) {
	if f := r.filter.Load(); f != nil {
		f.Prefetch(hash)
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
	f, err := r.loadFilter(&r.prefixFilter, prefixFilterSection, r.Properties.PrefixFilter)
	if f == nil {
		return err == nil, err
	}
	return f.ContainsHash(keys.Hash(prefix)), nil
}

// RangeTombstones returns the table's range tombstones.
func (r *Sections) RangeTombstones() (*rangedel.Set, error) {
	if set := r.tombstones.Load(); set != nil || r.Properties.RangeTombstones == 0 {
		return set, nil
	}
	set, err := load(r, &r.tombstones, func() (*rangedel.Set, error) {
		return decodeSection(r, rangeTombstoneSection, r.decodeTombstones)
	})
	if flaw := AsDamage(err); flaw != nil && !r.Strict {
		return nil, r.rangeLoss(r.Properties.Bounds, flaw)
	}
	return set, err
}

func appendTombstones(dst []byte, tombstones []rangedel.Tombstone) []byte {
	for _, t := range tombstones {
		dst = base.AppendUints(base.AppendBytes(base.AppendBytes(dst, t.Start), t.End), t.Seq)
	}
	return dst
}

func (r *Sections) decodeTombstones(data []byte) *rangedel.Set {
	var tombstones []rangedel.Tombstone
	d := base.NewDecoder(data)
	for d.More() {
		tombstones = append(tombstones, rangedel.Tombstone{Range: keys.Range{Start: d.Bytes(), End: d.Bytes()}, Seq: r.Properties.SeqBase + d.Uint()})
	}
	if !d.Done() || len(tombstones) == 0 {
		return nil
	}
	return rangedel.New(tombstones)
}

// Memory returns the bytes that the loaded filters and the index take.
func (r *Sections) Memory() (filters, index uint64) {
	for _, f := range [...]*bloom.TableFilter{r.filter.Load(), r.prefixFilter.Load()} {
		if f != nil {
			filters += f.Shape.Bytes()
		}
	}
	if r.rangeFilter.Load() != nil {
		filters += r.Properties.RangeFilterBytes
	}
	if x := r.index.Load(); x != nil {
		index = x.bytes() + r.Parts.Bytes()
	}
	if s := r.references.Load(); s != nil {
		index += 16 * uint64(len(s.files)+len(s.blocks))
	}
	if l := r.blockLists.Load(); l != nil {
		index += uint64(len(l.counts) + len(l.liveness))
	}
	if s := r.separators.Load(); s != nil {
		index += s.bytes()
	}
	return filters, index
}

// BlockStats counts the blocks that were read from files and from the cache.
type BlockStats struct{ BlockReads, CacheHits atomic.Uint64 }
