package block

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/siftdb/siftdb/internal/base/keys"
)

const (
	// TargetBytes is the size at which a block of short keys is full.
	TargetBytes = 4096
	// longPrefixBytes is the length from which a shared prefix makes room for more entries.
	longPrefixBytes = 32
)

// entryBytesLimit returns the room for entries in a block whose keys share a long
// prefix. The room grows with the prefix, which the block and the index both repeat.
func entryBytesLimit(shared int) int { return min(TargetBytes+2*shared, math.MaxUint16) }

// MaxSharedBytes returns about the most that a stored block of several entries
// takes, if one of them has a key of keyBytes.
func MaxSharedBytes(keyBytes int) int { return keyBytes + entryBytesLimit(keyBytes) + 64 }

// A Builder collects one block at a time. The zero Builder is empty.
type Builder struct {
	slots    []slot
	first    []byte // the first key
	shared   int    // how much of first all the keys start with
	keyBytes int    // the length of all the keys
	suffixes []byte
	versions []byte
	last     []byte // the result of LastKey
}

// A slot says where an entry starts in suffixes and in versions. Its suffix is the key
// without the prefix that was shared when the key was added.
type slot struct{ shared, suffix, versions int }

// Add appends key, which must be greater than the last, to a block that is not full.
func (b *Builder) Add(key, versions []byte) {
	if b.Empty() {
		b.first, b.shared = append(b.first[:0], key...), min(len(key), math.MaxUint16)
	}
	b.shared, b.keyBytes = b.sharedWith(key), b.keyBytes+len(key)
	b.slots = append(b.slots, slot{b.shared, len(b.suffixes), len(b.versions)})
	b.suffixes = append(b.suffixes, key[b.shared:]...)
	b.versions = append(b.versions, versions...)
}

// sharedWith returns the length of the shared prefix once key is added.
func (b *Builder) sharedWith(key []byte) int {
	if bytes.HasPrefix(key, b.first[:b.shared]) {
		return b.shared
	}
	return keys.SharedPrefixLen(b.first, key)
}

// Empty reports whether the block has no key.
func (b *Builder) Empty() bool { return len(b.slots) == 0 }

// Full reports whether the block should be finished before key is added, whose entry
// takes size bytes with the key. A large entry gets a block of its own, so that reading
// its neighbours stays cheap.
func (b *Builder) Full(key []byte, size int) bool {
	size += slotBytes*len(b.slots) + b.keyBytes + len(b.versions)
	if b.Empty() || size <= TargetBytes {
		return false
	}
	shared := b.sharedWith(key)
	return shared < longPrefixBytes || size-shared*(len(b.slots)+1) > entryBytesLimit(shared)
}

// LastKey returns the key added last. The bytes are valid until the next call.
func (b *Builder) LastKey() []byte {
	b.last = b.appendKey(b.last[:0], len(b.slots)-1, 0)
	return b.last
}

// appendKey appends key i, without its first skip bytes, which all keys must share.
func (b *Builder) appendKey(dst []byte, i, skip int) []byte {
	s, end := b.slots[i], len(b.suffixes)
	if i+1 < len(b.slots) {
		end = b.slots[i+1].suffix
	}
	return append(append(dst, b.first[skip:s.shared]...), b.suffixes[s.suffix:end]...)
}

// Finish appends the block, which must not be empty, to dst, and starts another.
func (b *Builder) Finish(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, uint16(len(b.slots)))
	dst = binary.LittleEndian.AppendUint16(dst, uint16(b.shared))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(b.keyBytes-b.shared*len(b.slots)))
	for i, next := range b.slots[1:] {
		s := b.slots[i]
		dst = binary.LittleEndian.AppendUint32(dst, uint32(s.shared-b.shared+next.suffix-s.suffix)|uint32(next.versions-s.versions)<<16)
	}
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	dst = append(dst, b.first[:b.shared]...)
	for i := range b.slots {
		dst = b.appendKey(dst, i, b.shared)
	}
	dst = append(dst, b.versions...)
	b.slots, b.keyBytes, b.suffixes, b.versions = b.slots[:0], 0, b.suffixes[:0], b.versions[:0]
	return dst
}
