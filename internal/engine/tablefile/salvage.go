package tablefile

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
)

// All calls yield with the newest version of each key in the intact blocks, in
// order, until it returns false. The arguments are valid only during the call.
func (s *FileScan) All(yield func(key []byte, v *entry.Version) bool) error {
	var v entry.Version
	return s.entries(func(key, versions []byte) bool {
		v.Pick(versions, entry.MaxSeq) // The scan found them well formed.
		v.Seq += s.SeqBase
		return yield(key, &v)
	})
}

// Separated is All for every version, old or new, whose value is in a value file.
func (s *FileScan) Separated(yield func(key []byte, v *entry.Version) bool) error {
	if !s.hasHandles {
		return nil
	}
	var v entry.Version
	return s.entries(func(key, versions []byte) bool {
		for versions != nil {
			versions, _ = v.Decode(versions)
			v.Seq += s.SeqBase
			if v.Separated && !yield(key, &v) {
				return false
			}
		}
		return true
	})
}

func (s *FileScan) entries(yield func(key, versions []byte) bool) error {
	var buf page.Buffers
	var b block.Block
	var key []byte
	for _, e := range s.intact {
		data, _, err := block.Read(&s.pages, e, &buf)
		if err != nil {
			return err
		}
		b.Open(data)
		for i := range b.Len() {
			if key = b.Key(key, i); !yield(key, b.Versions(i)) {
				return nil
			}
		}
	}
	return nil
}

// findBlocks searches a table's bytes, for lack of its index. It finds
// the blocks up to the first damaged one, and reports whether those are all of
// them. The result has no separators.
func (r *Sections) findBlocks(data []byte) (l *blockList, complete bool) {
	l = &blockList{offsets: []uint64{0}}
	var buffer []byte
	for offset := 0; ; {
		if dir := r.directory.Load(); dir != nil && dir.sections[indexSection].Offset == uint64(offset) {
			return l, true
		}
		length := page.Length(data[offset:])
		decoded := page.Decode(data[offset:][:length], &buffer)
		if indexed, _ := checkIndex(decoded, uint64(offset)); indexed > 0 || !block.Prepare(bytes.Clone(decoded)) {
			return l, indexed > 0
		}
		offset += length
		l.offsets = append(l.offsets, uint64(offset))
	}
}
