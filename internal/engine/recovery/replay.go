package recovery

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/wal"
)

// replay calls apply with each commit of a log, which must start right after the write baseSeq. It returns where the records end.
func replay(path string, c wal.Config, baseSeq uint64, apply func(entry.Batch) error) (int64, error) {
	return wal.Replay(path, c, func(offset int64, record []byte) error {
		if offset == logformat.FileHeaderBytes {
			if start, ok := ParseStart(record); !ok || start.BaseSeq != baseSeq {
				return OutOfSequence(path, offset)
			}
			return nil
		}
		batch, err := parseCommit(path, offset, record)
		if err != nil {
			return err
		}
		return apply(batch)
	})
}

func (l *Loaded) newMemtable(baseSeq uint64) *memtable.Versioned {
	return memtable.NewAfter(engine.Only, l.logs.Memory, baseSeq, l.logs.MemtableBytes)
}

// emptied releases mem, and returns a memtable for the writes that follow.
func (l *Loaded) emptied(mem *memtable.Versioned) *memtable.Versioned {
	mem.Release()
	return l.newMemtable(mem.LastSeq())
}

// loadLog returns a memtable of the next log's writes. A log that was written with a larger memtable may
// not fit the memory limit. That one is only checked, and gets an empty memtable that ends where it does.
func (l *Loaded) loadLog(path string, c wal.Config) (mem *memtable.Versioned, err error) {
	mem = l.newMemtable(l.LastSeq())
	l.LogBytes, err = replay(path, c, l.LastSeq(), func(b entry.Batch) error {
		mem.Apply(b)
		if l.logs.InPieces && l.logs.Memory.WritingIsFull() {
			mem, l.tooLarge[c.Number] = l.emptied(mem), c
		}
		return nil
	})
	if l.IsTooLarge(c.Number) {
		mem = l.emptied(mem)
	}
	return mem, err
}

// IsTooLarge reports whether the writes of a log are missing from its memtable.
func (l *Loaded) IsTooLarge(log uint64) bool {
	_, found := l.tooLarge[log]
	return found
}

// Pieces replays a log that is too large, and that starts after baseSeq. It calls flush with each memtable that it fills.
func (l *Loaded) Pieces(folder layout.Folder, log, baseSeq uint64, flush func(*memtable.Versioned) error) error {
	mem := l.newMemtable(baseSeq)
	defer func() { mem.Release() }()
	_, err := replay(folder.Numbered(layout.Log, log), l.tooLarge[log], baseSeq, func(b entry.Batch) error {
		if mem.Fullness(entry.Size{}) >= 1 {
			if err := flush(mem); err != nil {
				return err
			}
			mem = l.emptied(mem)
		}
		mem.Apply(b)
		return nil
	})
	if err != nil {
		return err
	}
	return flush(mem)
}
