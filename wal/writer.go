package wal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/vfs"
)

const (
	// bufferBytes is how much Append holds back before it writes.
	bufferBytes = base.LogBufferBytes

	// A sync that only overwrites bytes need not record a new file size, and takes
	// about half the time. So after padAfterSyncs syncs in a row of less than
	// smallSyncBytes each, the writer pads the file with zeros beyond the log's end.
	padAfterSyncs  = 8
	smallSyncBytes = 32 << 10
)

var zeros [512 << 10]byte

// A Writer appends records to a log. It is safe for concurrent use, and a sync
// does not hold up appends.
//
// After a failed write the log goes on from its last whole record, as soon as
// the disk allows. A failed sync is final, since the kernel may have dropped
// the data and a second sync would not say so: every later call fails with an
// error that matches siftdb.ErrFailed.
type Writer struct {
	file   vfs.File
	syncMu sync.Mutex // held through a sync; taken before mu
	synced atomic.Int64
	// These are told of each write to the file, and of each sync.
	onWrite func(bytes int)
	onSync  func(took time.Duration)
	account *memory.Account // of its large buffers; may be nil

	mu         sync.Mutex // guards the fields below
	framer     logformat.Framer
	cipher     *crypt.Records // nil if the log is plain
	buffer     buffer         // records that are accepted and not yet written
	written    int64          // the offset at which buffer will be written
	padded     int64          // where the zeros end
	smallSyncs int
	lastWrite  int64 // the offset of the latest write to the file
	checkFrom  int64 // the offset of the record at which Overwritten starts
	writeErr   error // why the file may hold part of a record after written
	fatalErr   error // why no call can succeed any more
	closing    bool  // Close has begun, and its sync might not cover another record
}

// Create makes a new log at path. Neither it nor its name is durable until the
// caller has synced it and its folder.
func Create(path string, c Config) (*Writer, error) {
	file, err := c.fs().Create(path)
	if err != nil {
		return nil, err
	}
	w := c.newWriter(file)
	w.buffer.data = logformat.FileHeader(c.Number, c.key)
	return w, nil
}

func (c Config) newWriter(file vfs.File) *Writer {
	return &Writer{
		file: file, onWrite: func(int) {}, onSync: func(time.Duration) {},
		framer: logformat.Framer{Number: c.Number}, cipher: c.key.Records(c.Number),
	}
}

// Observe has w report each later write to its file, and each sync, and count its large buffers in account.
// No other call may be running.
//
// Only the engine can call it.
func (w *Writer) Observe(_ engine.Token, account *memory.Account, onWrite func(bytes int), onSync func(took time.Duration)) {
	w.account, w.onWrite, w.onSync = account, onWrite, onSync
}

// Resume appends to a log that was closed without error, when its Size was c.Synced.
func Resume(path string, c Config) (*Writer, error) {
	file, err := c.fs().OpenWrite(path)
	if err != nil {
		return nil, err
	}
	w := c.newWriter(file)
	w.written, w.lastWrite, w.checkFrom = c.Synced, c.Synced, c.Synced
	w.synced.Store(c.Synced)
	return w, nil
}

// Append adds records, which may stay in memory until Flush or Sync. It adds
// all of them or, if it fails, none.
func (w *Writer) Append(records ...[]byte) error { return w.add(records, bufferBytes) }

// Write is Append and Flush in one step. If it fails, the records are not added.
func (w *Writer) Write(records ...[]byte) error { return w.add(records, 0) }

