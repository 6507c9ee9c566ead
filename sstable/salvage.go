package sstable

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
)

// All calls yield with the newest version of each key in the intact blocks, in
// order, until it returns false. The arguments are valid only during the call.
func (s *FileScan) All(yield func(key []byte, v *entry.Version) bool) error {
	var v entry.Version
	return s.entries(func(key, versions []byte) bool {
		v.Pick(versions, entry.MaxSeq) // The scan found them well formed.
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
			if versions, _ = v.Decode(versions); v.Separated && !yield(key, &v) {
				return false
			}
		}
		return true
	})
}

func (s *FileScan) entries(yield func(key, versions []byte) bool) error {
	var buf blockBuffers
	var b block
	var key []byte
	for _, e := range s.intact {
		if err := s.unloaded.readBlock(e, &buf, &b); err != nil {
			return err
		}
		for i := range b.len() {
			if key = keyAt(key, &b, i); !yield(key, b.versionsOf(i)) {
				return nil
			}
		}
	}
	return nil
}

// findBlocks searches a table's bytes, for lack of its index. It finds
// the blocks up to the first damaged one, and reports whether those are all of
// them. The result has no separators.
func (r *Reader) findBlocks(data []byte) (x *index, complete bool) {
	x = &index{blocks: []blockLocation{{}}}
	var buffer []byte
	for offset := 0; ; {
		if dir := r.directory.Load(); dir != nil && dir.sections[indexSection].offset == uint64(offset) {
			return x, true
		}
		length := pageLength(data[offset:])
		page := decodePage(data[offset:][:length], &buffer)
		if isIndex := offset > 0 && decodeIndex(page, uint64(offset)) != nil; isIndex || !prepareBlock(bytes.Clone(page)) {
			return x, isIndex
		}
		offset += length
		x.blocks = append(x.blocks, blockLocation{offset: uint64(offset)})
	}
}

// pageLength returns the length of the page that data starts with, or 0. A page
// ends where a valid compression byte is followed by the checksum of all bytes so far.
func pageLength(data []byte) int {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	sum, summed := uint32(0), 0
	for end := 2; end+base.ChecksumBytes <= len(data); end++ {
		if compression := Compression(data[end-1]); compression < Snappy || compression > NoCompression {
			continue
		}
		sum, summed = crc32.Update(sum, castagnoli, data[summed:end]), end
		if sum == binary.LittleEndian.Uint32(data[end:]) {
			return end + base.ChecksumBytes
		}
	}
	return 0
}
