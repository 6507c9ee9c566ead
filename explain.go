package siftdb

import (
	"errors"
	"time"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/read"
)

// A Trace is the path of one lookup.
type Trace struct {
	Steps []Step `json:"steps"` // in the order taken; the lookup ends where it finds the key
	Found bool   `json:"found"` // the key has a value
	// Reason is "found", "absent", "deleted", "expired" or "range deleted".
	Reason    string `json:"reason"`
	ValueSize int    `json:"value_size"`
	// ValueFile names the file that holds a large value. Explain does not read it, and Get does.
	ValueFile string    `json:"value_file,omitempty"`
	Expiry    time.Time `json:"expiry,omitzero"` // zero: never
}

// A Step is what a lookup did in one memtable, one run of level 0, or one deeper level.
type Step struct {
	Level int `json:"level"` // -1 for a memtable
	// Table is the file's name. It is empty for a memtable, and may be
	// for a run or a level none of whose tables spans the key.
	Table      string  `json:"table,omitempty"`
	Verdict    Verdict `json:"verdict"`
	Source     Source  `json:"source,omitempty"`       // empty if no block was needed
	BitsPerKey float64 `json:"bits_per_key,omitempty"` // of the table's filter
	// FilterKind is that of the table's filter, if BitsPerKey is not 0. JSON leaves out Bloom.
	FilterKind FilterKind `json:"filter_kind,omitzero"`
}

// A Verdict is how a Step ended.
type Verdict string

// The verdicts.
const (
	OutOfRange    Verdict = "out of range"
	FilterSaidNo  Verdict = "filter said no"
	FalsePositive Verdict = "false positive" // the filter said maybe, and the key was not there
	NotThere      Verdict = "not there"      // there was no filter to ask
	Found         Verdict = "found"          // a value or a tombstone
)

// A Source is where a Step got its block.
type Source string

// The sources.
const (
	FromCache Source = "cache"
	FromDisk  Source = "disk"
)

var reasons = [...]string{
	read.Absent: "absent", read.Found: "found", read.Deleted: "deleted",
	read.Expired: "expired", read.RangeDeleted: "range deleted",
}

// Explain looks key up as Get does, and says what each part of the store cost.
// An absent key is no error.
func (db *DB) Explain(key []byte) (Trace, error) {
	var steps []read.Step
	l := read.Lookup{Trace: &steps}
	err := db.lookup(key, &l)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Trace{}, err
	}
	trace := Trace{Steps: make([]Step, len(steps)), Found: err == nil, Reason: reasons[l.Outcome], ValueSize: l.Size, Expiry: expiryTime(l.Expires, l.Expiry)}
	if f := l.Separated.File; f != nil {
		trace.ValueFile = layout.Values.Name(f.Number)
	}
	for i, s := range steps {
		trace.Steps[i] = db.explainStep(s)
	}
	return trace, nil
}

func (db *DB) explainStep(s read.Step) Step {
	step, filtered := Step{Level: s.Level}, s.Level < 0
	if s.Table != nil {
		step.Table = layout.Table.Name(s.Table.Number)
		if filtered = db.tree.Filtered(s.Table); filtered {
			step.BitsPerKey, step.FilterKind = s.Table.BitsPerKey(), filterKind(s.Table.Filter.IsRibbon())
		}
		if s.Cached {
			step.Source = FromCache
		} else if s.Searched {
			step.Source = FromDisk
		}
	}
	switch {
	case s.Present:
		step.Verdict = Found
	case s.OutOfRange:
		step.Verdict = OutOfRange
	case !filtered:
		step.Verdict = NotThere
	case s.Searched:
		step.Verdict = FalsePositive
	default:
		step.Verdict = FilterSaidNo
	}
	return step
}
