// Package compaction decides which tables of an LSM tree to merge next, and how
// many filter bits each run gets. It is the store's own compaction.
//
// On its own, a [Planner] makes those plans for a tree that the caller describes:
// see [Planner.Next] and [Planner.FilterBits]. It touches no file, so it suits
// simulations, sizing, and engines built from packages memtable and sstable.
//
// Level 0 holds flushed memtables, which may overlap. Every deeper
// level is one run: its tables share no key. The last level holds most of
// the data, and the others' sizes follow from its size.
//
// Plans are always sound, but a later release may choose better ones. Names that
// are marked as only for the engine may change in any release.
package compaction

import (
	"cmp"
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// LastLevel is the deepest level.
const LastLevel = tree.LastLevel

// Config holds the store's options that bear on plans. The zero value is its defaults.
type Config struct {
	// MemtableSize is the bytes of one flush, by default 16 MiB. Table and level sizes follow it.
	MemtableSize int64
	// BitsPerKey is the filters' mean over the whole tree, up to 64. The default is 10.
	BitsPerKey float64
	// Uniform gives every run the same bits a key.
	Uniform bool
}

// A Planner holds no state but its Config, and is safe for concurrent use.
type Planner struct{ picker Picker }

// New returns a planner.
func New(c Config) (*Planner, error) {
	switch {
	case c.MemtableSize < 0:
		return nil, errors.New("compaction: MemtableSize is negative")
	case !(c.BitsPerKey >= 0 && c.BitsPerKey <= base.MaxBitsPerKey):
		return nil, errors.New("compaction: BitsPerKey must be between 0 and 64")
	}
	// The store bounds its jobs by splitting tables at keys of its choice, which a Job cannot express.
	return &Planner{Picker{
		memtableBytes: uint64(cmp.Or(c.MemtableSize, base.DefaultMemtableSize)),
		bitsPerKey:    cmp.Or(c.BitsPerKey, base.DefaultBitsPerKey), uniform: c.Uniform, limits: noLimits,
	}}, nil
}

// A Job replaces some tables with tables in Level.
type Job struct {
	// Reason says in a few words why the job is due.
	Reason string
	// Inputs holds indexes of the tables given to Next. Where several have a
	// key, the first of them has its latest value.
	Inputs []int
	Level  int
	// Move says that the one input can join Level as it is. The fields below are then 0.
	Move bool
	// TableBytes is the size at which to end one output and start another.
	TableBytes uint64
	// BitsPerKey is for the outputs' filters.
	BitsPerKey float64
}

// Next returns the most urgent job, or nil if none is due. The tables of level 0
// must come newest first; others may come in any order. It fails if the tables
// do not form a valid tree.
//
// Next chooses as the store does for the jobs that keep its tree in shape, with one
// difference: the store also splits a table that overlaps very many others before it merges it.
func (p *Planner) Next(tables []Table) (*Job, error) {
	levels, err := arrange(tables)
	if err != nil {
		return nil, err
	}
	due := p.picker.Pick(&tree.Version{Levels: *levels}, new(snapshot.Readers), nil, Budget{})
	if due == nil {
		return nil, nil
	}
	job := &Job{Reason: due.Reason, Level: due.Level, Move: due.Move, TableBytes: due.TableBytes, BitsPerKey: due.BitsPerKey}
	for _, t := range due.Tables() {
		job.Inputs = append(job.Inputs, int(t.Number))
	}
	return job, nil
}

// FilterBits returns the bits a key for each run of a tree whose runs hold
// these numbers of keys. Smaller runs get more, because that wastes the fewest
// reads for the memory.
func (p *Planner) FilterBits(runKeys ...uint64) []float64 { return p.picker.FilterBits(runKeys...) }
