package crash

import (
	"context"
	"errors"
	"maps"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

func (w *workload) edits(most int) []edit {
	edits := make([]edit, 1+w.rand.IntN(most))
	for i := range edits {
		if edits[i] = randomEdit(w.rand); w.uses.details && w.rand.IntN(3) == 0 {
			edits[i] = inBucket(edits[i])
		}
	}
	return edits
}

func (w *workload) writeOne() error {
	edits := w.edits(1)
	return w.commit(edits, w.opts.Durability, func() error { return applyAll(w.db, edits) })
}

func (w *workload) writeBatch() error { return w.commitBatch(w.edits(10)) }

// durability returns the level for one batch or transaction.
func (w *workload) durability() siftdb.Durability {
	if w.uses.details {
		return oneOf(w.rand, siftdb.Synced, siftdb.Written, siftdb.Buffered)
	}
	return w.opts.Durability
}

func (w *workload) commitBatch(edits []edit) error {
	d := w.durability()
	return w.commit(edits, d, func() error {
		var batch siftdb.Batch
		batch.SetDurability(d)
		return errors.Join(applyAll(&batch, edits), w.db.Write(&batch))
	})
}

func (w *workload) transact() error {
	edits, key, d := w.edits(4), oneOf(w.rand, keys[:]...), w.durability()
	return w.commit(edits, d, func() error {
		return w.db.Update(context.Background(), func(tx *siftdb.Tx) error {
			tx.SetDurability(d)
			if _, err := tx.Has(key); err != nil {
				return err
			}
			w.coverage.Reach(harness.Transaction)
			return applyAll(tx, edits)
		})
	})
}

// commit calls write, which must make the given edits, and records the result in the
// history. A write that fails may or may not have committed, and it may appear after a
// crash even if readers never saw it.
func (w *workload) commit(edits []edit, d siftdb.Durability, write func() error) error {
	before, after := w.visible(), maps.Clone(w.visible())
	if err := applyAll(after, edits); err != nil {
		return err
	}
	w.propose(after)
	if failure := w.during(inWrite, write); failure != nil {
		if w.full {
			w.coverage.Reach(harness.RefusedWrite)
		}
		found, err := w.findState(before, after)
		if err != nil {
			return err
		}
		if !maps.Equal(found.live(), before.live()) {
			w.accept()
		}
		return failure
	}
	w.accept()
	switch d {
	case siftdb.Synced:
		w.markSynced()
	case siftdb.Written:
		w.markWritten()
	}
	return nil
}
