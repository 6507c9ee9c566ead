package crash

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// coverage counts the features that a workload may fail to reach by chance.
type coverage struct{ ribbonTables, valueFiles, sums, snapshotReads int }

func TestPowerCutAtEveryCallOfAStoreThatUsesEveryFeature(t *testing.T) {
	var total crashCounts
	var used coverage
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		c, past := newCrashTest(t, seed, &total), emptyStore()
		past.observers = observers{active: true, mirror: mirror{state: state{}}, backups: []state{nil}}
		past.secrets = secrets{int(seed % 2)}
		c.nonces = &harness.Nonces{T: t}
		first := true
		c.wrap = func(disk *vfs.Mem, w *workload) vfs.FS {
			w.coverage, w.ingests = &used, true
			w.rareOptions, first = first && seed == 1, false
			return c.nonces.Watch(disk)
		}
		require.NoError(t, c.explore(vfs.NewMem(), past, 0, 45))
	})
	t.Logf("%d crash states: %+v; %+v", total.powerCuts+total.kills, total, used)
	if *onlySeed == 0 {
		require.Positive(t, min(used.ribbonTables, used.valueFiles, used.sums, used.snapshotReads))
	}
}

// flushManyKeys writes a table that has enough keys for a Ribbon filter, and a value that may be large enough for a value file.
func (w *workload) flushManyKeys() error {
	edits := make([]edit, 170)
	for i := range edits {
		edits[i] = func(to writer) error { return to.Put(fmt.Append(nil, "f/z", i), nil) }
	}
	edits = append(edits, func(to writer) error { return to.Put([]byte("f/z"), make([]byte, 300)) })
	if err := w.commitBatch(edits); err != nil {
		return err
	}
	err := w.db.Flush()
	stats := w.db.Stats()
	w.coverage.valueFiles += stats.ValueFiles.Files
	for _, level := range stats.Levels {
		w.coverage.ribbonTables += level.RibbonTables
	}
	return err
}

// add adds to a counter in the bucket.
func (w *workload) add() error {
	key, delta := []byte("counter"), w.rand.Int64N(100)
	old, _ := strconv.ParseInt(w.visible().bucket()[string(key)].value, 10, 64) // An absent counter is 0.
	put := inBucket(func(to writer) error { return to.Put(key, fmt.Append(nil, old+delta)) })
	return w.commit([]edit{put}, w.opts.Durability, func() error {
		sum, err := w.db.Bucket(bucketName).Add(key, delta)
		if err == nil && sum != old+delta {
			return fmt.Errorf("%w: %d and %d add up to %d", errWrongAnswer, old, delta, sum)
		}
		w.coverage.sums++
		return err
	})
}

// A heldSnapshot is an open snapshot, with what it must see.
type heldSnapshot struct {
	*siftdb.Snapshot
	state state
}

// renewSnapshot checks and closes the workload's snapshot, and takes another.
func (w *workload) renewSnapshot() error {
	old, got := w.snapshot, state{}
	w.snapshot = heldSnapshot{w.db.Snapshot(), w.visible().live()}
	w.coverage.valueFiles += w.db.Stats().ValueFiles.Files
	if old.Snapshot == nil {
		return nil
	}
	w.coverage.snapshotReads++
	err := errors.Join(scan(old, siftdb.Range{}, got), old.Close())
	if err == nil && !maps.Equal(old.state, got) {
		return fmt.Errorf("%w: a snapshot has changed: %v", errWrongAnswer, old.state.differences(got))
	}
	return err
}
