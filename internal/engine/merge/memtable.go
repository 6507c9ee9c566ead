package merge

import (
	"math"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// A MemtableGarbage estimates the garbage that waits for the active memtable's flush:
// what is dead in its log, and what it hides in tables. It looks at each write once,
// so asking again costs next to nothing while nothing changes. It is for one
// goroutine at a time, and the zero MemtableGarbage is ready.
type MemtableGarbage struct {
	// OpenedSeq is the last write from before the store was opened. The writes up to it were
	// looked at closely before, so a sample of them is enough. That keeps a short Open quick.
	OpenedSeq uint64

	baseSeq, seq uint64 // the writes between these have been looked at
	writes       byteSample[sampledWrite]

	inTables, inLog garbageBytes
	nextExpiry      int64 // when inLog is out of date
}

type garbageBytes struct{ deleted, overwritten float64 }

// A sampledWrite is a write in the memtable.
type sampledWrite struct{ seq uint64 }

// Bytes returns the estimate for v, which must be pinned, at the time now. Until the
// store is idle, overwrites count only for what they shrink it by.
func (g *MemtableGarbage) Bytes(v *tree.Version, now int64, idle bool) float64 {
	mem := v.Active()
	if baseSeq := mem.BaseSeq(); baseSeq != g.baseSeq {
		*g = MemtableGarbage{OpenedSeq: g.OpenedSeq, baseSeq: baseSeq, seq: baseSeq}
	}
	if g.addNewWrites(v) || now >= g.nextExpiry {
		g.checkSample(mem, now)
	}
	garbage := g.inTables.deleted + g.inLog.deleted
	if idle {
		garbage += g.inTables.overwritten + g.inLog.overwritten
	} else {
		garbage += max(g.inTables.overwritten-float64(mem.Size()), 0)
	}
	return garbage
}

// addNewWrites looks at the writes since the last call, and reports whether there were any.
func (g *MemtableGarbage) addNewWrites(v *tree.Version) bool {
	mem := v.Active()
	last := mem.LastSeq()
	if g.seq >= last {
		return false
	}
	estimator := newGarbageEstimator(v.Runs, new(snapshot.Readers))
	estimator.sampleOnly = g.seq < g.OpenedSeq
	var w entry.Write
	for g.seq < last {
		if g.seq == g.OpenedSeq {
			estimator = newGarbageEstimator(v.Runs, estimator.readers)
		}
		g.seq++
		g.writes.add(uint64(w.Decode(mem.EncodedWrite(g.seq))), sampledWrite{g.seq})
		g.addHidden(mem, &estimator, &w)
	}
	return true
}

// addHidden counts what w, the write g.seq, hides in tables, unless an earlier write to mem hides that already.
func (g *MemtableGarbage) addHidden(mem *memtable.Versioned, estimator *garbageEstimator, w *entry.Write) {
	if w.Kind == entry.RangeTombstone {
		span := w.Range()
		if earlier := mem.RangeTombstones().Containing(span.Start, 0, g.seq-1); earlier != nil {
			if earlier.Covers(span) {
				return
			}
			span.Start = earlier.End
		}
		g.inTables.deleted += float64(estimator.hiddenByRange(span, g.seq))
		return
	}
	var earlier entry.Version
	hidden := float64(estimator.hiddenByKey(w.Key, w.Kind, g.seq))
	if hidden > 0 && !mem.GetAt(w.Key, g.seq-1, &earlier) {
		if w.Kind == entry.Tombstone {
			g.inTables.deleted += hidden
		} else {
			g.inTables.overwritten += hidden
		}
	}
}

// checkSample finds out which of the sampled writes are dead at the time now.
func (g *MemtableGarbage) checkSample(mem *memtable.Versioned, now int64) {
	each := float64(g.writes.interval)
	g.inLog, g.nextExpiry = garbageBytes{}, math.MaxInt64
	var w entry.Write
	var newest entry.Version
	for _, sampled := range g.writes.items {
		w.Decode(mem.EncodedWrite(sampled.seq))
		if w.Kind == entry.RangeTombstone || !mem.GetAt(w.Key, entry.MaxSeq, &newest) {
			continue
		}
		switch {
		case !newest.Live(now) || mem.RangeTombstones().Containing(w.Key, newest.Seq, entry.MaxSeq) != nil:
			g.inLog.deleted += each
		case newest.Seq != sampled.seq:
			g.inLog.overwritten += each
		}
		if newest.Kind == entry.Expiring && newest.Live(now) {
			g.nextExpiry = min(g.nextExpiry, newest.Expiry)
		}
	}
}
