package recovery

import (
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/wal"
)

// LogConfig returns the description of a log for package wal.
func LogConfig(folder layout.Folder, log manifest.Log) wal.Config {
	return wal.Config{FS: folder.FS, Number: log.Number, Synced: log.Synced}.WithKey(engine.Only, log.Key)
}

// A LogReader reads the commits of a log that may still be written.
type LogReader struct {
	*logformat.Reader
	Path string
	Start
	Seq uint64 // the last write that has been read
}

// OpenLog opens a log that has been started; see IsBlank. The caller must close the result.
func OpenLog(folder layout.Folder, log manifest.Log) (_ *LogReader, err error) {
	l := &LogReader{Path: folder.Numbered(layout.Log, log.Number)}
	if l.Reader, err = logformat.NewReader(folder.FS, l.Path, log.Number, log.Key); err != nil {
		return nil, err
	}
	if err := l.readStart(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *LogReader) readStart() error {
	if err := l.CheckHeader(); err != nil {
		return err
	}
	record, err := l.NextOrEnd()
	if err != nil {
		return err
	}
	if record == nil {
		return blankError{l.Missing()}
	}
	start, ok := ParseStart(record)
	if !ok {
		return l.Missing()
	}
	l.Start, l.Seq = start, start.BaseSeq
	return nil
}

// At is logformat.Reader.At for the commit at offset, which follows the write seq.
func (l *LogReader) At(offset int64, seq uint64) *LogReader {
	return &LogReader{Reader: l.Reader.At(offset), Path: l.Path, Start: l.Start, Seq: seq}
}

// NextCommit returns the next commit, or an empty batch if there is none yet. Its bytes are valid as those of Next are.
func (l *LogReader) NextCommit() (entry.Batch, error) {
	offset := l.Offset()
	record, err := l.Next()
	if record == nil {
		return entry.Batch{}, err
	}
	batch, err := parseCommit(l.Path, offset, record)
	l.Seq += uint64(batch.Count)
	return batch, err
}

func parseCommit(path string, offset int64, record []byte) (entry.Batch, error) {
	batch, ok := entry.ParseBatch(record)
	if !ok {
		return entry.Batch{}, base.Corrupt(path, offset, "malformed batch")
	}
	return batch, nil
}

// OutOfSequence returns the error for a log whose first record is not the last write before it.
func OutOfSequence(path string, offset int64) error {
	return base.Corrupt(path, offset, "the log does not follow on from the writes before it")
}
