package integrity

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/wal"
)

// A logContent is what can be read of a log.
type logContent struct {
	baseSeq uint64 // of the last write before the log
	hasBase bool
	batches []entry.Batch
	damage  []error
	lost    bool // some records are unreadable, and they may have written any key
}

// loadHistoryAndMark returns the history or nil, the mark or the zero Mark, and why either cannot be read.
func loadHistoryAndMark(folder layout.Folder) (*history.History, *mark.Mark, []error) {
	h, historyErr := history.Load(folder)
	m, markErr := mark.Load(folder)
	return h, m.In(h), withoutNil([]error{historyErr, markErr})
}

// readLog is checkLog, but keeps the batches.
func (r *Repairer) readLog(log manifest.Log, sealed bool) *logContent {
	var batches []entry.Batch
	c := checkLog(r.folder, r.mark.Extend(log), sealed, func(b entry.Batch) { batches = append(batches, b) })
	c.batches = batches
	return c
}

// checkLog passes each intact batch to use, and returns the rest of what it finds.
func checkLog(folder layout.Folder, log manifest.Log, sealed bool, use func(entry.Batch)) *logContent {
	c, path := new(logContent), folder.Numbered(layout.Log, log.Number)
	lose := func(err error) { c.damage, c.lost = append(c.damage, err), true }
	config := recovery.LogConfig(folder, log)
	config.Sealed = sealed
	config.OnDamage = func(err error) {
		if at, ok := errors.AsType[*base.CorruptError](err); ok && at.Offset == 0 {
			c.damage = append(c.damage, err) // The file's header holds no write.
		} else {
			lose(err)
		}
	}
	_, err := wal.Replay(path, config, func(offset int64, record []byte) error {
		if start, ok := recovery.ParseStart(record); ok && !c.hasBase && !c.lost {
			c.baseSeq, c.hasBase = start.BaseSeq, true
		} else if batch, ok := entry.ParseBatch(record); ok {
			use(batch)
		} else {
			lose(base.Corrupt(path, offset, "malformed batch"))
		}
		return nil
	})
	if err != nil {
		lose(layout.MissingIsCorrupt(path, err))
	}
	return c
}

// endsBy reports whether the log is whole, and has no write after seq.
func (c *logContent) endsBy(seq uint64) bool {
	last := c.baseSeq
	for _, batch := range c.batches {
		last += uint64(batch.Count)
	}
	return len(c.damage) == 0 && last <= seq
}

type keyVersion struct {
	key     []byte
	version entry.Version
}

// assignSeqs gives the log's writes the sequence numbers after baseSeq. It returns
// the writes to single keys, the range tombstones, and the last number.
func (c *logContent) assignSeqs(baseSeq uint64) (w source, tombstones []rangedel.Tombstone, last uint64) {
	var points []keyVersion
	last = baseSeq
	for _, batch := range c.batches {
		for write := range entry.Writes(batch.Data) {
			last++
			if write.Kind == entry.RangeTombstone {
				tombstones = append(tombstones, rangedel.Tombstone{Range: write.Range(), Seq: last})
			} else {
				points = append(points, keyVersion{write.Key, entry.Version{Seq: last, Kind: write.Kind, Expiry: write.Expiry, Value: write.Value}})
			}
		}
	}
	slices.SortFunc(points, func(a, b keyVersion) int {
		return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(b.version.Seq, a.version.Seq))
	})
	return func(yield func([]byte, *entry.Version) bool) error {
		for i := range points {
			if !yield(points[i].key, &points[i].version) {
				break
			}
		}
		return nil
	}, tombstones, last
}
