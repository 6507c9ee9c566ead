package sstable

import (
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/vfs"
)

// A ValueWriter writes one value file. Its memory does not grow with the values.
//
// Only the engine can use it.
type ValueWriter struct {
	pageFile
	number      uint64
	compression Compression
}

var valueBufferPool = sync.Pool{New: func() any { return new(pageBuffers) }}

// NewValueWriter starts the value file that has this number. Of the options it uses
// Compression and Canceled. The caller must call Finish or Abort.
//
// Only the engine can call it.
func NewValueWriter(_ engine.Token, fs vfs.FS, path string, number uint64, options WriterOptions) (*ValueWriter, error) {
	file, err := fs.Create(path)
	if err != nil {
		return nil, err
	}
	return &ValueWriter{
		pageFile{fs: fs, path: path, file: file, canceled: options.Canceled, checksum: new(uint32), pageBuffers: valueBufferPool.Get().(*pageBuffers)},
		number, options.Compression,
	}, nil
}

// Add appends the value of key, which must not be empty, and returns its handle.
func (w *ValueWriter) Add(key, value []byte) (ValueHandle, error) {
	h := ValueHandle{File: w.number, Offset: w.offset(), Size: uint32(len(value)), checksum: base.Checksum(key)}
	var codec Compression
	if len(value) > largePageBytes {
		codec, h.checksum = w.addLargePayload([][]byte{value}, w.compression, h.checksum)
	} else {
		start := len(w.pending)
		w.pending, codec = w.appendPayload(w.pending, value, w.compression)
		h.checksum = base.ExtendChecksum(h.checksum, w.pending[start:])
		w.flushIfFull()
	}
	h.Length, h.codec = uint32(w.offset()-h.Offset), uint8(codec)
	return h, w.err
}

// Copy appends the value of key as another file stores it, and returns its new handle. A damaged
// value is copied too, and goes on failing its checksum. Then the handle comes with a *Loss.
func (w *ValueWriter) Copy(from *ValueReader, key []byte, h ValueHandle) (ValueHandle, error) {
	offset := w.offset()
	err := from.streamValue(key, &h, func(chunk []byte) error {
		w.addChunk(chunk)
		return w.err
	})
	if asDamage(err) == nil {
		w.err = cmp.Or(w.err, err)
	}
	// Zeros stand for what has been cut off.
	for end := offset + uint64(h.Length); w.offset() < end && w.err == nil; {
		w.addChunk(make([]byte, min(end-w.offset(), writeBytes)))
	}
	h.File, h.Offset = w.number, offset
	return h, cmp.Or(w.err, err)
}

// Bytes returns the length of the values so far, as stored.
func (w *ValueWriter) Bytes() uint64 { return w.offset() }

// Finish completes the file, syncs it, and returns its size. If it fails, it removes the file.
func (w *ValueWriter) Finish() (size uint64, err error) {
	w.pending = append(binary.LittleEndian.AppendUint32(w.pending, valueVersion), valueMagic...)
	w.pending = binary.LittleEndian.AppendUint32(w.pending, base.ExtendChecksum(*w.checksum, w.pending))
	w.flush()
	valueBufferPool.Put(w.pageBuffers)
	w.pageBuffers = nil
	return w.written, w.syncAndClose()
}

// Abort closes the file and removes it.
func (w *ValueWriter) Abort() { w.abort() }
