// Package valuefile writes and reads value files, which hold the large values that have been separated from their keys.
package valuefile

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// A value file is
//
//	value... | version (4) | magic (8) | checksum of the whole file (4)
//
// A value is stored like a page, but without the trailer. Its codec and its checksum
// are in its handle, so that it can be read straight into the caller's memory.
// Bytes that no handle names are garbage.
const (
	magic       = "siftval\n"
	version     = 1
	footerBytes = base.ValueFooterBytes
)

// A Reader reads one value file, and is safe for concurrent use.
type Reader struct {
	Memory *memory.Account // may be nil
	pages  page.Reader
}

// NewReader returns a reader of a value file, without reading anything.
func NewReader(file page.Reader) *Reader { return &Reader{pages: file} }

// Append appends the value of key to dst. After an error it returns dst.
func (r *Reader) Append(dst, key []byte, h *Handle) ([]byte, error) {
	if h.Offset+uint64(h.Length) > r.pages.Size {
		return dst, valueLoss(key, r.pages.Corrupt(r.pages.Size, "the file is cut short"))
	}
	if h.Codec != page.NoCompression { // it is then read into a buffer first
		r.Memory.Borrow(int(h.Length))
		defer r.Memory.Return(int(h.Length))
	}
	buffers := page.NewBuffers()
	defer buffers.Recycle()
	// The key is summed first, since it may lie in the room of dst. It is summed from a
	// copy, since package crc32 would otherwise move every caller's key to the heap.
	buffers.Decoded = append(buffers.Decoded[:0], key...)
	ownKey := buffers.Decoded
	end, checksum := len(dst)+int(h.Size), base.Checksum(ownKey)
	whole := dst
	if end > cap(dst) { // slices.Grow would allocate twice under the race detector
		whole = append(make([]byte, 0, end+len(dst)/4), dst...)
	}
	whole = whole[:end]
	value := whole[len(dst):end:end]
	stored := value
	if h.Codec != page.NoCompression {
		stored = buffers.Scratch(r.Memory, int(h.Length))
	}
	if err := r.pages.ReadAt(stored, h.Offset); err != nil {
		return dst, valueLoss(ownKey, err)
	}
	if base.ExtendChecksum(checksum, stored) != h.Checksum || len(page.Decompress(stored, h.Codec, &value)) != int(h.Size) {
		return dst, valueLoss(ownKey, r.badValue(h))
	}
	return whole, nil
}

// Readahead starts to read a value from the disk.
func (r *Reader) Readahead(h *Handle) { r.pages.Readahead(h.Extent()) }

func (r *Reader) badValue(h *Handle) error {
	return r.pages.Corrupt(h.Offset, "a value fails its checksum")
}

// stream passes the bytes at e to use, a chunk at a time, and returns checksum extended by them.
func (r *Reader) stream(e page.Extent, checksum uint32, use func(chunk []byte) error) (_ uint32, err error) {
	buffers := page.NewBuffers()
	defer buffers.Recycle()
	for done := uint64(0); done < e.Length && err == nil; done += page.WriteBytes {
		chunk := page.Sized(&buffers.Stored, int(min(e.Length-done, page.WriteBytes)))
		if err = r.pages.ReadAt(chunk, e.Offset+done); err == nil {
			checksum, err = base.ExtendChecksum(checksum, chunk), use(chunk)
		}
	}
	return checksum, err
}

// streamValue passes the stored bytes of key's value to use, and then checks them.
func (r *Reader) streamValue(key []byte, h *Handle, use func(chunk []byte) error) error {
	checksum, err := r.stream(h.Extent(), base.Checksum(key), use)
	if err == nil && checksum != h.Checksum {
		err = r.badValue(h)
	}
	return valueLoss(key, err)
}

// CheckValue reads the value of key, and returns what is wrong with it.
func (r *Reader) CheckValue(ctx context.Context, key []byte, h *Handle) error {
	return r.streamValue(key, h, func([]byte) error { return context.Cause(ctx) })
}

// CheckFile reads the whole file, with the values that are no longer used, and returns what is wrong with it.
func (r *Reader) CheckFile(ctx context.Context) error {
	if r.pages.Size < footerBytes {
		return r.pages.Corrupt(0, "too short for a value file")
	}
	checksum, err := r.stream(page.Extent{Length: r.pages.Size - base.ChecksumBytes}, 0, func([]byte) error { return context.Cause(ctx) })
	if err != nil {
		return err
	}
	var footer [footerBytes]byte
	switch err := r.pages.ReadAt(footer[:], r.pages.Size-footerBytes); {
	case err != nil:
		return err
	case string(footer[4:12]) != magic || binary.LittleEndian.Uint32(footer[12:]) != checksum:
		return r.pages.Corrupt(0, "the value file fails its checksum")
	case binary.LittleEndian.Uint32(footer[:]) != version:
		return base.UnknownVersion(r.pages.Path, binary.LittleEndian.Uint32(footer[:]))
	}
	return nil
}

// valueLoss returns err, which came from reading the value of key, as a Loss if it is damage.
func valueLoss(key []byte, err error) error {
	flaw := damage.From(err)
	if flaw == nil {
		return err
	}
	l := &damage.Loss{Span: keys.Single(key), OnlyValue: true, Cause: *flaw}
	l.Cause.Reason += fmt.Sprintf("; this affects the key %.200q", l.Span.Start)
	return l
}
