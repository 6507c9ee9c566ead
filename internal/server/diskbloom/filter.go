package diskbloom

import (
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/siftdb/siftdb/internal/cpu/probe"
)

const noPage = math.MaxUint32

// Filter is a Bloom filter that is open in a View. If a method returns any
// error but a LimitError, the overlay's writes must be rolled back.
type Filter struct {
	Header
	view        *View
	name        []byte
	headerDirty bool // Header has changes that are not yet written

	page        uint32 // the number of the page in bits, or noPage
	bits        []byte
	key, header []byte // reused buffers
}

func (f *Filter) close() { f.name, f.headerDirty, f.page = f.name[:0], false, noPage }

// Contains reports whether item may have been added.
func (f *Filter) Contains(item []byte) (bool, error) { return f.contains(f.hash(item)) }

// Add adds item and returns true, or returns false if Contains already reports
// the item. A full filter first gets a new layer, provided that it stays
// within sizeLimit.
func (f *Filter) Add(item []byte, sizeLimit int64) (added bool, err error) {
	hash := f.hash(item)
	if known, err := f.contains(hash); known || err != nil {
		return false, err
	}
	if f.items == f.capacity {
		if err := f.grow(sizeLimit); err != nil {
			return false, err
		}
	}
	last := f.layers[len(f.layers)-1]
	for range last.shape.Lines {
		line, err := f.line(f.lines-last.lines, last, hash)
		if err != nil {
			return false, err
		}
		last.singleLineShape().Add(line, hash)
		if err := f.view.store.Put(f.pageKey(f.page), f.bits, time.Time{}); err != nil {
			return false, err
		}
		hash = probe.Rehash(hash)
	}
	f.items++
	f.headerDirty = true
	return true, nil
}

// Expiry returns when the filter expires, or the zero time if it never does.
func (f *Filter) Expiry() (time.Time, error) {
	expiry, _, err := f.view.store.Expiry(f.headerKey())
	return expiry, err
}

// SetExpiry sets when the filter expires, and writes its header. The zero time means never.
func (f *Filter) SetExpiry(t time.Time) error {
	f.header = f.encode(f.header)
	if err := f.view.store.Put(f.headerKey(), f.header, t); err != nil {
		return err // the header stays dirty, so the pages are never committed without it
	}
	f.headerDirty = false
	return nil
}

// Delete deletes and closes the filter.
func (f *Filter) Delete() error {
	defer f.close()
	if err := f.view.store.Delete(f.headerKey()); err != nil {
		return err
	}
	return deletePages(f.view.store, f.id, pagesFor(f.lines))
}

func (f *Filter) hash(item []byte) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(f.Seed)
	_, _ = digest.Write(item) // never fails
	return digest.Sum64()
}

// contains checks the layers from oldest to newest. After a miss, f.bits
// therefore holds a page of the newest layer, which Add needs next.
func (f *Filter) contains(hash uint64) (bool, error) {
	first := uint32(0)
	for _, l := range f.layers {
		if found, err := f.layerContains(first, l, hash); found || err != nil {
			return found, err
		}
		first += l.lines
	}
	return false, nil
}

func (f *Filter) layerContains(first uint32, l layer, hash uint64) (bool, error) {
	for range l.shape.Lines {
		line, err := f.line(first, l, hash)
		if err != nil || !l.singleLineShape().Contains(line, hash) {
			return false, err
		}
		hash = probe.Rehash(hash)
	}
	return true, nil
}

// singleLineShape returns the shape that sets an item's bits in one line.
// Applying it to each of the item's lines in turn sets the same bits as
// applying l.shape to the whole layer.
func (l layer) singleLineShape() probe.Shape { return probe.Shape{Lines: 1, Probes: l.shape.Probes} }

// line loads the line that hash selects in layer l, and returns it as a slice
// of f.bits. The argument first is the number of the layer's first line.
func (f *Filter) line(first uint32, l layer, hash uint64) ([]byte, error) {
	n := first + uint32(probe.Line(hash, int(l.lines)))
	if err := f.load(n / pageLines); err != nil {
		return nil, err
	}
	return f.bits[n%pageLines*probe.LineBytes:][:probe.LineBytes], nil
}

func (f *Filter) load(page uint32) error {
	if page == f.page {
		return nil
	}
	f.page = noPage
	bits, found, err := f.view.store.Get(f.pageKey(page))
	switch {
	case err != nil:
		return err
	case !found:
		bits = emptyPage[:]
	case len(bits) != pageBytes:
		return fmt.Errorf("key %x: %w page of %d bytes", f.key, ErrDamaged, len(bits))
	}
	f.page, f.bits = page, append(f.bits[:0], bits...)
	return nil
}

var emptyPage [pageBytes]byte

func (f *Filter) headerKey() []byte {
	f.key = appendHeaderKey(f.key[:0], f.name)
	return f.key
}

func (f *Filter) pageKey(page uint32) []byte {
	f.key = appendPageKey(f.key[:0], f.id, page)
	return f.key
}
