package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
)

// What a writer notices of these delays is tested in internal/test/store.

const flushTime = time.Second

// backlog returns a version with these numbers of sealed memtables and of runs in level 0.
func backlog(sealed, level0 int) *tree.Version {
	v := &tree.Version{Level0Backlog: level0}
	for range sealed + 1 {
		v.Memtables = append(v.Memtables, memtable.NewAfter(engine.Only, nil, 0, 64<<10))
	}
	return v
}

// timeToFill fills the version's active memtable with values of one size, and returns the sum of their delays.
func timeToFill(v *tree.Version, valueSize int) (total time.Duration) {
	var s Scheduler
	s.flushTook.Store(int64(flushTime))
	var b entry.Batch
	_ = b.Add(&entry.Write{Key: []byte("k"), Value: make([]byte, valueSize)}) // it is within the limits
	for size := (entry.Size{Bytes: len(b.Data), Writes: 1}); v.Active().Fullness(size) <= 1; {
		v.Active().Apply(b)
		total += s.WriteDelay(v, size)
	}
	return total
}

func TestFillingTheLastMemtableTakesAsLongAsAFlushWhateverTheValueSize(t *testing.T) {
	for _, valueSize := range []int{0, 10, 100, 1000} { // the small ones fill its index first
		assert.InEpsilon(t, flushTime, timeToFill(backlog(MaxSealed, 0), valueSize), 0.02, "values of %d bytes", valueSize)
	}
}

func TestDelayStartsAtTheLimitsAndNeverFallsAsTheBacklogGrows(t *testing.T) {
	var withFewerSealed [2 * level0Stop]time.Duration
	for sealed := range MaxSealed + 1 {
		var withFewerTables time.Duration
		for level0 := range withFewerSealed {
			delay := timeToFill(backlog(sealed, level0), 8000)
			assert.Equal(t, sealed == MaxSealed || level0 >= level0Slowdown, delay > 0, "%d sealed, %d tables", sealed, level0)
			assert.GreaterOrEqual(t, delay, max(withFewerTables, withFewerSealed[level0]), "%d sealed, %d tables", sealed, level0)
			withFewerTables, withFewerSealed[level0] = delay, delay
		}
	}
}

func TestDelayStopsGrowingWhereWritersAreStopped(t *testing.T) {
	atTheStop := timeToFill(backlog(0, level0Stop), 1000)
	assert.Greater(t, atTheStop, timeToFill(backlog(0, level0Stop-4), 1000))
	assert.Equal(t, atTheStop, timeToFill(backlog(0, 1000), 1000))
}
