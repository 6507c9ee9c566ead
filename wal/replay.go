package wal

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
)

// Replay reads the log at path into memory and calls fn with each record and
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
	data, err := layout.ReadStart(c.fs(), path, limit)
	if err != nil {
		return 0, err
	}
	if err := c.damaged(logformat.CheckFileHeader(path, data, c.Number, c.key)); err != nil {
		return 0, err
	}
	f, end := &logformat.Framer{Number: c.Number}, logformat.FileHeaderBytes
	cipher := c.key.Records(c.Number)
	for {
		for record := f.Payload(data, end); record != nil; record = f.Payload(data, end) {
			plain, err := cipher.Open(path, record, int64(end))
			if err == nil {
				err = fn(int64(end), plain)
			} else {
				err = c.damaged(err) // no power cut leaves a record whose checksum alone is right
			}
			if err != nil {
				return 0, err
			}
			end += logformat.RecordHeaderBytes + len(record)
		}
		if int64(end) >= c.Synced && !f.SyncedPast(data, end+1, int64(end)) {
			return int64(end), nil
		}
		if err := c.damaged(logformat.MissingRecord(path, int64(end))); err != nil {
			return 0, err
		}
		next, ok := nextRecord(f, data, end)
		if !ok {
			return int64(end), nil
		}
		end = next
	}
}

// nextRecord returns the offset of the first whole record after bad.
func nextRecord(f *logformat.Framer, data []byte, bad int) (int, bool) {
	for offset := bad + 1; offset < len(data); offset++ {
		if f.Payload(data, offset) != nil {
			return offset, true
		}
	}
	return 0, false
}
