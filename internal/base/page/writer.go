package page

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/vfs"
)

// WriteBytes is how much a Writer hands to its file at a time.
const WriteBytes = 256 << 10

// A Writer writes a table or a value file.
type Writer struct {
	// Err is the first error. Nothing is written after it.
	Err error
	// Summed makes the file end in a checksum of all its other bytes. It must be set before any are added.
	Summed bool
	// Temporary says that the file is of no use after a crash, so Close need not sync it.
	Temporary bool
	// Key is the file's, or nil if it is plain.
	Key *crypt.FileKey

	fs       vfs.FS
	path     string
	file     vfs.File      // nil once closed
	sealer   *crypt.Sealer // nil if the file is plain
	size     uint64        // of the file
	written  uint64        // bytes that have left pending
	checksum uint32        // of those bytes, if Summed
	canceled func() error

	compressor
	writerBuffers
}

// writerBuffers holds a Writer's buffers, which the next one reuses.
type writerBuffers struct {
	chunk   []byte // one compressed chunk of a large page
	pending []byte // not yet handed to the file
	sealed  []byte // pending, once it is encrypted
}

var writerBufferPool = sync.Pool{New: func() any { return new(writerBuffers) }}

// Create starts a file, which is encrypted unless key is nil. The caller must call Close or Abort. Canceled, unless nil, is asked
// while a large page is written, which can take seconds. An error from it fails the Writer.
func Create(fs vfs.FS, path string, key *crypt.Key, canceled func() error) (*Writer, error) {
	file, err := fs.Create(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{Key: key.NewFileKey(), fs: fs, path: path, file: file, canceled: canceled, writerBuffers: *writerBufferPool.Get().(*writerBuffers)}
	if key != nil {
		w.sealer = crypt.NewSealer(w.Key)
	}
	return w, nil
}

// AddPage adds a page of the data that the parts make together.
func (w *Writer) AddPage(compression Compression, parts ...[]byte) Extent {
	start := w.Offset()
	compression, checksum := w.AddPayload(compression, 0, parts...)
	w.pending = append(w.pending, byte(compression))
	w.pending = binary.LittleEndian.AppendUint32(w.pending, base.ExtendChecksum(checksum, w.pending[len(w.pending)-1:]))
	return Extent{start, w.Offset() - start}
}

// AddPayload adds a page without its trailer. It returns the compression that it used, and checksum extended by the payload.
func (w *Writer) AddPayload(compression Compression, checksum uint32, parts ...[]byte) (Compression, uint32) {
	if len(parts) > 1 || len(parts[0]) > LargeBytes {
		return w.addLargePayload(parts, compression, checksum)
	}
	start := len(w.pending)
	w.pending, compression = w.appendPayload(w.pending, parts[0], compression)
	checksum = base.ExtendChecksum(checksum, w.pending[start:])
	w.flushIfFull()
	return compression, checksum
}

// AddFooter adds bytes that are no page.
func (w *Writer) AddFooter(data []byte) { w.pending = append(w.pending, data...) }

func (w *Writer) flushIfFull() {
	if len(w.pending) >= WriteBytes {
		w.flush(false)
	}
}

func (w *Writer) flush(last bool) {
	if w.Summed {
		w.checksum = base.ExtendChecksum(w.checksum, w.pending)
	}
	stored := w.pending
	if w.sealer != nil {
		w.sealed = w.sealer.Append(w.sealed[:0], w.pending, last)
		stored = w.sealed
	}
	if w.Err == nil {
		_, w.Err = w.file.WriteAt(stored, int64(w.size))
	}
	w.size += uint64(len(stored))
	w.written, w.pending = w.Offset(), w.pending[:0]
}

// Offset returns how many bytes have been added.
func (w *Writer) Offset() uint64 { return w.written + uint64(len(w.pending)) }

// Footprint returns about how much memory the Writer holds.
func (w *Writer) Footprint() int { return WriteBytes + cap(w.sealed) }

// Size returns the length of the file, once it is closed.
func (w *Writer) Size() uint64 { return w.size }

// Close syncs the file and closes it. It removes the file if anything has failed.
func (w *Writer) Close() error {
	if w.file == nil {
		return base.ErrClosed
	}
	if w.Summed {
		w.pending = binary.LittleEndian.AppendUint32(w.pending, base.ExtendChecksum(w.checksum, w.pending))
	}
	w.flush(true)
	writerBufferPool.Put(&writerBuffers{w.chunk, w.pending, w.sealed})
	w.writerBuffers = writerBuffers{}
	if w.Err == nil && !w.Temporary {
		w.Err = w.file.Sync()
	}
	err := errors.Join(w.Err, w.file.Close())
	w.file, w.Err = nil, base.ErrClosed
	if err != nil {
		return errors.Join(err, w.fs.Remove(w.path))
	}
	return nil
}

// Abort closes the file and removes it.
func (w *Writer) Abort() {
	w.Err = base.ErrClosed
	_ = w.Close() // the store's next Open removes a file that is left over
}
