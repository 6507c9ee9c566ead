package commit

import (
	"io/fs"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/wal"
)

// A logFile is a log that is open for writing. It is safe for concurrent use.
type logFile struct {
	*wal.Writer
	number uint64
	key    *crypt.FileKey
	file   fs.FileInfo // identifies the file
}

// synced returns the log with its length at a sync that has completed.
func (l *logFile) synced() manifest.Log {
	return manifest.Log{Number: l.number, Synced: l.Synced(engine.Only), Key: l.key}
}

// isLost reports whether someone has deleted or overwritten the log's file in f.
func (l *logFile) isLost(f layout.Folder) bool {
	if fate, _ := folder.Compare(f.FS, f.Numbered(layout.Log, l.number), l.file); fate.IsGone() {
		return true
	}
	overwritten, _ := l.Overwritten(engine.Only)
	return overwritten
}
