package upkeep

import (
	"context"
	"time"

	"github.com/siftdb/siftdb/internal/buffer"
	"github.com/siftdb/siftdb/internal/compact"
	"github.com/siftdb/siftdb/internal/tree"
)

const (
	// tick is how often an otherwise idle crew looks for garbage.
	tick = time.Second
	// lull is how long after a compaction no write must come for the store to count as idle.
	lull = 100 * time.Millisecond
	// busyRest is how many times its duration a busy store rests from
	// reclaiming, which keeps that work to a tenth of one core.
	busyRest = 9
)

// An effort says which jobs are worth doing now. Each includes the ones before.
type effort int

const (
	due        effort = iota // those that keep the tree in shape
	reclaiming               // those that free space
	everything               // those that only improve filters
)

func (c *Crew) pick(levels *tree.Levels, e effort) *compact.Job {
	job := c.Policy.Due(levels)
	if job == nil && e >= reclaiming {
		job = c.reclaim(levels)
	}
	if job == nil && e >= everything {
		job = c.Policy.Refilter(levels)
	}
	return job
}

func (c *Crew) compactLoop(ctx context.Context) {
	committed := &c.Tree.Snapshots.Committed
	seen, restUntil := committed.Load(), time.Time{}
	c.compactor.loop(ctx, func(woken bool) (time.Duration, error) {
		start := time.Now()
		reclaim := !woken && !start.Before(restUntil)
		err := c.compactWhile(ctx, func(levels *tree.Levels) *compact.Job {
			switch {
			case !woken && committed.Load() == seen:
				return c.pick(levels, everything)
			case reclaim && time.Since(start) < tick:
				return c.pick(levels, reclaiming)
			}
			return c.pick(levels, due)
		})
		busy := committed.Load() != seen
		if seen = committed.Load(); busy && reclaim {
			restUntil = time.Now().Add(busyRest * min(time.Since(start), 2*tick))
		}
		if woken {
			return lull, err
		}
		return tick, err
	})
}

func (c *Crew) flushLoop(ctx context.Context, rotate func(*buffer.Table) error) {
	var inspected inspection
	c.flusher.loop(ctx, func(woken bool) (time.Duration, error) {
		if !woken {
			if stale := c.inspect(&inspected); stale != nil {
				if err := rotate(stale); err != nil {
					inspected = inspection{}
					return 0, err
				}
			}
		}
		return tick, c.FlushSealed(ctx)
	})
}

// An inspection is the last look at the active memtable. Its verdict stands
// until a write comes or a key expires.
type inspection struct {
	lastSeq uint64
	until   int64
}

// inspect returns the active memtable if it should be flushed for its garbage.
func (c *Crew) inspect(last *inspection) *buffer.Table {
	v, err := c.pin(c.Tree.Pin)
	if err != nil {
		return nil
	}
	defer v.Unpin()
	active, now := v.Active(), time.Now().UnixMilli()
	if !active.Perishable() || active.LastSeq() == last.lastSeq && now < last.until {
		return nil
	}
	last.lastSeq = active.LastSeq()
	census := active.Census(now)
	if last.until = census.NextExpiry; !c.Policy.WorthFlushing(v, census) {
		return nil
	}
	return active
}
