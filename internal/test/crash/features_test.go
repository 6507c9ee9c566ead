package crash

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing/synctest"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
)

// features says what a workload uses beside plain writes, transactions, flushes, compactions and checkpoints.
type features struct {
	ingestion, rekey, follower, watcher, backup, fullDisk bool
	// details are buckets, counters, snapshots, Ribbon filters and a durability for each commit.
	details bool
}

// randomFeatures turns on most features. Some seeds need to lack each one, since a store with a watcher,
// for instance, never removes a log early.
func randomFeatures(seed uint64) features {
	r := rand.New(rand.NewPCG(seed, 6))
	mostly := func() bool { return r.IntN(3) > 0 }
	return features{
		ingestion: mostly(), rekey: mostly(), watcher: mostly(), backup: mostly(), fullDisk: mostly(), details: mostly(),
		follower: !imitatesWindows(seed), // there a follower keeps files from being removed
	}
}

// featureSteps returns the steps that the workload's features add.
func (w *workload) featureSteps() (steps []func() error) {
	addIf := func(used bool, more ...func() error) {
		if used {
			steps = append(steps, more...)
		}
	}
	addIf(w.uses.ingestion, w.ingest, w.ingest)
	addIf(w.uses.rekey, w.rekey)
	addIf(w.uses.follower, w.readFollower)
	addIf(w.uses.watcher, w.watch)
	addIf(w.uses.backup, w.backUp, w.backUp)
	addIf(w.uses.fullDisk, w.fillOrFreeDisk)
	addIf(w.uses.details, w.add, w.renewSnapshot, w.scanNarrowly)
	return steps
}

// fillOrFreeDisk has another program take all but a little of the free space, or give it back.
func (w *workload) fillOrFreeDisk() error {
	if w.full {
		w.full = false
		w.space.Grow(roomyDiskBytes)
		return nil
	}
	var err error
	if w.rand.IntN(2) == 0 { // a smaller store keeps no reserve
		ballast := harness.Value(0, 140<<10)
		err = w.commitBatch([]edit{func(to writer) error { return to.Put([]byte("f/ballast"), ballast) }})
		synctest.Wait()
	}
	w.full, w.hasFilled = true, true
	w.space.TakeTheRest()
	w.space.Grow(w.rand.Int64N(4) * smalldisk.BlockBytes)
	return err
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
	return w.db.Flush()
}

// scanNarrowly reads a few short ranges, which is what range filters are for.
func (w *workload) scanNarrowly() (err error) {
	w.coverage.LookForEviction(w.db, func() {
		first := w.rand.IntN(keyCount - 2)
		_, scanErr := part{reader: w.db, span: siftdb.Range{Start: keys[first], End: keys[first+2]}}.match(w.visible())
		err = cmp.Or(err, scanErr)
	})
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
	old := w.snapshot
	w.snapshot = heldSnapshot{w.db.Snapshot(), w.visible().live()}
	if old.Snapshot == nil {
		return nil
	}
	w.coverage.Reach(harness.SnapshotRead)
	got := state{}
	err := errors.Join(scan(old, siftdb.Range{}, got), old.Close())
	if err == nil && !maps.Equal(old.state, got) {
		return fmt.Errorf("%w: a snapshot has changed: %v", errWrongAnswer, old.state.differences(got))
	}
	return err
}
