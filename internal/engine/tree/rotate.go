package tree

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/memtable"
)

// A LogEdit is the part of an Edit that the write path makes. It must not run beside Rotate.
type LogEdit struct {
	// Synced is how much of the active log is synced, if there is one.
	Synced int64
	// Next is the number of a blank log, already synced, or 0. It replaces the next log, whose file is removed.
	Next    uint64
	NextKey *crypt.FileKey
}

// A Restart lets the tree go on after sequence numbers that no log holds, which are those of an ingestion, or with another key.
type Restart struct {
	Memtable *memtable.Versioned // empty
	Log      manifest.Log
	// Key, unless nil, is that of Log, and becomes the store's with the edit's manifest.
	Key *crypt.Key
	// Installed is called once the new version is the current one, and before the old log is removed.
	Installed func()
}

// Rotate makes mem the active memtable, and the next log its log. The log that was active has the length sealedBytes.
// The manifest already lists the next log, so Rotate saves none, and does not wait for an edit that is saving one.
func (t *Tree) Rotate(mem *memtable.Versioned, sealedBytes int64) {
	t.swapMu.Lock()
	old := t.Current()
	next := &Version{Tree: t, Levels: old.Levels, ValueFiles: old.ValueFiles, Losses: old.Losses}
	next.editLogs(old, &Edit{Logs: &LogEdit{Synced: sealedBytes}})
	next.Memtables = append(next.Memtables, mem)
	next.Logs = append(next.Logs, manifest.Log{Number: old.NextLog, Key: old.nextLogKey})
	next.init()
	t.current.Store(next)
	t.swapMu.Unlock()
	t.Changed.Notify()
	old.Unpin()
}

// editLogs gives v the memtables and the logs of old, as e changes them.
func (v *Version) editLogs(old *Version, e *Edit) {
	v.Memtables, v.Logs = slices.Clone(old.Memtables), slices.Clone(old.Logs)
	v.FlushedSeq, v.NextLog, v.nextLogKey = old.FlushedSeq, old.NextLog, old.nextLogKey
	if e.Logs != nil {
		v.NextLog, v.nextLogKey = e.Logs.Next, e.Logs.NextKey
		if len(v.Logs) > 0 {
			v.Logs[len(v.Logs)-1].Synced = e.Logs.Synced
		}
	}
	if e.Flushed {
		v.FlushedSeq = v.Memtables[0].LastSeq()
		v.Memtables, v.Logs = slices.Delete(v.Memtables, 0, 1), v.Logs[1:]
	}
	if r := e.Restart; r != nil {
		v.FlushedSeq = r.Memtable.BaseSeq()
		v.Memtables, v.Logs = []*memtable.Versioned{r.Memtable}, []manifest.Log{r.Log}
	}
}

// ListedLogs returns the logs as the manifest lists them, which includes the next one.
func (v *Version) ListedLogs() []manifest.Log {
	if v.NextLog == 0 {
		return v.Logs
	}
	return append(slices.Clip(v.Logs), manifest.Log{Number: v.NextLog, Key: v.nextLogKey})
}
