package reserve

import (
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

const (
	// leastStoreBytes is the size under which a store keeps no reserve.
	leastStoreBytes = 128 << 10
	// smallStoreBytes is the size under which a store keeps room to flush only a 16th of itself, and so does not double in size.
	// The room then grows by degrees, since a deletion would be refused if it leapt beyond what the disk has.
	smallStoreBytes = 2 << 20
	// smallFilesBytes is room for a new log and a small table, in whole blocks.
	smallFilesBytes = 32 << 10
	// longestStep bounds Need.Step.
	longestStep = 32 << 10
	// keyBytes is about how much more a key may take in a table than in a log.
	keyBytes = 8
)

// A Need is the size that a reserve should have.
type Need struct {
	Work  uint64 // the working room
	Total uint64 // the working room once Step has been committed, and the room for deletions
	Step  uint64 // how many more bytes may be committed before the next look at the reserve
}

// Need returns the size for the store as it will be once the active log has grown by pending bytes.
func (r *Reserve) Need(pending int) Need { return r.need(pending, growth{}) }

// A growth is the size of some new files, and of the largest of each kind.
type growth struct{ bytes, table, valueFile uint64 }

// NeedWith returns the size for the store as it will be once it has these files too.
func (r *Reserve) NeedWith(tables []*tree.Table, valueFiles []manifest.ValueFile) Need {
	var g growth
	for _, t := range tables {
		g.bytes, g.table = g.bytes+t.Size, max(g.table, t.Size)
	}
	for _, f := range valueFiles {
		g.bytes, g.valueFile = g.bytes+f.Size, max(g.valueFile, f.Size)
	}
	return r.need(0, g)
}

func (r *Reserve) need(pending int, g growth) Need {
	v := r.tree.Current()
	store, spare := v.DataBytes()+g.bytes+uint64(pending), r.Spare.Load()
	if store < leastStoreBytes && spare == 0 {
		return Need{Step: leastStoreBytes - store}
	}
	deletions := min(store/64, r.tree.MemtableBytes) + spare
	step := min(deletions, longestStep)
	if r.Buffered.Load() {
		deletions += base.LogBufferBytes
	}
	return Need{r.workingRoom(v, uint64(pending), g), r.workingRoom(v, uint64(pending)+step, g) + deletions, step}
}

func (r *Reserve) workingRoom(v *tree.Version, pending uint64, g growth) uint64 {
	t, store := r.tree, v.DataBytes()+g.bytes+pending
	// Each flush frees its log, and so makes room for the next. A write that is larger than a memtable gets no more than one.
	var flush uint64
	for _, mem := range v.Memtables {
		logged := uint64(mem.Size())
		if mem == v.Active() {
			logged += pending
		}
		flush = max(flush, min(logged, t.MemtableBytes)+keyBytes*uint64(mem.Writes()))
	}
	if r.Spare.Load() == 0 {
		flush = min(flush, store/16+2*(store-min(store, smallStoreBytes)))
	}
	// No file is written much larger than a 16th of the store, but the store may have shrunk since.
	rewrite := min(max(v.LargestTableBytes, g.table)+max(v.LargestValueFileBytes, g.valueFile), store/8)
	return flush + rewrite + min(smallFilesBytes+2*t.ManifestBytes.Load()+t.HistoryBytes.Load(), store/16)
}
