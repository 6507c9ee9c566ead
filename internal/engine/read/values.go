package read

import (
	"slices"

	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A SeparatedValue says where a lookup has found the handle of a value, and where that leads.
type SeparatedValue struct {
	File   *tree.ValueFile // nil if the value is not separated
	handle valuefile.Handle
	table  *tree.Table
	block  int
}

// appendSeparated appends the value of key to dst, through the block cache. It reports whether it had to read the file.
func (v version) appendSeparated(dst, key []byte, s *SeparatedValue, l *Lookup) (_ []byte, read bool, err error) {
	slot, err := s.table.Sections.ValueSlot(s.block, &s.handle)
	if err != nil {
		return dst, false, err
	}
	counters := &v.Tree.Counters[l.stripe]
	if slot != nil {
		if value, pin := v.Tree.Cache.Get(slot, l.stripe); value != nil {
			defer pin.Leave()
			counters.CacheHits.Add(1)
			return append(dst, value...), false, nil
		}
	}
	counters.ValueReads.Add(1)
	whole, err := s.File.Reader.Append(dst, key, &s.handle)
	if err == nil && slot != nil {
		v.Tree.Cache.Offer(slot, whole[len(dst):])
	}
	return whole, true, err
}

// ReadValue replaces the handle in Newest with the value. If that fails, the scan stops.
func (s *Scan) ReadValue() bool {
	var h valuefile.Handle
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
