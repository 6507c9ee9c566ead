// Package entry defines what the store holds for a key, and its two
// encodings: as a write in a batch, and as a list of versions in a table.
package entry

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Kind says what a write does.
type Kind uint8

// The kinds of write. Their numbers are stored.
const (
	Value          Kind = iota
	Expiring            // a value with a deadline
	Tombstone           // deletes a key
	RangeTombstone      // deletes a range; never a key's version
)

// MaxSeq is above every write's sequence number, so a reader at MaxSeq sees all.
const MaxSeq = 1<<60 - 1

// A Version is a key's state from one write until the next.
type Version struct {
	Seq  uint64
	Kind Kind
	// Separated says that the value is in a value file. Value then holds a handle, which starts with its length.
	Separated bool
	Expiry    int64 // Unix milliseconds, if Kind is Expiring
	Value     []byte
}

// Len returns the length of the value, wherever that is.
func (v *Version) Len() int {
	if !v.Separated {
		return len(v.Value)
	}
	length, _ := binary.Uvarint(v.Value)
	return int(min(length, MaxValueSize))
}

// Live reports whether v is a value at the time now, in Unix milliseconds.
func (v *Version) Live(now int64) bool {
	return v.Kind == Value || v.Kind == Expiring && now < v.Expiry
}

// A version starts with a varint that packs Seq, Kind, Separated and whether an older
// version follows. The oldest needs no length: it runs to the end.
const (
	kindMask      = 3
	separatedFlag = 4
	olderFlag     = 8
	flagsMask     = kindMask | separatedFlag | olderFlag
	seqShift      = 4
)

// AppendVersions appends a key's versions, which come newest first.
func AppendVersions(dst []byte, versions []Version) []byte {
	for i := range versions {
		dst = append(versions[i].AppendHeader(dst, i+1 < len(versions)), versions[i].Value...)
	}
	return dst
}

// AppendHeader appends what AppendVersions puts before v's value. Older says that an older version follows.
func (v *Version) AppendHeader(dst []byte, older bool) []byte {
	tag := v.Seq<<seqShift | uint64(v.Kind)
	if v.Separated {
		tag |= separatedFlag
	}
	if older {
		tag |= olderFlag
	}
	dst = binary.AppendUvarint(dst, tag)
	if v.Kind == Expiring {
		dst = binary.AppendUvarint(dst, uint64(v.Expiry))
	}
	if older {
		dst = binary.AppendUvarint(dst, uint64(len(v.Value)))
	}
	return dst
}

// Pick sets v to the newest of the encoded versions whose Seq is at most seq.
// Its Value points into encoded. If ok is false, encoded is malformed.
func (v *Version) Pick(encoded []byte, seq uint64) (found, ok bool) {
	if len(encoded) >= 8 { // nearly every key has one version, a plain value
		tag, n := shortUvarint(binary.LittleEndian.Uint64(encoded))
		if n <= 8 && tag&flagsMask == uint64(Value) {
			v.Seq, v.Kind, v.Separated, v.Value = tag>>seqShift, Value, false, encoded[n:]
			return v.Seq <= seq, true
		}
	}
	_, found, ok = v.pick(encoded, seq)
	return found, ok
}

// PlainValue returns the value of encoded versions that are just one, which neither expires nor is separated.
func PlainValue(encoded []byte) (value []byte, plain bool) {
	if len(encoded) < 8 {
		_, n := binary.Uvarint(encoded)
		return encoded[max(n, 0):], n > 0 && encoded[0]&flagsMask == byte(Value)
	}
	word := binary.LittleEndian.Uint64(encoded)
	ends := ^word & 0x8080808080808080
	if ends == 0 || word&flagsMask != uint64(Value) {
		return nil, false
	}
	return encoded[bits.TrailingZeros64(ends)>>3+1:], true
}

// shortUvarint decodes the varint at the start of word's eight bytes. If the varint
// is longer than that, it returns a length of 9. It has no branch, whereas the CPU
// would mispredict a loop whenever the length changes.
func shortUvarint(word uint64) (value uint64, n int) {
	ends := ^word & 0x8080808080808080
	word &= ends ^ (ends - 1)
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x0fffffff | word>>32<<28, bits.TrailingZeros64(ends)>>3 + 1
}

// DecodeVersions appends the encoded versions, newest first, up to and including
// the one that Pick would choose for seq.
func DecodeVersions(dst []Version, encoded []byte, seq uint64) (_ []Version, ok bool) {
	for {
		dst = append(dst, Version{})
		v := &dst[len(dst)-1]
		if encoded, ok = v.Decode(encoded); encoded == nil || v.Seq <= seq {
			return dst, ok
		}
	}
}

// Decode sets v to the first of the encoded versions. It returns the others, or nil if there are none.
func (v *Version) Decode(encoded []byte) (older []byte, ok bool) {
	older, _, ok = v.pick(encoded, math.MaxUint64)
	return older, ok
}

// pick is Pick for any versions. It also returns the encoded versions after v, or nil if there are none.
func (v *Version) pick(encoded []byte, seq uint64) (older []byte, found, ok bool) {
	for {
		tag, n := binary.Uvarint(encoded)
		v.Seq, v.Kind, v.Separated = tag>>seqShift, Kind(tag&kindMask), tag&separatedFlag != 0
		if n <= 0 || v.Kind > Tombstone || v.Kind == Tombstone && v.Separated {
			return nil, false, false
		}
		encoded = encoded[n:]
		if v.Kind == Expiring {
			expiry, n := binary.Uvarint(encoded)
			if n <= 0 {
				return nil, false, false
			}
			v.Expiry, encoded = int64(expiry), encoded[n:]
		}
		if tag&olderFlag == 0 {
			v.Value = encoded
			return nil, v.Seq <= seq, true
		}
		size, n := binary.Uvarint(encoded)
		if n <= 0 || size > uint64(len(encoded)-n) {
			return nil, false, false
		}
		v.Value, encoded = encoded[n:][:size:size], encoded[n:][size:]
		if v.Seq <= seq {
			return encoded, true, true
		}
	}
}
