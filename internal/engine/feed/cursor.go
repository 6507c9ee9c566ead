package feed

import (
	"errors"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// chunkBytes is about how much of a log a cursor reads at a time, and how much a watcher's queue holds.
const chunkBytes = 16 << 10

// A cursor stands between two commits in the logs. It has no buffer, so it costs next to nothing while it stands still.
type cursor struct {
	logs *logSet
	log  *openLog // nil until the cursor has found the log that has its seq
	place
	later []uint64 // the logs after log, as of the last listing of the folder
}

// clone returns a cursor at the same place. The caller must close it.
func (c *cursor) clone() *cursor {
	c.logs.share(c.log)
	return new(*c)
}

func (c *cursor) close() {
	if c.log != nil {
		c.logs.release(c.log)
		c.log = nil
	}
}

// enter moves to a place in log that is not past the write seq. It takes over the caller's use of the log.
func (c *cursor) enter(log *openLog, seq uint64) {
	c.close()
	c.log, c.place = log, c.logs.find(log, seq)
}

// enterActive moves into v's active log, to the last known place that is not past the cursor.
// It does nothing if there is no such log, or the cursor has reached it.
func (c *cursor) enterActive(v *tree.Version) error {
	if len(v.Logs) == 0 {
		return nil
	}
	number := v.Logs[len(v.Logs)-1].Number
	if c.log != nil && c.log.number >= number {
		return nil
	}
	log, err := c.logs.acquire(number)
	if hasNoCommits(err) {
		return nil
	} else if err != nil {
		return err
	}
	c.enter(log, c.seq)
	c.later = nil
	return nil
}

// read passes about a chunk of commits to fn, but none after the write limit, which must be durable.
// While fn runs, the cursor stands before the commit. The commit's bytes are valid until fn returns.
func (c *cursor) read(limit uint64, fn func(commit)) error {
	if c.log == nil {
		return c.seek()
	}
	if start := c.log.reader.Start; c.seq < start.BaseSeq {
		fn(commit{entry.Batch{Data: start.Ingested}, c.seq + 1, start.BaseSeq, errIngested})
		c.seq = start.BaseSeq
	}
	c.logs.note(c.log, c.place)
	reader := c.log.reader.At(c.offset, c.seq)
	for end := c.offset + chunkBytes; c.seq < limit && c.offset < end; {
		batch, err := reader.NextCommit()
		if err != nil {
			return err
		}
		if batch.Count == 0 {
			return c.seek()
		}
		fn(commit{Batch: batch, first: c.seq + 1, last: reader.Seq})
		c.place = place{reader.Seq, reader.Offset()}
	}
	return nil
}

// seek moves on to a later log, which is the last that starts at or before the cursor. If there
// is none, the next commit is gone. In the first log that it finds, it may stop short of where it was.
func (c *cursor) seek() error {
	old, seq := c.log, c.seq
	var damage error // of the last log that was passed over for that reason
	for listed := false; c.log == old || c.log.reader.PreviousSeq() < seq; c.later = c.later[1:] {
		if len(c.later) == 0 && !listed {
			if err := c.list(); err != nil {
				return err
			}
			listed = true
		}
		if len(c.later) == 0 {
			break
		}
		past, err := c.tryLog(c.later[0], seq)
		switch {
		case err == nil || hasNoCommits(err):
		case errors.Is(err, base.ErrCorrupt):
			damage = err
		default:
			return err
		}
		if past {
			break
		}
	}
	if c.log == old {
		c.later = nil
		return errors.Join(gone("the store no longer keeps the commits after the position"), damage, c.checkEnd())
	}
	return nil
}

// hasNoCommits reports whether a log cannot be opened because it has been removed, or is still blank.
func hasNoCommits(err error) bool { return layout.IsMissing(err) || recovery.IsBlank(err) }

func (c *cursor) list() error {
	v := c.logs.tree.Current()
	h := v.History()
	if h == nil {
		return errForeignPosition
	}
	first := h.FirstLog
	if c.log != nil {
		first = max(first, c.log.number+1)
	}
	last := uint64(math.MaxUint64)
	if len(v.Logs) > 0 { // a later log may be that of an ingestion which is not committed
		last = v.Logs[len(v.Logs)-1].Number
	}
	numbers, err := c.logs.tree.Folder.Numbers()
	c.later = slices.DeleteFunc(numbers[layout.Log], func(number uint64) bool { return number < first || number > last })
	return err
}

// tryLog enters a log, unless it starts past the write seq, which it reports. It also passes over a
// log that has no commit. Such a log has just been started, or an earlier release has failed to start it.
func (c *cursor) tryLog(number, seq uint64) (past bool, _ error) {
	log, err := c.logs.acquire(number)
	if err != nil {
		return false, err
	}
	past = log.reader.PreviousSeq() > seq
	used, err := log.reader.HasMore()
	if past || !used && len(log.reader.Ingested) == 0 {
		c.logs.release(log)
	} else {
		c.enter(log, seq)
	}
	return past, err
}

// checkEnd tells whether damage is why the cursor's log ends. It is not if that log has been removed, along with later ones.
func (c *cursor) checkEnd() error {
	if c.log == nil {
		return nil
	}
	if _, err := c.logs.tree.Folder.FS.Stat(c.log.reader.Path); err != nil {
		return nil
	}
	return c.log.reader.At(c.offset, c.seq).CheckEnd()
}
