package mark

import (
	"bytes"
	"sync"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

// Create gives the folder a new file that holds m. That is durable once the folder has been synced.
// It never reuses the old file, which a copy of the folder may share through a hard link.
func Create(folder layout.Folder, m Mark) error {
	m.Count = 0
	return manifest.Replace(folder, layout.Mark, bytes.Repeat(m.encode(folder.Keys.Current()), 2))
}

// A Writer rewrites the file that Create has made. It is safe for concurrent use, and a sync holds up no write.
type Writer struct {
	file    vfs.File
	keys    *crypt.Ring
	onWrite func(bytes int)

	mu    sync.Mutex // guards the fields below
	count uint64
	slot  int64 // that Write uses; the other one is synced
}

// OpenWriter opens the folder's mark. The result reports its writes to onWrite, and the caller must close it.
func OpenWriter(folder layout.Folder, onWrite func(bytes int)) (*Writer, error) {
	file, err := folder.FS.OpenWrite(folder.Path(layout.Mark))
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, keys: folder.Keys, onWrite: onWrite}, nil
}

// Write makes the result of now the mark that other processes read, and that a killed process
// leaves. It calls now itself, so that of two concurrent calls the later mark is written last.
func (w *Writer) Write(now func() Mark) error {
	_, err := w.write(now)
	return err
}

func (w *Writer) write(now func() Mark) (count uint64, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count++
	m := now()
	m.Count = w.count
	n, err := w.file.WriteAt(m.encode(w.keys.Current()), w.slot*slotBytes)
	w.onWrite(n)
	return w.count, err
}

// WriteSynced is Write for a mark that must also survive a power cut. Unlike the sync
// of a log, it may be repeated after a failure, since it writes all of its bytes again.
func (w *Writer) WriteSynced(now func() Mark) error {
	for {
		count, err := w.write(now)
		if err == nil {
			err = w.file.SyncData()
		}
		if err != nil || w.changeSlot(count) {
			return err
		}
	}
}

// changeSlot leaves the slot that has just been synced, unless a write has followed the one with the given count.
func (w *Writer) changeSlot(count uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count == count {
		w.slot = 1 - w.slot
	}
	return w.count == count
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }
