package memtable

import (
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine"
)

// A table starts at about 1 KiB, so that an idle store stays small. It doubles by copying itself, and readers use the
// old copy until the new one is complete. A table that follows a full one starts at the full size, and may reuse an
// earlier one's memory.

// growthSpread spreads the copying of an arena over the last 1/growthSpread of its
// room. One write would take milliseconds to copy it all.
const growthSpread = 8

// roomFor returns the size of the arena that should hold need: twice as much. From
// a quarter of the limit on it is the limit, which saves the largest copies.
func (t *Table) roomFor(need entry.Size) entry.Size {
	const fewestWrites = 16
	twice := entry.Size{Bytes: max(need.Bytes, 2*min(need.Bytes, entry.MaxBatchSize/2), fewestWrites*bytesPerWrite), Writes: max(2*need.Writes, fewestWrites)}
	switch quarter := (entry.Size{Bytes: t.limit.Bytes / 4, Writes: t.limit.Writes / 4}); {
	case within(need, quarter):
		return entry.Size{Bytes: min(twice.Bytes, quarter.Bytes), Writes: min(twice.Writes, quarter.Writes)}
	case within(need, t.limit):
		return t.limit
	}
	return twice
}

// usedWith returns the size of the table's writes and of more.
func (t *Table) usedWith(more entry.Size) entry.Size {
	return entry.Size{Bytes: t.Size() + more.Bytes, Writes: t.Writes() + more.Writes}
}

// makeRoom returns the table's arena, after moving to one that holds need if that one does not.
func (t *Table) makeRoom(need entry.Size) *arena {
	if a := t.arena.Load(); within(need, a.room()) {
		return a
	}
	if next := t.next.Load(); next == nil || !within(need, next.room()) {
		t.startMove(t.roomFor(need))
	}
	return t.finishMove()
}

// growAhead copies some writes to the next arena, if the present one is nearly full.
func (t *Table) growAhead(room entry.Size) {
	used := t.usedWith(entry.Size{})
	full := fraction(used, room)
	done := 1 - growthSpread*(1-full)
	if done <= 0 {
		return
	}
	if t.next.Load() == nil {
		// What the table will hold when it outgrows room, if its writes stay alike.
		t.startMove(t.roomFor(entry.Size{Bytes: int(float64(used.Bytes)/full) + 2, Writes: int(float64(used.Writes)/full) + 2}))
	}
	t.copyUpTo(writeIndex(done * float64(used.Writes)))
}

func (t *Table) startMove(room entry.Size) {
	t.next.Store(newArena(room, nil))
	t.copied = 0
}

// copyUpTo copies the writes up to last into the next arena.
func (t *Table) copyUpTo(last writeIndex) {
	if last <= t.copied {
		return
	}
	from, to, first, end := t.arena.Load(), t.next.Load(), t.copied+1, t.used.Load()
	if last < t.count.Load() {
		end = from.offsets[last+1]
	}
	start := from.offsets[first]
	copy(to.data[start:], from.data[start:end])
	copy(to.offsets[first:], from.offsets[first:last+1])
	if links := from.loadLinks(); links != nil {
		copy(to.needLinks()[first:], links[first:last+1])
	}
	for r := first; r <= last; r++ {
		if to.kind(r) != entry.RangeTombstone {
			to.reindex(r)
		}
	}
	t.copied = last
}

// finishMove makes the next arena the table's own, and returns it.
func (t *Table) finishMove() *arena {
	t.copyUpTo(t.count.Load())
	from, to := t.arena.Load(), t.next.Swap(nil)
	for i := range min(len(to.sample), len(from.sample)) {
		to.sample[i].Store(from.sample[i].Load())
	}
	t.arena.Store(to)
	return to
}

// Shrink gives up the room of a table that started at its full size, if it would
// have less had it grown. It must not run at the same time as Apply.
//
// Only the engine can call it.
func (t *Table) Shrink(engine.Token) {
	if room := t.roomFor(t.usedWith(entry.Size{})); room != t.limit && t.arena.Load().room() == t.limit {
		t.startMove(room)
		t.finishMove()
	}
}
