package sstable

import (
	"bytes"
	"sync/atomic"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/engine"
)

// load reads a section and stores it in slot, unless another goroutine already
// has. It does not remember a failure, since the next read of the disk may succeed.
func load[T bloom.TableFilter | index | references | rangedel.Set | liveness | blockLists](r *Reader, slot *atomic.Pointer[T], kind sectionKind, read func(extent) (*T, error)) (*T, error) {
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	if loaded := slot.Load(); loaded != nil {
		return loaded, nil
	}
	if r.directory.Load() == nil {
		dir, err := r.readDirectory()
		if err == nil {
			err = r.setDirectory(dir)
		}
		if err != nil {
			return nil, err
		}
	}
	loaded, err := read(r.directory.Load().sections[kind])
	if err == nil {
		slot.Store(loaded)
	}
	return loaded, err
}

// setDirectory keeps dir, unless it differs from what the manifest says of the table.
func (r *Reader) setDirectory(dir *directory) error {
	if !bytes.Equal(dir.properties.Append(nil, secondVersion), r.properties.Append(nil, secondVersion)) {
		return r.corrupt(0, foreignTable)
	}
	r.directory.Store(dir)
	return nil
}

// loadFilter returns nil, and no error, if the table has no such filter or must do without it.
func (r *Reader) loadFilter(slot *atomic.Pointer[bloom.TableFilter], kind sectionKind, size bloom.TableShape) (*bloom.TableFilter, error) {
	if f := slot.Load(); f != nil || size.Lines == 0 || r.damagedFilters[kind].Load() {
		return f, nil
	}
	f, err := load(r, slot, kind, func(e extent) (*bloom.TableFilter, error) {
		if e.length != size.Bytes()+trailerBytes {
			return nil, r.corrupt(e.offset, "the filter has the wrong size")
		}
		// The bits are stored uncompressed, so they can be read straight into
		// the aligned memory in which the filter uses them.
		stored := probe.Alloc(int(size.Lines) + 1)[:e.length]
		if _, err := r.readPage(stored, e.offset, "filter"); err != nil {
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

func (r *Reader) keyFilter() (*bloom.TableFilter, error) {
	return r.loadFilter(&r.filter, filterSection, r.properties.Filter)
}

// MayContain asks the filter, if there is one, about the key that has hash.
//
// Only the engine can call it.
func (r *Reader) MayContain(_ engine.Token, hash uint64) (bool, error) {
	f := r.filter.Load()
	if f == nil {
		var err error
		if f, err = r.keyFilter(); f == nil {
			return err == nil && r.properties.Keys > 0, err
		}
	}
	return f.ContainsHash(hash), nil
}

// PrefetchFilter starts to load the memory that MayContain will need for hash.
//
// Only the engine can call it.
func (r *Reader) PrefetchFilter(_ engine.Token, hash uint64) {
	if f := r.filter.Load(); f != nil {
		f.Prefetch(hash)
	}
}

// MayOverlap reports false if the table certainly has no key in span. The prefix
// filter can tell that only for a span that lies within one prefix, by the rule
// that the table was written with.
//
// Only the engine can call it.
func (r *Reader) MayOverlap(_ engine.Token, span keys.Range) (bool, error) {
	prefix := r.properties.PrefixRule.OfRange(span)
	if prefix == nil {
		return true, nil
	}
	if r.properties.PrefixFilter.Lines == 0 { // no key has a prefix
		return false, nil
	}
	f, err := r.loadFilter(&r.prefixFilter, prefixFilterSection, r.properties.PrefixFilter)
	if f == nil {
		return err == nil, err
	}
	return f.ContainsHash(keys.Hash(prefix)), nil
}

// RangeTombstones returns the table's range tombstones.
//
// Only the engine can call it.
func (r *Reader) RangeTombstones(engine.Token) (*rangedel.Set, error) {
	if set := r.tombstones.Load(); set != nil || r.properties.RangeTombstones == 0 {
		return set, nil
	}
	set, err := load(r, &r.tombstones, rangeTombstoneSection, func(e extent) (*rangedel.Set, error) {
		data, err := r.readPage(make([]byte, e.length), e.offset, "list of range tombstones")
		if err != nil {
			return nil, err
		}
		var tombstones []rangedel.Tombstone
		d := base.NewDecoder(data)
		for d.More() {
			tombstones = append(tombstones, rangedel.Tombstone{Range: keys.Range{Start: d.Bytes(), End: d.Bytes()}, Seq: d.Uint()})
		}
		if !d.Done() {
			return nil, r.corrupt(e.offset, "malformed range tombstones")
		}
		return rangedel.New(tombstones), nil
	})
	if flaw := asDamage(err); flaw != nil && !r.strict {
		return nil, r.rangeLoss(r.properties.Bounds, flaw)
	}
	return set, err
}

// Memory returns the bytes that the loaded filters and the index take.
//
// Only the engine can call it.
func (r *Reader) Memory(engine.Token) (filters, index uint64) {
	for _, f := range [...]*bloom.TableFilter{r.filter.Load(), r.prefixFilter.Load()} {
		if f != nil {
			filters += f.Shape.Bytes()
		}
	}
	if x := r.index.Load(); x != nil {
		index = x.bytes() + r.histories.bytes.Load()
	}
	if s := r.references.Load(); s != nil {
		index += 16 * uint64(len(s.files)+len(s.blocks))
	}
	if l := r.blockLists.Load(); l != nil {
		index += uint64(len(l.index) + len(l.counts) + len(l.liveness))
	}
	return filters, index
}
