package page

import (
	"io"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
)

// MaxReadAhead bounds the bytes that are read from a file before they are needed.
const MaxReadAhead = 128 << 10

// A Readaheader is a file that can start a read without waiting for it. The system's
// files are such files on Linux.
type Readaheader interface{ Readahead(offset, length int64) }

// An Extent locates a page.
type Extent struct{ Offset, Length uint64 }

// Within reports whether e can be a page of a file of size bytes.
func (e Extent) Within(size uint64) bool {
	return e.Length <= MaxBytes+TrailerBytes && e.Length <= size && e.Offset <= size-e.Length
}

// A Reader reads the pages of a table or of a value file.
type Reader struct {
	File io.ReaderAt
	Path string
	Size uint64
}

// NewReader returns a reader of a file of size bytes, which is encrypted unless key is nil. Its Size and its offsets are those of the content.
func NewReader(file io.ReaderAt, path string, size uint64, key *crypt.FileKey) Reader {
	if key != nil {
		file = encryptedFile{crypt.NewReader(file, path, size, key), file}
	}
	return Reader{File: file, Path: path, Size: key.PlainSize(size)}
}

type encryptedFile struct {
	*crypt.Reader
	stored io.ReaderAt
}

// Readahead implements Readaheader.
func (f encryptedFile) Readahead(offset, length int64) {
	if file, ok := f.stored.(Readaheader); ok {
		file.Readahead(crypt.FrameSpan(offset, length))
	}
}

// Corrupt returns the error for damage at offset.
func (r *Reader) Corrupt(offset uint64, reason string) error {
	return base.Corrupt(r.Path, int64(offset), reason)
}

// ReadAt fills data. A file that is missing or too short counts as damaged.
func (r *Reader) ReadAt(data []byte, offset uint64) error {
	return layout.ReadAt(r.File, r.Path, data, int64(offset))
}

// Readahead starts to read the first part of e, if the file can do that.
func (r *Reader) Readahead(e Extent) {
	if file, ok := r.File.(Readaheader); ok {
		file.Readahead(int64(e.Offset), int64(min(e.Length, MaxReadAhead)))
	}
}

// ReadPage reads the page called name into stored, and returns it decoded.
func (r *Reader) ReadPage(stored []byte, offset uint64, name string) ([]byte, error) {
	if err := r.ReadAt(stored, offset); err != nil {
		return nil, err
	}
	if data := Decode(stored, new([]byte)); data != nil {
		return data, nil
	}
	return nil, r.Corrupt(offset, "the "+name+" fails its checksum")
}

// MaxPooledBytes is the largest buffer that is pooled, so that one huge value does not keep its memory.
const MaxPooledBytes = 4 << 20

// Buffers holds a page as it is stored, and decoded.
type Buffers struct {
	Stored, Decoded []byte
	work            *memory.Region // see Scratch
}

// Scratch returns size bytes, in place of Stored, that are valid until its next call or Recycle.
// Under a memory limit, a large size lies outside the heap, where it would leave as much garbage again.
func (b *Buffers) Scratch(account *memory.Account, size int) []byte {
	if size <= LargeBytes || !account.Limited() {
		return Sized(&b.Stored, size)
	}
	b.work.Free()
	b.work = account.NewRegion(memory.Work)
	return b.work.Alloc(size)
}

var bufferPool = sync.Pool{New: func() any { return new(Buffers) }}

// NewBuffers takes buffers from a pool.
func NewBuffers() *Buffers { return bufferPool.Get().(*Buffers) }

// Recycle returns b to the pool.
func (b *Buffers) Recycle() {
	b.work.Free()
	b.work = nil
	if cap(b.Stored) <= MaxPooledBytes && cap(b.Decoded) <= MaxPooledBytes {
		bufferPool.Put(b)
	}
}