func (w *Writer) add(records [][]byte, holdBytes int) error {
	for _, record := range records {
		if len(record) == 0 || len(record) > MaxRecordSize {
			return fmt.Errorf("wal: a record of %d bytes, where 1 to %d are allowed", len(record), MaxRecordSize)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing && len(records) > 0 {
		return cmp.Or(w.fatalErr, base.ErrClosed)
	}
	oldLen := len(w.buffer.data)
	var tail []byte // a large last record is written from where it is, without a copy
	var scratch *page.Buffers
	if w.cipher != nil {
		scratch = page.NewBuffers()
		defer scratch.Recycle()
	}
	for i, record := range records {
		if w.cipher != nil {
			record = w.cipher.Seal(scratch.Scratch(w.account, len(record)+crypt.RecordOverhead)[:0], record, w.size())
		}
		if len(record) >= bufferBytes && i == len(records)-1 {
			tail = record
		}
		w.buffer.grow(logformat.RecordHeaderBytes + len(record) - len(tail))
		w.buffer.data = w.framer.AppendHeader(w.buffer.data, record, w.size(), w.synced.Load())
		w.buffer.data = append(w.buffer.data, record[len(tail):]...)
	}
	if len(w.buffer.data)+len(tail) < holdBytes && w.writeErr == nil && w.fatalErr == nil {
		return nil
	}
	err := w.flush(oldLen, tail)
	if err != nil {
		w.buffer.data = w.buffer.data[:oldLen]
	}
	return err
}

// Flush hands every record to the operating system. If it fails, they are kept
// for the next try.
func (w *Writer) Flush() error { return w.Write() }

// flush writes the buffer, and then tail, which is the payload of its last header or nil.
// The buffer's first accepted bytes are records that earlier calls have added.
func (w *Writer) flush(accepted int, tail []byte) error {
	if w.fatalErr != nil {
		return w.fatalErr
	}
	if w.writeErr != nil {
		if err := w.truncateTornTail(accepted); err != nil {
			return err
		}
	}
	if len(w.buffer.data) > 0 {
		if w.writeErr = w.writeAt(w.buffer.data, w.written); w.writeErr == nil && tail != nil {
			w.writeErr = w.writeAt(tail, w.size())
		}
		if w.writeErr != nil {
			return w.writeErr
		}
		w.lastWrite = w.written
	}
	w.written, w.writeErr = w.size()+int64(len(tail)), nil
	w.buffer.reset()
	return nil
}

func (w *Writer) writeAt(data []byte, offset int64) error {
	n, err := w.file.WriteAt(data, offset)
	w.onWrite(n)
	return err
}

// truncateTornTail removes what a failed write left, and syncs that. Without the
// sync, a power cut could bring a refused record back in the place of a later,
// accepted one. It leaves what was written of the accepted bytes, which a follower may have read.
func (w *Writer) truncateTornTail(accepted int) error {
	if err := w.file.Truncate(w.written + int64(accepted)); err != nil {
		return err
	}
	w.padded, w.smallSyncs = 0, 0 // the disk may be full, and then padding would take what little is freed
	if err := w.file.SyncData(); err != nil {
		w.fatalErr = base.Failed(err)
	}
	return w.fatalErr
}

// Sync makes every record added so far survive a power cut.
func (w *Writer) Sync() error {
	if err := w.Flush(); err != nil {
		return err
	}
	return w.SyncWritten(engine.Only)
}

// SyncWritten is Sync for the records that have reached the operating system. Since it
// writes no record, a later one that the disk refuses cannot fail it. Any error is final.
//
// Only the engine can call it.
func (w *Writer) SyncWritten(engine.Token) error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	length, err := w.prepareSync()
	if err != nil || length == w.synced.Load() {
		return err
	}
	start := time.Now()
	err = w.file.SyncData()
	w.onSync(time.Since(start))
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.fatalErr = base.Failed(err)
	}
	if w.fatalErr == nil { // the kernel may have reported this sync's failure to a concurrent truncateTornTail
		w.synced.Store(length)
	}
	return w.fatalErr
}

// prepareSync returns the length that a sync will cover.
func (w *Writer) prepareSync() (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fatalErr != nil {
		return 0, w.fatalErr
	}
	switch pending := w.written - w.synced.Load(); {
	case pending >= smallSyncBytes:
		w.smallSyncs = 0
	case pending > 0:
		w.smallSyncs++
		if w.smallSyncs > padAfterSyncs && w.written >= w.padded && w.writeErr == nil {
			pad := zeros[:min(w.written, int64(len(zeros)))]
			w.padded = w.written + int64(len(pad))
			_ = w.writeAt(pad, w.written) // the padding is only for speed
		}
	}
	return w.written, nil
}

// Synced returns the length of the log at its last sync.
//
// Only the engine can call it.
func (w *Writer) Synced(engine.Token) int64 { return w.synced.Load() }

func (w *Writer) size() int64 { return w.written + int64(len(w.buffer.data)) }

// Size returns the length of the log with every record added so far.
func (w *Writer) Size() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.size()
}

// Err returns why the last write or sync failed, or nil if it did not.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fatalErr != nil {
		return w.fatalErr
	}
	return w.writeErr
}

// Close syncs the log and closes it. Later calls fail with siftdb.ErrClosed.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	err := w.Sync()
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(w.fatalErr, base.ErrClosed) {
		return w.fatalErr
	}
	if err == nil && w.padded > w.written {
		err = w.file.Truncate(w.written)
	}
	w.fatalErr = base.ErrClosed
	return errors.Join(err, w.file.Close())
}
