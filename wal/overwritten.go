package wal

import (
	"bytes"
	"errors"
	"io"

	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine"
)

// maxCheckedBytes bounds what one call of Overwritten reads. A log that grows by more
// between two calls is soon flushed, and then its file no longer matters.
const maxCheckedBytes = 1 << 20

// Overwritten reports whether another program has truncated the log's file, copied
// an older state over it, or appended to it.
//
// The file's size proves nothing, since the next write after a truncation leaves a
// hole. So it reads back the records from the last write before its previous call.
//
// Only the engine can call it.
func (w *Writer) Overwritten(engine.Token) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fatalErr != nil || w.written == 0 {
		return false, w.fatalErr
	}
	from := max(w.checkFrom, logformat.FileHeaderBytes)
	data := make([]byte, min(w.written-from, maxCheckedBytes))
	if _, err := w.file.ReadAt(data, from); err != nil {
		return cutShort(err)
	}
	f := &logformat.Framer{Number: w.framer.Number, Start: from}
	for at := 0; at+logformat.RecordHeaderBytes <= len(data); {
		length, _, ok := f.Header(data, at)
		if !ok || length <= len(data)-at-logformat.RecordHeaderBytes && f.Payload(data, at) == nil {
			return true, nil
		}
		at += logformat.RecordHeaderBytes + length
	}
	w.checkFrom = w.lastWrite

	// The log's last byte must exist, and only padding may follow it.
	var end [1 + logformat.RecordHeaderBytes]byte
	n, err := w.file.ReadAt(end[:], w.written-1)
	if n == 0 {
		return cutShort(err)
	}
	return w.writeErr == nil && !bytes.Equal(end[1:n], zeros[1:n]), nil
}

func cutShort(err error) (bool, error) {
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}
