package compaction

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A Compaction replaces some tables with tables in Level. It is a Job that holds
// the store's tables, where a Job holds indexes.
//
// Only the engine can use it.
type Compaction struct {
	Reason string
	// Inputs holds runs, newest first. They include every table of Level that overlaps them.
	Inputs [][]*tree.Table
	Level  int
	// Move says that the one input can join Level as it is.
	Move bool
	// Drop says that the inputs are removed, and nothing replaces them.
	Drop bool
	// Purge says that the one input, which is in Level, also loses what newer tables hide of it.
	Purge bool
	// Join says that the inputs should become one table, so their index must not count towards TableBytes.
	// A merge knows only its size before compression, and might otherwise cut the same tables apart again.
	Join bool
	Output

	firstLevel     int // no input lies above it
	relocatedBytes uint64
}

// An Output says which files a flush or a compaction writes.
//
// Only the engine can use it.
type Output struct {
	BitsPerKey float64
	TableBytes uint64   // the size at which to start another table; 0 means never
	Cuts       [][]byte // keys at which a table must end
	MaxOverlap int      // how many tables of the next level a table may overlap; 0 means any number

	ValueFileBytes uint64 // the size at which to start another value file; 0 means never
	// The inputs' values move out of the value files whose numbers are in Relocate. They also
	// move out of files under SmallFileBytes, until SmallValueBytes of them have.
	Relocate                        map[uint64]bool
	SmallFileBytes, SmallValueBytes uint64
}

// Tables returns all the inputs.
func (c *Compaction) Tables() []*tree.Table { return slices.Concat(c.Inputs...) }

// Cost returns about how many bytes the compaction reads.
func (c *Compaction) Cost() uint64 {
	if c.Move || c.Drop {
		return 0
	}
	return tree.Size(c.Tables()) + c.relocatedBytes
}

// PlanFlush returns the output for a memtable of v that has keyCount keys within bounds, and writes of this size.
func (p *Picker) PlanFlush(v *tree.Version, bounds keys.Range, keyCount, bytes uint64) Output {
	out := Output{BitsPerKey: p.shapeOf(&v.Levels).flushBits(bounds, float64(keyCount), bytes), TableBytes: maxFileBytes(v.DataBytes())}
	p.sizeValueFiles(&out, v)
	return out
}
