package commit

import (
	"io/fs"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/wal"
)

// A logFile is a log that is open for writing. It is safe for concurrent use.
type logFile struct {
	*wal.Writer
	counters *Counters
	number   uint64
	key      *crypt.FileKey
	file     fs.FileInfo  // identifies the file
	synced   atomic.Int64 // the length at a sync that has completed; 0 until that covers the first record
}

func (l *logFile) sync() error {
	if err := l.Flush(); err != nil {
		return err
	}
	return l.syncWritten()
}

// syncWritten is sync for the records that have reached the operating system.
func (l *logFile) syncWritten() error {
	s, err := l.SyncWritten(engine.Only)
	if s.Made {
		l.counters.Syncs.add(s.Took)
		l.counters.padding.Add(uint64(s.Padding))
	}
	for old := l.synced.Load(); err == nil && old < s.Length; old = l.synced.Load() {
		l.synced.CompareAndSwap(old, s.Length)
	}
	return err
}

// isLost reports whether someone has deleted or overwritten the log's file in f.
func (l *logFile) isLost(f layout.Folder) bool {
	if fate, _ := folder.Compare(f.FS, f.Numbered(layout.Log, l.number), l.file); fate.IsGone() {
		return true
	}
	overwritten, _ := l.Overwritten(engine.Only)
	return overwritten
}
