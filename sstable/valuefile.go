package sstable

import (
	"context"
	"encoding/binary"
	"io"
	"math"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine"
)

// A value file holds the large values that have been separated from their keys:
//
//	value... | version (4) | magic (8) | checksum of the whole file (4)
//
// A value is stored like a page, but without the trailer. Its codec and its checksum
// are in its handle, so that it can be read straight into the caller's memory.
const (
	valueMagic       = "siftval\n"
	valueVersion     = 1
	valueFooterBytes = base.ValueFooterBytes
)

// A ValueHandle stands in a table for a separated value.
//
// Only the engine can use it.
type ValueHandle struct {
	File, Offset uint64
	Size         uint32 // of the value
	Length       uint32 // of the value as stored
	checksum     uint32 // of the key and then the stored bytes
	codec        uint8
}

// Append appends the stored form of h, which starts with Size, as entry.Version.Len expects.
func (h *ValueHandle) Append(dst []byte) []byte {
	dst = base.AppendUints(dst, uint64(h.Size), h.File, h.Offset, uint64(h.Length), uint64(h.codec))
	return base.AppendUints(dst, uint64(h.checksum))
}

// Decode undoes Append, and reports whether data is well formed.
func (h *ValueHandle) Decode(data []byte) bool {
	d := base.NewDecoder(data)
	*h = ValueHandle{Size: uint32(d.UpTo(entry.MaxValueSize)), File: d.Uint(), Offset: d.UpTo(math.MaxInt64 - maxPageBytes), Length: uint32(d.UpTo(maxPageBytes))}
	h.codec, h.checksum = uint8(d.UpTo(uint64(NoCompression))), uint32(d.UpTo(math.MaxUint32))
	d.Require(h.codec > 0 && h.Size > 0 && uint64(h.Size) <= zstdExpansion*uint64(h.Length))
	d.Require(h.compressed() || h.Size == h.Length)
	return d.Done()
}

func (h *ValueHandle) compressed() bool { return Compression(h.codec) != NoCompression }

// A ValueReader reads one value file, and is safe for concurrent use.
//
// Only the engine can use it.
type ValueReader struct{ source }

// NewValueReader returns a reader of a value file of size bytes, without reading anything.
//
// Only the engine can call it.
func NewValueReader(_ engine.Token, file io.ReaderAt, path string, size uint64) *ValueReader {
	return &ValueReader{source{file, path, size}}
}

// Append appends the value of key to dst. After an error it returns dst.
func (r *ValueReader) Append(dst, key []byte, h *ValueHandle) ([]byte, error) {
	if h.Offset+uint64(h.Length) > r.size {
		return dst, valueLoss(key, r.corrupt(r.size, "the file is cut short"))
	}
	buffers := blockBufferPool.Get().(*blockBuffers)
	defer buffers.recycle()
	// The key is summed first, since it may lie in the room of dst. It is summed from a
	// copy, since package crc32 would otherwise move every caller's key to the heap.
	buffers.decoded = append(buffers.decoded[:0], key...)
	ownKey := buffers.decoded
	end, checksum := len(dst)+int(h.Size), base.Checksum(ownKey)
	whole := dst
	if end > cap(dst) { // slices.Grow would allocate twice under the race detector
		whole = append(make([]byte, 0, end+len(dst)/4), dst...)
	}
	whole = whole[:end]
	value := whole[len(dst):end:end]
	stored := value
	if h.compressed() {
		stored = sized(&buffers.stored, int(h.Length))
	}
	if err := r.readAt(stored, h.Offset); err != nil {
		return dst, valueLoss(ownKey, err)
	}
	if base.ExtendChecksum(checksum, stored) != h.checksum || len(decompress(stored, Compression(h.codec), &value)) != int(h.Size) {
		return dst, valueLoss(ownKey, r.badValue(h))
	}
	return whole, nil
}

// Readahead starts to read a value from the disk.
func (r *ValueReader) Readahead(h *ValueHandle) { r.readahead(extent{h.Offset, uint64(h.Length)}) }

func (r *ValueReader) badValue(h *ValueHandle) error {
	return r.corrupt(h.Offset, "a value fails its checksum")
}

// stream passes the bytes at e to use, a chunk at a time, and returns checksum extended by them.
func (r *ValueReader) stream(e extent, checksum uint32, use func(chunk []byte) error) (_ uint32, err error) {
	buffers := blockBufferPool.Get().(*blockBuffers)
	defer buffers.recycle()
	for done := uint64(0); done < e.length && err == nil; done += writeBytes {
		chunk := sized(&buffers.stored, int(min(e.length-done, writeBytes)))
		if err = r.readAt(chunk, e.offset+done); err == nil {
			checksum, err = base.ExtendChecksum(checksum, chunk), use(chunk)
		}
	}
	return checksum, err
}

// streamValue passes the stored bytes of key's value to use, and then checks them.
func (r *ValueReader) streamValue(key []byte, h *ValueHandle, use func(chunk []byte) error) error {
	checksum, err := r.stream(extent{h.Offset, uint64(h.Length)}, base.Checksum(key), use)
	if err == nil && checksum != h.checksum {
		err = r.badValue(h)
	}
	return valueLoss(key, err)
}

// CheckValue reads the value of key, and returns what is wrong with it.
func (r *ValueReader) CheckValue(ctx context.Context, key []byte, h *ValueHandle) error {
	return r.streamValue(key, h, func([]byte) error { return context.Cause(ctx) })
}

// CheckFile reads the whole file, with the values that are no longer used, and returns what is wrong with it.
func (r *ValueReader) CheckFile(ctx context.Context) error {
	if r.size < valueFooterBytes {
		return r.corrupt(0, "too short for a value file")
	}
	checksum, err := r.stream(extent{0, r.size - base.ChecksumBytes}, 0, func([]byte) error { return context.Cause(ctx) })
	if err != nil {
		return err
	}
	var footer [valueFooterBytes]byte
	switch err := r.readAt(footer[:], r.size-valueFooterBytes); {
	case err != nil:
		return err
	case string(footer[4:12]) != valueMagic || binary.LittleEndian.Uint32(footer[12:]) != checksum:
		return r.corrupt(0, "the value file fails its checksum")
	case binary.LittleEndian.Uint32(footer[:]) != valueVersion:
		return base.UnknownVersion(r.path, binary.LittleEndian.Uint32(footer[:]))
	}
	return nil
}
