package wal

import (
	"github.com/siftdb/siftdb/internal/base/logformat"
)

// Replay reads the log at path and calls fn with each record and
// its offset, in order. The function may keep the record. Replay returns the
// length of the log without its torn tail, if it has one.
//
// A bad record is a torn tail unless the log was synced past it, as told by
// c.Synced or by a later record. Then the error matches siftdb.ErrCorrupt.
func Replay(path string, c Config, fn func(offset int64, record []byte) error) (int64, error) {
	r, err := logformat.NewReader(c.fs(), path, c.Number, c.key)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	r.Keep = true
	if err := c.damaged(r.CheckHeader()); err != nil {
		return 0, err
	}
	if c.Sealed { // the rest may be padding, which the writer may be truncating now
		r.Limit = c.Synced
	}
	for {
		offset := r.Offset()
		record, err := r.NextOrEnd()
		switch {
		case record != nil:
			if err := fn(offset, record); err != nil {
				return 0, err
			}
			continue
		case err != nil: // such as a record whose checksum is right and whose seal is not, which no power cut leaves
		case offset < c.Synced:
			err = r.Missing()
		default:
			return offset, nil
		}
		if err := c.damaged(err); err != nil {
			return 0, err
		}
		if found, err := r.Skip(); !found {
			return offset, err
		}
	}
}
