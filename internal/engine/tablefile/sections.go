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
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// Sections gives access to the sections of one table, and is safe for concurrent use. It loads each when it
// is first needed, and keeps it while its account has room. The exported fields must not change after that.
type Sections struct {
	Owner   memory.Owner // of all that is loaded but the filters
	Cache   *cache.Cache // may be nil
	index   memory.Evictable[Index]
	filters [FilterKinds]filterSlot

	page.Reader
	// Properties is what the table's directory must say. If it is nil, LoadDirectory must come first, and sets it.
	Properties *Properties
	// Strict makes damage to any section an error; see rebuild.go.
	Strict bool
	Parts  block.PartIndex

	loadMu         sync.Mutex // held while loading any section, so that each is read once
	directory      atomic.Pointer[directory]
	tombstones     memory.Evictable[tombstones]
	references     memory.Evictable[references]
	fileReferences memory.Evictable[references] // without the blocks
	blockList      memory.Evictable[blockList]

	counts, tableLiveness, blockLiveness memory.Evictable[storedSection]

	// These are only for a damaged table, and are never evicted.
	rebuiltList  atomic.Pointer[blockList]
	noValueSlots atomic.Bool // the references cannot be rebuilt, and each attempt would read the whole file
	lossFilter   atomic.Pointer[bloom.TableFilter]

	blockBytes, longestBlock atomic.Uint64 // of the data blocks, once the index has been loaded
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
		return r.Corrupt(0, damage.ForeignTable)
	}
	dir.properties.Bounds = r.Properties.Bounds // one copy is enough, and keys may be long
	r.directory.Store(dir)
	return nil
}

// A section is the decoded form of one, on the heap.
type section[T any] interface {
	*T
	footprint() int // about how many bytes it takes
}

// A slotHolder is a section that has slots in the cache.
type slotHolder interface {
	slots(yield func(*cache.Slot) bool)
}

// load returns what place holds, and first fills it with what read returns if it is empty.
// It does not remember a failure, since the next read of the disk may succeed.
func load[T any, S section[T]](r *Sections, place *memory.Evictable[T], read func() (*T, error)) (*T, error) {
	if loaded := place.Load(); loaded != nil {
		return loaded, nil
	}
	r.loadMu.Lock()
	defer r.loadMu.Unlock()
	if loaded := place.Load(); loaded != nil {
		return loaded, nil
	}
	loaded, err := read()
	if err != nil {
		return nil, err
	}
	place.Store(&r.Owner, loaded, S(loaded).footprint(), func() {
		if holder, ok := any(loaded).(slotHolder); ok {
			r.Cache.Forget(holder.slots)
		}
	})
	return loaded, nil
}

// DropIndexes drops all that is loaded but the filters, and takes the table's blocks out of the cache.
// Reads of the file must fail by then, so that nothing is loaded again.
func (r *Sections) DropIndexes() {
	r.Owner.DropAll()
	r.Cache.Forget(r.Parts.Slots)
}

// Release frees all the memory of a table that nothing reads any more.
func (r *Sections) Release() {
	r.DropIndexes()
	for kind := range r.filters {
		r.filters[kind].leaveOut()
	}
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
	return nil, r.malformed(kind)
}

func (r *Sections) malformed(kind sectionKind) error {
	return r.badSection(kind, "malformed "+sectionNames[kind])
}

// extentOf returns where a section lies. The directory must be loaded.
func (r *Sections) extentOf(kind sectionKind) page.Extent { return r.directory.Load().sections[kind] }

func (r *Sections) badSection(kind sectionKind, reason string) error {
	return r.Corrupt(r.extentOf(kind).Offset, reason)
}

// tombstones is the section of range tombstones.
type tombstones struct {
	set   *rangedel.Set
	bytes int
}

func (t *tombstones) footprint() int { return t.bytes }

// RangeTombstones returns the table's range tombstones.
func (r *Sections) RangeTombstones() (*rangedel.Set, error) {
	if r.Properties.RangeTombstones == 0 {
		return nil, nil
	}
	t, err := load(r, &r.tombstones, func() (*tombstones, error) {
		return decodeSection(r, rangeTombstoneSection, r.decodeTombstones)
	})
	if err == nil {
		return t.set, nil
	}
	if flaw := damage.From(err); flaw != nil && !r.Strict {
		return nil, r.rangeLoss(r.Properties.Bounds, flaw)
	}
	return nil, err
}

func appendTombstones(dst []byte, tombstones []rangedel.Tombstone) []byte {
	for _, t := range tombstones {
		dst = base.AppendUints(base.AppendBytes(base.AppendBytes(dst, t.Start), t.End), t.Seq)
	}
	return dst
}

func (r *Sections) decodeTombstones(data []byte) *tombstones {
	var list []rangedel.Tombstone
	d := base.NewDecoder(data)
	for d.More() {
		list = append(list, rangedel.Tombstone{Range: keys.Range{Start: d.Bytes(), End: d.Bytes()}, Seq: r.Properties.SeqBase + d.Uint()})
	}
	if !d.Done() || len(list) == 0 {
		return nil
	}
	return &tombstones{rangedel.New(list), len(data) + rangedel.BytesEach*len(list)}
}

// BlockStats counts the blocks that were read from files and from the cache.
type BlockStats struct{ BlockReads, CacheHits atomic.Uint64 }
