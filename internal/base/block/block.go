// Package block builds and reads the data blocks of tables.
package block

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/page"
)

// A data block holds a few kilobytes of sorted, distinct keys, each with its
// encoded versions:
//
//	count (2) | prefix length (2) | keys length (4)
//	count × slot { key length (2) | versions length (2) }
//	prefix | keys, without the prefix | versions
//
// The keys are stored together so that a search touches few cache lines. The
// slot of the last key holds zeros, since that key and its versions run to the
// ends of their parts. Only they can be large, so two bytes are enough for any
// other length, or sum of lengths.
//
// Lengths compress well and offsets search well, so Prepare turns the
// lengths into offsets once a block is in memory.
const (
	headerBytes = 8
	slotBytes   = 4
)

// Prepare changes a finished block, in place, into what Block.Open takes.
// It reports false if the block is malformed.
func Prepare(data []byte) bool {
	if len(data) < headerBytes {
		return false
	}
	count, shared := uint64(binary.LittleEndian.Uint16(data)), uint64(binary.LittleEndian.Uint16(data[2:]))
	keysLength := uint64(binary.LittleEndian.Uint32(data[4:]))
	if count == 0 || headerBytes+slotBytes*count+shared+keysLength > uint64(len(data)) {
		return false
	}
	var b Block
	b.Open(data)
	var key, versions uint32
	for slots := b.slots; len(slots) >= slotBytes; slots = slots[slotBytes:] {
		lengths := binary.LittleEndian.Uint32(slots)
		binary.LittleEndian.PutUint32(slots, key|versions<<16)
		key, versions = key+lengths&0xffff, versions+lengths>>16
	}
	return key|versions <= math.MaxUint16 && int(key) <= len(b.keys) && int(versions) <= len(b.versions)
}

// A Block reads an encoded block in place.
type Block struct {
	slots, prefix, keys, versions []byte
}

// Open points b at data, which Prepare has accepted.
func (b *Block) Open(data []byte) {
	prefix := headerBytes + slotBytes*int(binary.LittleEndian.Uint16(data))
	suffixes := prefix + int(binary.LittleEndian.Uint16(data[2:]))
	versions := suffixes + int(binary.LittleEndian.Uint32(data[4:]))
	b.slots, b.prefix, b.keys, b.versions = data[headerBytes:prefix], data[prefix:suffixes], data[suffixes:versions], data[versions:]
}

// Len returns the number of keys.
func (b *Block) Len() int { return len(b.slots) / slotBytes }

// Prefix returns the bytes that every key starts with.
func (b *Block) Prefix() []byte { return b.prefix }

// Entry returns key i without the prefix, and its encoded versions.
func (b *Block) Entry(i int) (suffix, versions []byte) {
	slots := b.slots[slotBytes*i:]
	if len(slots) < 2*slotBytes {
		last := binary.LittleEndian.Uint32(slots)
		return b.keys[uint16(last):], slices.Clip(b.versions[last>>16:])
	}
	pair := binary.LittleEndian.Uint64(slots)
	return b.keys[uint16(pair):uint16(pair>>32)], b.versions[uint16(pair>>16) : pair>>48 : pair>>48]
}

// suffix returns the first result of Entry, which is all that a search needs.
func (b *Block) suffix(i int) []byte {
	at, end := slotBytes*i, len(b.keys)
	if at+slotBytes < len(b.slots) {
		end = int(binary.LittleEndian.Uint16(b.slots[at+slotBytes:]))
	}
	return b.keys[binary.LittleEndian.Uint16(b.slots[at:]):end]
}

// Versions returns the second result of Entry.
func (b *Block) Versions(i int) []byte {
	_, versions := b.Entry(i)
	return versions
}

// Bytes returns how much of the block the entries take from position from up to to.
func (b *Block) Bytes(from, to int) (total int) {
	for i := from; i < to; i++ {
		suffix, versions := b.Entry(i)
		total += slotBytes + len(suffix) + len(versions)
	}
	return total
}

// Search returns the position of the first key at or after key, and whether it is key.
func (b *Block) Search(key []byte) (i int, found bool) {
	if !bytes.HasPrefix(key, b.prefix) {
		if bytes.Compare(key, b.prefix) < 0 {
			return 0, false
		}
		return b.Len(), false
	}
	suffix := key[len(b.prefix):]
	low, high := 0, b.Len()
	for low < high {
		middle := (low + high) >> 1
		switch bytes.Compare(b.suffix(middle), suffix) {
		case -1:
			low = middle + 1
		case 1:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// Key returns key i, in the memory of dst.
func (b *Block) Key(dst []byte, i int) []byte {
	return append(append(dst[:0], b.prefix...), b.suffix(i)...)
}

// Decode checks and decodes the stored block that was read from offset.
func Decode(r *page.Reader, stored []byte, offset uint64, buffer *[]byte) ([]byte, error) {
	data := page.Decode(stored, buffer)
	if data == nil {
		return nil, r.Corrupt(offset, "a data block fails its checksum")
	}
	// The stored block must stay as it is. Only a block of one key can be large, and
	// Prepare changes nothing in that, so it needs no copy.
	if &data[0] == &stored[0] && !bytes.HasPrefix(data, []byte{1, 0}) {
		data = append(page.Sized(buffer, len(data))[:0], data...)
	}
	if !Prepare(data) {
		return nil, r.Corrupt(offset, "malformed data block")
	}
	return data, nil
}

// Read reads the block at e, and returns it both decoded and as stored.
func Read(r *page.Reader, e page.Extent, buffers *page.Buffers) (data, stored []byte, err error) {
	stored = page.Sized(&buffers.Stored, int(e.Length))
	if err = r.ReadAt(stored, e.Offset); err == nil {
		data, err = Decode(r, stored, e.Offset, &buffers.Decoded)
	}
	return data, stored, err
}
