package block

import (
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
)

const (
	// minPartedVersions is the number of versions from which a large block is read in parts.
	minPartedVersions = 4
	// maxCompressedPartedBytes bounds what a reader decompresses to get one of those parts.
	maxCompressedPartedBytes = 64 << 10
)

// CompressionFor returns how to store the block of an entry of size bytes. One of many versions
// is left uncompressed, however large it is, so that a reader can fetch one part of it.
func CompressionFor(versions []entry.Version, size int, usual page.Compression) page.Compression {
	if len(versions) >= minPartedVersions && size > maxCompressedPartedBytes {
		return page.NoCompression
	}
	return usual
}

// Parts indexes a block that holds many versions of one key, which open snapshots
// can make very large. It is built when the block is first read. From then on the block
// is read and cached in parts of a few kilobytes, each a whole number of versions.
//
// The first part, which has the key and the newest versions, stands in for the
// block, and uses the block's slot in the cache. So a reader asks for the Parts only
// if it runs off the end of that part.
type Parts struct {
	List       []Part // newest first
	Compressed bool   // the page must be read whole
}

// A Part is some versions of one key.
type Part struct {
	OldestSeq  uint64
	Start, End uint32 // in the decoded block
	Checksum   uint32 // since the page's checksum covers only the whole
	Slot       cache.Slot
}

// A PartIndex holds the Parts of those blocks of a table that have any. It is safe for concurrent use.
type PartIndex struct {
	byBlock atomic.Pointer[sync.Map] // from a block's number to its *Parts; nil until there is one
}

// Of returns the Parts of block number, or nil.
func (s *PartIndex) Of(number int) *Parts {
	byBlock := s.byBlock.Load()
	if byBlock == nil {
		return nil
	}
	found, _ := byBlock.Load(number)
	h, _ := found.(*Parts)
	return h
}

// Slots yields the Slots of all the parts.
func (s *PartIndex) Slots(yield func(*cache.Slot) bool) {
	byBlock := s.byBlock.Load()
	if byBlock == nil {
		return
	}
	for _, found := range byBlock.Range {
		parts := found.(*Parts).List
		for i := range parts {
			if !yield(&parts[i].Slot) {
				return
			}
		}
	}
}

// FirstPart takes block number, both decoded and as stored, and returns what stands in
// for it: all of data, unless it needs Parts. The owner counts their memory.
func (s *PartIndex) FirstPart(owner *memory.Owner, number int, data, stored []byte) []byte {
	if len(data) <= 2*TargetBytes {
		return data
	}
	h := s.Of(number)
	if h == nil {
		parts := cutParts(data)
		if parts == nil {
			return data
		}
		const listBytes, partBytes = 128, 32
		h = &Parts{parts, page.Compression(stored[len(stored)-page.TrailerBytes]) != page.NoCompression}
		s.byBlock.CompareAndSwap(nil, new(sync.Map))
		if _, lost := s.byBlock.Load().LoadOrStore(number, h); !lost {
			owner.Hold(listBytes + partBytes*cap(parts))
		}
	}
	return data[:h.List[0].End]
}

// cutParts returns the parts of a decoded block, or nil unless it holds
// many well-formed versions of one key.
func cutParts(data []byte) (parts []Part) {
	var b Block
	b.Open(data)
	if b.Len() > 1 {
		return nil
	}
	var v entry.Version
	count, start := 0, 0 // of the versions so far, and of the last part
	for rest := b.versions; rest != nil; count++ {
		from := len(data) - len(rest)
		var ok bool
		if rest, ok = v.Decode(rest); !ok {
			return nil
		}
		to := len(data) - len(rest)
		if count == 0 {
			parts = append(parts, Part{})
		} else if to-start > TargetBytes {
			parts, start = append(parts, Part{Start: uint32(from)}), from
		}
		last := &parts[len(parts)-1]
		last.OldestSeq, last.End = v.Seq, uint32(to)
	}
	if count < minPartedVersions {
		return nil
	}
	for i := range parts {
		s := &parts[i]
		s.Checksum = base.Checksum(data[s.Start:s.End])
	}
	return parts
}
