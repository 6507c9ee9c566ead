package logformat

import (
	"cmp"
	"errors"
	"io"
	"math"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/vfs"
)

// A Reader's reads start small, since most find one record or none, and double while records follow.
const minReadBytes, maxReadBytes = 4 << 10, 256 << 10

// A Reader reads a log that may still be written, in this process or another.
type Reader struct {
	// Keep makes each record stay valid for good. Limit is the offset from which the file counts as empty.
	Keep  bool
	Limit int64

	file   vfs.File
	path   string
	key    *crypt.FileKey
	cipher *crypt.Records // nil if the log is plain
	framer Framer         // its start is the offset of window
	window []byte         // what has been read from the end of the last record on
	buffer []byte
	ahead  int // how much the next read asks for

	lastOffset  int64
	lastHeader  [RecordHeaderBytes]byte
	checkedSize int64 // of the file, at the last call of CheckEnd
}

// NewReader opens the log with the given number at path. The caller must close the result.
func NewReader(fsys vfs.FS, path string, number uint64, key *crypt.FileKey) (*Reader, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	framer := Framer{Number: number, Start: FileHeaderBytes}
	return &Reader{Limit: math.MaxInt64, file: file, path: path, key: key, cipher: key.Records(number), framer: framer}, nil
}

// CheckHeader returns an error unless the file starts with the header of its log.
func (r *Reader) CheckHeader() error {
	start := r.At(0)
	if err := start.read(FileHeaderBytes); err != nil {
		return err
	}
	return checkFileHeader(r.path, start.window, r.framer.Number, r.key)
}

// At returns a second reader of the file, which starts with the record at offset. It must not be
// closed. Any number of goroutines may call At, and each may use its result, while r is left alone.
func (r *Reader) At(offset int64) *Reader {
	return &Reader{Limit: r.Limit, file: r.file, path: r.path, cipher: r.cipher.Clone(), framer: Framer{Number: r.framer.Number, Start: offset}}
}

// HasMore reports whether any bytes follow the last record that Next returned.
func (r *Reader) HasMore() (bool, error) {
	size, err := r.file.Size()
	return size > r.Offset(), err
}

// Offset returns where the last record that Next returned ends.
func (r *Reader) Offset() int64 { return r.framer.Start }

// Next returns the next record, or nil if no whole one follows yet. A record is valid until the next
// call, except that the memory of one that is larger than any read ahead is never reused.
func (r *Reader) Next() ([]byte, error) {
	record := r.framer.Payload(r.window, 0)
	if record == nil {
		if err := r.fill(); err != nil {
			return nil, err
		}
		if record = r.framer.Payload(r.window, 0); record == nil {
			r.Forget()
			return nil, nil
		}
	}
	plain, err := r.cipher.Open(r.path, record, r.Offset())
	if err != nil {
		r.Forget()
		return nil, err
	}
	r.lastOffset, r.lastHeader = r.Offset(), [RecordHeaderBytes]byte(r.window)
	r.advance(RecordHeaderBytes + len(record))
	return plain, nil
}

func (r *Reader) advance(bytes int) {
	r.window = r.window[bytes:]
	r.framer.Start += int64(bytes)
}

// Forget drops what has been read ahead, which the writer may since have replaced.
func (r *Reader) Forget() { r.window, r.ahead = nil, 0 }

// fill reads from the end of the last record, far enough for the next one if it is there.
func (r *Reader) fill() error {
	if err := r.readAhead(); err != nil {
		return err
	}
	length, _, ok := r.framer.Header(r.window, 0)
	if !ok || RecordHeaderBytes+length <= len(r.window) {
		return nil
	}
	size, err := r.file.Size()
	if err != nil || size < r.Offset()+int64(RecordHeaderBytes+length) {
		return err
	}
	return r.read(RecordHeaderBytes + length)
}

func (r *Reader) readAhead() error {
	r.ahead = min(max(2*r.ahead, minReadBytes), maxReadBytes)
	return r.read(r.ahead)
}

func (r *Reader) read(size int) error {
	size = int(min(int64(size), max(r.Limit-r.Offset(), 0)))
	data := r.buffer
	if size > len(data) {
		data = make([]byte, size)
		if size <= maxReadBytes && !r.Keep {
			r.buffer = data
		}
	}
	n, err := r.file.ReadAt(data[:size], r.Offset())
	r.window = data[:n]
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Skip is for when Next has found damage. It moves to the next record header, and reports false if there is none.
func (r *Reader) Skip() (bool, error) {
	r.framer.Start++
	return r.seekHeader(0)
}

// seekHeader moves to the first record header which says that at least this much of the log was synced.
func (r *Reader) seekHeader(leastSynced int64) (bool, error) {
	for r.Forget(); ; r.advance(1) {
		if len(r.window) < RecordHeaderBytes {
			if err := r.readAhead(); err != nil || len(r.window) < RecordHeaderBytes {
				return false, err
			}
		}
		if _, synced, ok := r.framer.Header(r.window, 0); ok && synced >= leastSynced {
			return true, nil
		}
	}
}

// LastRecordChanged reports whether the last record that Next returned has left the file.
// That happens when the writer cuts off a record after a failed write.
func (r *Reader) LastRecordChanged() (bool, error) {
	if r.lastOffset == 0 {
		return false, nil
	}
	var header [RecordHeaderBytes]byte
	if _, err := r.file.ReadAt(header[:], r.lastOffset); errors.Is(err, io.EOF) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return header != r.lastHeader, nil
}

// CheckEnd is for when Next has found no record. It returns ErrCorrupt if the rest of the file shows that one had been
// synced there. To stay cheap, it looks only if the file's size has changed since its last call.
func (r *Reader) CheckEnd() error {
	size, err := r.file.Size()
	if err != nil || size == r.checkedSize || size <= r.Offset() {
		return err
	}
	err = r.read(RecordHeaderBytes)
	length, _, _ := r.framer.Header(r.window, 0)
	r.Forget()
	if err != nil {
		return err
	}
	rest := r.At(r.Offset() + int64(length))
	rest.Limit = min(r.Limit, size)
	syncedPast, err := rest.seekHeader(r.Offset() + 1)
	if err != nil {
		return err
	}
	if !syncedPast {
		r.checkedSize = size
		return nil
	}
	// The record may have been completed since Next looked, or misread. Then it stays in the window for Next.
	if err = r.fill(); err == nil && r.framer.Payload(r.window, 0) != nil {
		return nil
	}
	r.Forget()
	return cmp.Or(err, r.Missing())
}

// NextOrEnd is Next for a caller that takes nil for the end of the log. It never returns that before a record that was synced.
func (r *Reader) NextOrEnd() ([]byte, error) {
	if record, err := r.Next(); record != nil || err != nil {
		return record, err
	}
	if err := r.CheckEnd(); err != nil {
		return nil, err
	}
	return r.Next()
}

// Missing returns the error for a log that is known to go on, although Next has found no record.
func (r *Reader) Missing() error {
	return base.Corrupt(r.path, r.Offset(), "a record that was synced is damaged or missing")
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }
