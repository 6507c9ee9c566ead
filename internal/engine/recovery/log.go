package recovery

import (
	"encoding/binary"
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/wal"
)

// A LogReader reads the commits of a log that may still be written.
type LogReader struct {
	*wal.Reader
	Path string
	// BaseSeq is the last write before the log, and Seq the last that has been read.
	BaseSeq, Seq uint64
}

// OpenLog opens a log. The caller must close the result.
func OpenLog(folder layout.Folder, number uint64) (_ *LogReader, err error) {
	l := &LogReader{Path: folder.Numbered(layout.Log, number)}
	if l.Reader, err = wal.NewReader(engine.Only, l.Path, wal.Config{FS: folder.FS, Number: number}); err != nil {
		return nil, err
	}
	record, err := l.Next()
	if err == nil && len(record) != 8 {
		err = l.Missing()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.BaseSeq = binary.LittleEndian.Uint64(record)
	l.Seq = l.BaseSeq
	return l, nil
}

// At is wal.Reader.At for the commit at offset, which follows the write seq.
func (l *LogReader) At(offset int64, seq uint64) *LogReader {
	return &LogReader{Reader: l.Reader.At(offset), Path: l.Path, BaseSeq: l.BaseSeq, Seq: seq}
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
