package wal

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/vfs"
)

// Replay reads the log at path and calls fn with each record and
// its offset, in order. The function may keep the record. Replay returns the
// length of the log without its torn tail, if it has one.
//
// A bad record is a torn tail unless the log was synced past it, as told by
// c.Synced or by a later record. Then the error matches siftdb.ErrCorrupt.
func Replay(path string, c Config, fn func(offset int64, record []byte) error) (int64, error) {
	limit := int64(math.MaxInt64)
	if c.Sealed { // the rest may be padding, which the writer may be truncating now
		limit = max(c.Synced, logformat.FileHeaderBytes)
	}
	w := &window{fs: c.fs(), path: path, limit: limit, framer: logformat.Framer{Number: c.Number}}
	if err := w.read(0, windowBytes); err != nil {
		return 0, err
	}
	if err := c.damaged(logformat.CheckFileHeader(path, w.data, c.Number, c.key)); err != nil {
		return 0, err
	}
	cipher := c.key.Records(c.Number)
	for end := int64(logformat.FileHeaderBytes); ; {
		record, err := w.record(end)
		if err != nil {
			return 0, err
		}
		if record != nil {
			plain, err := cipher.Open(path, record, end)
			if err == nil {
				err = fn(end, plain)
			} else {
				err = c.damaged(err) // no power cut leaves a record whose checksum alone is right
			}
			if err != nil {
				return 0, err
			}
			end += int64(logformat.RecordHeaderBytes + len(record))
			continue
		}
		if end >= c.Synced && !w.framer.SyncedPast(w.data, w.index(end)+1, end) {
			return end, nil
		}
		if err := c.damaged(logformat.MissingRecord(path, end)); err != nil {
			return 0, err
		}
		next, ok := w.nextRecord(end)
		if !ok {
			return end, nil
		}
		end = next
	}
}

// windowBytes is how much of a log is read at a time, so that a replay takes little memory.
const windowBytes = 1 << 20

// A window holds a part of a log, from the Start of its framer on.
type window struct {
	fs     vfs.FS
	path   string
	limit  int64 // the log is not read from there on
	framer logformat.Framer
	data   []byte
	isLast bool // data reaches the end of the log
}

func (w *window) index(offset int64) int { return int(offset - w.framer.Start) }

// read moves the window. It never reuses memory, since records may be kept.
func (w *window) read(from, length int64) (err error) {
	to := from + min(length, w.limit-from)
	w.data, err = layout.ReadPart(w.fs, w.path, from, to)
	w.framer.Start, w.isLast = from, to == w.limit || int64(len(w.data)) < to-from
	return err
}

// record returns the payload of the record at offset. If that is not whole, it returns nil, and the window holds all the rest of the log.
func (w *window) record(offset int64) ([]byte, error) {
	for {
		if record := w.framer.Payload(w.data, w.index(offset)); record != nil || w.isLast {
			return record, nil
		}
		length := int64(windowBytes)
		if offset == w.framer.Start { // the record is longer than the window, or bad
			length = math.MaxInt64
			if payload, _, ok := w.framer.Header(w.data, 0); ok && logformat.RecordHeaderBytes+payload > len(w.data) {
				length = int64(logformat.RecordHeaderBytes + payload)
			}
		}
		if err := w.read(offset, length); err != nil {
			return nil, err
		}
	}
}

// nextRecord returns the offset of the first whole record in the window after bad.
func (w *window) nextRecord(bad int64) (int64, bool) {
	for offset := bad + 1; w.index(offset) < len(w.data); offset++ {
		if w.framer.Payload(w.data, w.index(offset)) != nil {
			return offset, true
		}
	}
	return 0, false
}
