package valuefile

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

// A Writer writes one value file. Its memory does not grow with the values.
type Writer struct {
	pages       *page.Writer
	number      uint64
	compression page.Compression
}

// NewWriter makes an empty file the value file that has this number. The caller must call Finish or Abort.
func NewWriter(pages *page.Writer, number uint64, compression page.Compression) *Writer {
	pages.Summed = true
	return &Writer{pages, number, compression}
}

// Add appends the value of key, which must not be empty, and returns its handle.
func (w *Writer) Add(key, value []byte) (Handle, error) {
	h := Handle{File: w.number, Offset: w.Bytes(), Size: uint32(len(value))}
	h.Codec, h.Checksum = w.pages.AddPayload(w.compression, base.Checksum(key), value)
	h.Length = uint32(w.Bytes() - h.Offset)
	return h, w.pages.Err
}

// Copy appends the value of key as another file stores it, and returns its new handle. A damaged
// value is copied too, and goes on failing its checksum. Then the handle comes with a *Loss.
func (w *Writer) Copy(from *Reader, key []byte, h Handle) (Handle, error) {
	offset := w.Bytes()
	err := from.streamValue(key, &h, func(chunk []byte) error {
		w.pages.AddChunk(chunk)
		return w.pages.Err
	})
	if damage.From(err) == nil {
		w.pages.Err = cmp.Or(w.pages.Err, err)
	}
	// Zeros stand for what has been cut off. In an encrypted file random bytes do, since a value can be chosen whose checksum zeros would pass.
	for end := offset + uint64(h.Length); w.Bytes() < end && w.pages.Err == nil; {
		filler := make([]byte, min(end-w.Bytes(), page.WriteBytes))
		if w.pages.Key != nil {
			rand.Read(filler) // it never returns an error
		}
		w.pages.AddChunk(filler)
	}
	h.File, h.Offset = w.number, offset
	return h, cmp.Or(w.pages.Err, err)
}

// Bytes returns the length of the values so far, as stored.
func (w *Writer) Bytes() uint64 { return w.pages.Offset() }

// Finish completes the file, syncs it, and returns its size. If it fails, it removes the file.
func (w *Writer) Finish() (size uint64, err error) {
	w.pages.AddFooter(append(binary.LittleEndian.AppendUint32(nil, version), magic...))
	err = w.pages.Close()
	return w.pages.Size(), err
}

// Key returns the file's key.
func (w *Writer) Key() *crypt.FileKey { return w.pages.Key }

// Abort closes the file and removes it.
func (w *Writer) Abort() { w.pages.Abort() }
