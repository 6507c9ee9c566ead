package recovery

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
)

// A Start is a log's first record, which seals the log before it. Until a log has one, it is blank.
type Start struct {
	BaseSeq uint64 // the last write before the log
	// PreviousBytes is the length of the log before, all of which is synced.
	// It is 0 if there was none, and in a log of version 1.
	PreviousBytes int64
	// Ingested, unless empty, says that the last writes up to BaseSeq are an ingestion, which is in no
	// log. It is a batch of range tombstones that hold all of those writes.
	Ingested []byte
}

// PreviousSeq returns the last write of the log before.
func (s Start) PreviousSeq() uint64 {
	if len(s.Ingested) > 0 {
		return s.BaseSeq - manifest.IngestionSeqs
	}
	return s.BaseSeq
}

// Encode returns the record.
func (s Start) Encode() []byte {
	record := binary.LittleEndian.AppendUint64(nil, s.BaseSeq)
	record = binary.LittleEndian.AppendUint64(record, uint64(s.PreviousBytes))
	return append(record, s.Ingested...)
}

// ParseStart undoes Encode. It also reads the shorter record of a log of version 1.
func ParseStart(record []byte) (s Start, ok bool) {
	if len(record) >= 16 {
		s.PreviousBytes, s.Ingested = int64(binary.LittleEndian.Uint64(record[8:])), record[16:]
	} else if len(record) != 8 {
		return s, false
	}
	s.BaseSeq = binary.LittleEndian.Uint64(record)
	if _, ok = entry.ParseBatch(s.Ingested); !ok {
		return Start{}, false
	}
	s.Ingested = bytes.Clone(s.Ingested) // only now, since the record may be a large batch
	return s, s.PreviousBytes >= 0 && s.PreviousSeq() <= s.BaseSeq
}

// A blankError is the damage that a blank log means to a reader who knows that it has been started.
type blankError struct{ error }

func (e blankError) Unwrap() error { return e.error }

// IsBlank reports whether OpenLog has failed only because the log has no first record.
func IsBlank(err error) bool { return errors.As(err, new(blankError)) }

// StartedLogs returns those of a manifest's logs that have been started, so that all but the last are sealed.
// The manifest cannot tell that of a last log whose synced length is 0, so this reads its first record.
// With an error, it returns the logs unchanged.
func StartedLogs(folder layout.Folder, listed []manifest.Log, m *mark.Mark) ([]manifest.Log, error) {
	last := len(listed) - 1
	if last < 0 || listed[last].Synced > 0 {
		return listed, nil
	}
	r, err := OpenLog(folder, listed[last])
	if IsBlank(err) && m.Extend(listed[last]).Synced == 0 {
		return listed[:last], nil
	} else if err != nil {
		return listed, layout.MissingIsCorrupt(folder.Numbered(layout.Log, listed[last].Number), err)
	}
	defer r.Close()
	logs := slices.Clone(listed)
	if last > 0 {
		logs[last-1].Synced = r.PreviousBytes
	}
	return logs, nil
}
