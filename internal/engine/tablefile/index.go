package tablefile

import (
	"unsafe"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	// partitionBlocks is how many blocks a partition of an index has.
	partitionBlocks = 128
	// bytesPerBlock is a generous guess at what an index takes, for when it has not been built yet.
	bytesPerBlock = 64
)

// An Index finds a key's block among some consecutive blocks of a table. It holds their slots in the cache, so they leave the cache with it.
//
// While memory is plentiful a table has one Index, which is quickest. Otherwise that is only a root, which leads to partitions that are loaded
// and evicted one by one. The partitions are cut when the root is loaded, so the file need not know of them.
type Index struct {
	separators keys.Index      // between the blocks, or else between the partitions
	blocks     []blockLocation // has one extra element, which marks where the last block ends
	first      int             // the number of blocks[0]
	count      int             // of the table's blocks
	partitions []partition     // in place of blocks, in a root; has one extra element too
}

type blockLocation struct {
	offset uint64
	slot   cache.Slot
}

type partition struct {
	loaded          memory.Evictable[Index]
	start, checksum uint32 // of its entries in the decoded section
	offset          uint64 // of its first block
}

// Len returns the number of blocks in the whole table.
func (x *Index) Len() int { return x.count }

// Has reports whether block number is one of those in x.
func (x *Index) Has(number int) bool { return x.first <= number && number < x.first+len(x.blocks)-1 }

// Extent returns where the blocks numbered [from, to) lie in the file.
func (x *Index) Extent(from, to int) page.Extent {
	return page.Extent{Offset: x.offset(from), Length: x.offset(to) - x.offset(from)}
}

func (x *Index) offset(number int) uint64 { return x.blocks[number-x.first].offset }

// Slot returns the cache's slot for block number.
func (x *Index) Slot(number int) *cache.Slot { return &x.blocks[number-x.first].slot }

// Locate returns the number of the block where key belongs.
func (x *Index) Locate(key []byte) int {
	return x.first + x.separators.RankWithPrefetch(key, func(first int) {
		cpu.Prefetch(x.blocks[first:min(first+keys.Group+2, len(x.blocks))])
	})
}

func (x *Index) footprint() int {
	arrays := len(x.blocks)*int(unsafe.Sizeof(blockLocation{})) + len(x.partitions)*int(unsafe.Sizeof(partition{}))
	return int(unsafe.Sizeof(*x)) + arrays + x.separators.Bytes()
}

func (x *Index) slots(yield func(*cache.Slot) bool) {
	for i := range x.blocks {
		if !yield(&x.blocks[i].slot) {
			return
		}
	}
}

// newIndex returns the Index of l, whose blocks are numbered from first on, in a table of count blocks.
func newIndex(l *blockList, first, count int) *Index {
	x := &Index{separators: keys.NewIndex(l.separators), blocks: make([]blockLocation, len(l.offsets)), first: first, count: count}
	for i, offset := range l.offsets {
		x.blocks[i].offset = offset
	}
	return x
}

// newRoot cuts a well-formed index of count blocks into partitions.
func newRoot(data []byte, count int) *Index {
	partitions := make([]partition, (count+partitionBlocks-1)/partitionBlocks+1)
	separators := make([][]byte, len(partitions)-1)
	d := base.NewDecoder(data)
	for i := range separators {
		p, next := &partitions[i], &partitions[i+1]
		p.loaded.IsPartition, next.offset = true, p.offset
		for range min(partitionBlocks, count-i*partitionBlocks) {
			next.offset += d.Uint()
			separators[i] = d.Bytes()
		}
		next.start = uint32(len(data) - d.Len())
		p.checksum = base.Checksum(data[p.start:next.start])
	}
	return &Index{separators: keys.NewIndex(separators[:len(separators)-1]), count: count, partitions: partitions}
}

// IndexOfKey returns the Index that has the block where key belongs. The table must have keys.
func (r *Sections) IndexOfKey(key []byte) (*Index, error) {
	x, err := r.root()
	for err == nil && x.partitions != nil {
		x, err = r.descend(x, x.separators.Rank(key))
	}
	return x, err
}

