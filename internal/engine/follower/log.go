package follower

import (
	"context"
	"errors"
	"io/fs"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

// errOvertaken ends an attempt during which the writer has cut the log, or started an epoch. Another attempt follows.
var errOvertaken = errors.New("siftdb: the store has changed while it was read")

// A log is an open log, and a memtable of what has been read of it.
type log struct {
	*recovery.LogReader
	file     fs.FileInfo
	memtable *memtable.Versioned
	// settled is the last write that the writer cannot cut off. It may do that to
	// the last commit, if writing it returned an error.
	settled uint64
	shown   bool // a version has had the memtable, and so will release it
	broken  bool // a record has been read that the memtable lacks
}

func openLog(f layout.Folder, listed manifest.Log, account *memory.Account) (*log, error) {
	file, err := folder.Identify(f.FS, f.Numbered(layout.Log, listed.Number))
	if err != nil {
		return nil, err
	}
	r, err := recovery.OpenLog(f, listed)
	if err != nil {
		return nil, err
	}
	mem := memtable.NewAfter(engine.Only, account, r.BaseSeq, base.DefaultMemtableSize)
	return &log{LogReader: r, file: file, memtable: mem, settled: r.BaseSeq}, nil
}

// changed reports whether the log must be read again from its start.
func (l *log) changed(fsys vfs.FS) (bool, error) {
	if fate, err := folder.Compare(fsys, l.Path, l.file); fate == folder.Replaced || err != nil || l.broken {
		return true, err
	}
	return l.LastRecordChanged()
}

// read applies the commits that have been added. The log has at least the length synced, and if it is sealed, no more.
func (l *log) read(ctx context.Context, synced int64, sealed bool) error {
	for l.Forget(); !sealed || l.Offset() < synced; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		commit, err := l.NextCommit()
		if err != nil {
			l.broken = errors.Is(err, base.ErrCorrupt)
			return err
		}
		if commit.Count == 0 {
			break
		}
		l.settled = l.memtable.LastSeq()
		l.memtable.Apply(commit)
	}
	var err error
	switch {
	case l.Offset() < synced || sealed && l.Offset() > synced:
		err = l.Missing()
	case l.Offset() == synced:
		l.settled = l.Seq
	}
	if err == nil && !sealed {
		err = l.CheckEnd()
	}
	if err != nil {
		if cut, _ := l.LastRecordChanged(); cut {
			return errOvertaken
		}
	}
	return err
}
