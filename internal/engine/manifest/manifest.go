// Package manifest reads and writes the file that says which logs, tables and value files
// make up a store.
//
// The file always holds one whole state, and is replaced by a rename. So its size
// depends only on the number of tables, and a crash cannot leave it half written:
// any flaw in it is damage.
package manifest

import (
	"cmp"
	"iter"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Levels is the number of levels in a tree.
const Levels = 7

// A merge resolves the order of an ingestion's writes, so what is left needs only two sequence numbers. The range
// tombstones get the first, and so hide none of the keys, which get the second. These count from its tables' SeqBase.
const (
	IngestedRangeSeq = iota
	IngestedKeySeq
	IngestionSeqs
)

// State is a store, as the manifest describes it.
type State struct {
	Settings   Settings
	NextNumber uint64 // above the number of every file named here
	FlushedSeq uint64 // of the last write that has been flushed to a table
	// Logs are oldest first. If the last one's synced length is 0, it may still be blank.
	Logs []Log
	// Tables holds level 0 newest first, and each deeper level in key order.
	Tables     [Levels][]*Table
	ValueFiles []ValueFile // in order of their numbers
	Clock      []Reading   // what the store remembers of its clock
	// Losses is the damage that compactions have met, and that may still change the result of a read.
	Losses []*damage.Loss
	// StaleHistory says that the file HISTORY may not account for every write. Only
	// a manifest of version 1 or 2 can say so, and Encode does not store it.
	StaleHistory bool
}

// Settings are the options that a store remembers.
type Settings struct {
	Compression page.Compression
	BitsPerKey  float64
	Uniform     bool
	PrefixRule  keys.Rule
	Ribbon      bool // new tables get Ribbon filters
	// RangeBitsPerKey, unless 0, gives tables range filters.
	RangeBitsPerKey float64
	// LargeValueSize is the length from which a value is separated, or 0 for the
	// default. NeverLarge is above the length of any value.
	LargeValueSize int
}

// NeverLarge is the LargeValueSize of a store that keeps all values in its tables.
const NeverLarge = entry.MaxValueSize + 1

// LargeValueBytes returns LargeValueSize, or else the default.
func (s *Settings) LargeValueBytes() int { return cmp.Or(s.LargeValueSize, base.DefaultLargeValueSize) }

// Defaults are the settings of a new store.
var Defaults = Settings{Compression: page.Snappy, BitsPerKey: base.DefaultBitsPerKey}

// A Log is a log's number, and a length up to which it is known to be synced.
type Log struct {
	Number uint64
	Synced int64
	Key    *crypt.FileKey
}

// A Reading says that the store's clock showed Time, in Unix milliseconds, when the writes up to
// Seq had been made. Those of them that expire by that time stay expired if the clock steps back.
// In a list of readings, the sequence numbers rise and the times fall.
type Reading struct {
	Seq  uint64
	Time int64
}

// A Table describes a table file.
type Table struct {
	Number, Size uint64
	Key          *crypt.FileKey
	tablefile.Properties
}

// Weight returns the table's size together with what it refers to in value files.
func (t *Table) Weight() uint64 { return t.Size + t.ValueBytes }

// A ValueFile describes a file of separated values.
type ValueFile struct {
	Number, Size uint64
	Key          *crypt.FileKey
	Live         uint64           // the bytes that the tables refer to
	Compression  page.Compression // the store's, when the file was written
	Shortest     int              // the length of its shortest value
	Bounds       keys.Range       // holds the keys of all its values; the zero Range holds every key
}

// Garbage returns the bytes of the values that no table refers to.
func (f *ValueFile) Garbage() uint64 {
	content := f.Key.PlainSize(f.Size)
	return content - min(f.Live+base.ValueFooterBytes, content)
}

// NewNumber returns a number for a new file.
func (s *State) NewNumber() uint64 {
	s.NextNumber++
	return s.NextNumber - 1
}

// ImmutableFiles yields the name and the size of each table and value file.
func (s *State) ImmutableFiles() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, t := range slices.Concat(s.Tables[:]...) {
			if !yield(layout.Table.Name(t.Number), t.Size) {
				return
			}
		}
		for _, f := range s.ValueFiles {
			if !yield(layout.Values.Name(f.Number), f.Size) {
				return
			}
		}
	}
}

// fileKeys yields the number of each file, and the place of its key.
func (s *State) fileKeys(yield func(number uint64, key **crypt.FileKey) bool) {
	more := true
	for i := range s.Logs {
		more = more && yield(s.Logs[i].Number, &s.Logs[i].Key)
	}
	for i := range s.ValueFiles {
		more = more && yield(s.ValueFiles[i].Number, &s.ValueFiles[i].Key)
	}
	for _, t := range slices.Concat(s.Tables[:]...) {
		more = more && yield(t.Number, &t.Key)
	}
}

// ImmutableBytes returns the size of the tables and value files.
func (s *State) ImmutableBytes() (total uint64) {
	for _, size := range s.ImmutableFiles() {
		total += size
	}
	return total
}

// AgreesWith reports whether s and other describe each file that both list in the same way.
func (s *State) AgreesWith(other *State) bool {
	own := s.descriptions()
	for name, theirs := range other.descriptions() {
		if ours, listed := own[name]; listed && (ours.size != theirs.size || ours.properties != theirs.properties || !ours.key.Equal(theirs.key)) {
			return false
		}
	}
	return true
}

// A description is what never changes of a table or a value file.
type description struct {
	size       uint64
	key        *crypt.FileKey
	properties string
}

func (s *State) descriptions() map[string]description {
	byName := map[string]description{}
	for _, t := range slices.Concat(s.Tables[:]...) {
		byName[layout.Table.Name(t.Number)] = description{t.Size, t.Key, string(t.Append(nil))}
	}
	for _, f := range s.ValueFiles {
		byName[layout.Values.Name(f.Number)] = description{size: f.Size, key: f.Key}
	}
	return byName
}
