package read

import (
	"slices"

	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A SeparatedValue says where a lookup has found the handle of a value, and where that leads.
type SeparatedValue struct {
	File   *tree.ValueFile // nil if the value is not separated
	handle tablefile.ValueHandle
	table  *tree.Table
	block  int
}

// appendSeparated appends the value of key to dst. It reports whether it had to read the file.
func (v version) appendSeparated(dst, key []byte, s *SeparatedValue, l *Lookup) (_ []byte, read bool, err error) {
	dst, cached, err := s.File.Reader.AppendCached(dst, key, &s.handle, s.table.Sections, s.block)
	if c := &v.Tree.Counters[l.stripe]; cached {
		c.CacheHits.Add(1)
	} else {
		c.ValueReads.Add(1)
	}
	return dst, !cached, err
}

// ReadValue replaces the handle in Newest with the value. If that fails, the scan stops.
func (s *Scan) ReadValue() bool {
	var h tablefile.ValueHandle
	file, err := s.version.ValueFileOf(&s.Newest, &h)
	if err == nil {
		s.version.Tree.Counters[cpu.CurrentStripe()].ValueReads.Add(1)
		s.value, err = file.Reader.Append(s.value[:0], s.Key, &h)
	}
	if err != nil {
		s.Key, s.Err = nil, s.version.NoteDamage(err)
		return false
	}
	s.Newest.Value, s.Newest.Separated = slices.Clip(s.value), false
	return true
}
