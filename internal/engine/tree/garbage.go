package tree

import (
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
)

// HiddenBy reports whether one of the tombstones hides all of t from every reader.
func (t *Table) HiddenBy(tombstones *rangedel.Set, readers *snapshot.Readers) bool {
	_, oldest := readers.Around(t.MinSeq)
	return tombstones.Covers(t.Bounds, t.MaxSeq, oldest)
}

// HiddenByRun is HiddenBy for the tombstones of the tables in a run that overlap t. It loads them.
func (t *Table) HiddenByRun(run []*Table, readers *snapshot.Readers) bool {
	_, oldest := readers.Around(t.MinSeq)
	rest := t.Bounds
	for _, newer := range run {
		tombstones, _ := newer.Sections.RangeTombstones() // the merge that next reads the table reports an error
		if !tombstones.Covers(rest.Intersect(keys.Range{End: newer.Bounds.End}), t.MaxSeq, oldest) {
			return false
		}
		if newer.Bounds.Covers(rest) {
			return true
		}
		rest.Start = newer.Bounds.End
	}
	return false
}

// OwnGarbage estimates the bytes of t that the latest reader does not need. Its
// tombstones are among them if it is bottommost, with no older table to hide.
func (t *Table) OwnGarbage(readers *snapshot.Readers, bottommost bool) float64 {
	dead := float64(t.HiddenBytes) + t.Expired(readers.ExpiryCutoff(t.MaxSeq))*float64(t.ExpiringBytes)
	bytes := dead / float64(max(t.RawBytes, 1)) * float64(t.Weight())
	if bottommost {
		bytes += t.TombstoneBytes()
	}
	return bytes
}

// TombstoneBytes estimates the part of t's size that its tombstones take, supposing
// that their keys are as long as its bounds.
func (t *Table) TombstoneBytes() float64 {
	if t.Tombstones == t.Keys {
		return float64(t.Size)
	}
	const tagBytes = 4
	each := uint64(max(len(t.Bounds.Start), len(t.Bounds.End)) + tagBytes)
	ranges := 2 * each * t.RangeTombstones
	return math.Min(float64(each*t.Tombstones+ranges)/float64(t.RawBytes+ranges), 1) * float64(t.Weight())
}

// NextExpiry returns the first time after now at which more of some table will count as expired, or math.MaxInt64.
func (v *Version) NextExpiry(now int64) int64 {
	next := int64(math.MaxInt64)
	for _, t := range slices.Concat(v.Levels[:]...) {
		if i, _ := slices.BinarySearch(t.Deadlines[:], now+1); i < len(t.Deadlines) {
			next = min(next, t.Deadlines[i])
		}
	}
	return next
}