// IndexOfBlock returns the Index that has block number.
func (r *Sections) IndexOfBlock(number int) (*Index, error) {
	x, err := r.root()
	for err == nil && x.partitions != nil {
		x, err = r.descend(x, number/partitionBlocks)
	}
	if err == nil && !x.Has(number) { // the index has since been rebuilt, up to a damaged block
		return nil, r.Corrupt(0, "the index and a data block are damaged")
	}
	return x, err
}

// LastIndex returns the Index that has the last block. The table must have keys.
func (r *Sections) LastIndex() (*Index, error) {
	x, err := r.root()
	if err != nil {
		return nil, err
	}
	return r.IndexOfBlock(x.count - 1)
}

// Locate returns the number of the only block that may hold key. The table must have keys.
func (r *Sections) Locate(key []byte) (int, error) {
	x, err := r.IndexOfKey(key)
	if err != nil {
		return 0, err
	}
	return x.Locate(key), nil
}

// PrefetchBlock starts to load the memory that a lookup in block number will need.
func (r *Sections) PrefetchBlock(number int) {
	if x, err := r.IndexOfBlock(number); err == nil { // the lookup reports an error
		r.Cache.Prefetch(x.Slot(number))
	}
}

// ReadaheadBlock starts to read block number from the disk, unless the cache has it.
func (r *Sections) ReadaheadBlock(number int) {
	if x, err := r.IndexOfBlock(number); err == nil && !r.Cache.Has(x.Slot(number)) {
		r.Readahead(x.Extent(number, number+1))
	}
}

func (r *Sections) root() (*Index, error) {
	if x := r.index.Load(); x != nil {
		return x, nil
	}
	return load(r, &r.index, func() (*Index, error) {
		if r.rebuiltList.Load() != nil {
			return r.rebuildIndex()
		}
		x, err := decodeSection(r, indexSection, r.decodeIndex)
		if r.canDoWithout(err) {
			return r.rebuildIndex()
		}
		return x, err
	})
}

// decodeIndex returns nil unless data is well formed.
func (r *Sections) decodeIndex(data []byte) *Index {
	count, longest := checkIndex(data, r.extentOf(indexSection).Offset)
	if count == 0 {
		return nil
	}
	r.blockBytes.Store(r.extentOf(indexSection).Offset)
	r.longestBlock.Store(longest)
	if count > partitionBlocks && !r.Owner.Account.IsRoomy(count*bytesPerBlock) {
		return newRoot(data, count)
	}
	return newIndex(decodeBlockList(data, count, 0), 0, count)
}

// descend returns partition i of root. If that has been damaged since the root was read, it returns a rebuilt index.
func (r *Sections) descend(root *Index, i int) (*Index, error) {
	x, err := load(r, &root.partitions[i].loaded, func() (*Index, error) { return r.readPartition(root, i) })
	if r.canDoWithout(err) {
		r.index.Forget(root)
		return load(r, &r.index, r.rebuildIndex)
	}
	return x, err
}

func (r *Sections) readPartition(root *Index, i int) (*Index, error) {
	buffers := page.NewBuffers()
	defer buffers.Recycle()
	p, end, e := &root.partitions[i], root.partitions[i+1].start, r.extentOf(indexSection)
	isCompressed := e.Length != uint64(root.partitions[len(root.partitions)-1].start)+page.TrailerBytes
	if !isCompressed {
		e = page.Extent{Offset: e.Offset + uint64(p.start), Length: uint64(end - p.start)}
	}
	data := page.Sized(&buffers.Stored, int(e.Length))
	if err := r.ReadAt(data, e.Offset); err != nil {
		return nil, err
	}
	if isCompressed {
		whole := page.Decode(data, &buffers.Decoded)
		data = whole[min(int(p.start), len(whole)):min(int(end), len(whole))]
	}
	if base.Checksum(data) != p.checksum {
		return nil, r.badSection(indexSection, "the index fails its checksum")
	}
	first := i * partitionBlocks
	return newIndex(decodeBlockList(data, min(partitionBlocks, root.count-first), p.offset), first, root.count), nil
}
