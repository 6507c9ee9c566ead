package keyspace

import (
	"bytes"
	"slices"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// A Tx is full when it has this amount of writes, or has been open for this long.
const (
	fullTxBytes = 4 << 20
	fullTxTime  = 50 * time.Millisecond
)

const maxRetainedChanges = 10_000

// Tx is one transaction, which the requests of several clients share. Its View sees
// the transaction's own writes. It is not safe for concurrent use.
type Tx struct {
	View
	began    time.Time
	clientID int64 // the client whose commands are running
	changes  []Change

	// These describe the running request, whose watchers are told once it has succeeded.
	firstChange int  // the index in changes of its first
	clearing    bool // it has called DeleteAll
}

// Change records that a client wrote to a key. Key points into the client's
// request, so it is valid only while the client waits for the commit.
type Change struct {
	Key      []byte
	ClientID int64
}

// Begin starts a transaction, which sees the writes of those that have not been released yet. They
// must all have begun under this same Leadership. The caller must call Commit before it calls
// Begin again, and Release once the commit has ended, for each Tx in the order of Begin.
func (ks *Keyspace) Begin(under cluster.Leadership) *Tx {
	if len(ks.released) == 0 {
		ks.released = append(ks.released, &Tx{View: View{isTx: true}})
	}
	tx := ks.released[len(ks.released)-1]
	ks.released = ks.released[:len(ks.released)-1]
	tx.open(ks, ks.backend.SnapshotAhead())
	for _, earlier := range ks.committing {
		tx.store.Stack(&earlier.store)
	}
	tx.leadership, tx.began = under, time.Now()
	return tx
}

// SetClient attributes the writes that follow to the client with this ID.
func (tx *Tx) SetClient(id int64) { tx.clientID = id }

// Atomically runs one request, which may write about limit bytes. If the request
// fails, its writes are undone, and the other requests in tx are not affected.
func (tx *Tx) Atomically(limit int, request func() error) error {
	before := len(tx.changes)
	tx.firstChange, tx.clearing = before, false
	tx.store.SetSavepoint(limit, tx.keyspace.backend.MaxBatchBytes())
	err := request()
	if err == nil {
		err = tx.filters.Flush()
	}
	if wrote, adds := tx.store.SinceSavepoint(); err == nil && wrote {
		err = tx.keyspace.backend.Admit(tx.store.BatchBytes(), adds)
	}
	if err != nil {
		tx.store.Rollback()
		tx.filters.Reset(&tx.store)
		tx.changes = slices.Delete(tx.changes, before, len(tx.changes))
		return err
	}
	for _, change := range tx.changes[tx.firstChange:] {
		tx.keyspace.watches.touch(change.Key)
	}
	if tx.clearing {
		tx.keyspace.watches.touchAll(false)
	}
	return nil
}

// Full reports whether the transaction should take no more requests.
func (tx *Tx) Full() bool {
	isLarge := tx.store.BytesWritten() >= fullTxBytes || tx.store.BatchBytes() >= tx.keyspace.backend.GroupBytes()
	return isLarge || time.Since(tx.began) >= fullTxTime
}

// CollectGarbage deletes some expired filters. It must be the first use of tx, and no other Tx may be unreleased.
func (tx *Tx) CollectGarbage() error {
	return tx.Atomically(siftdb.MaxBatchSize, func() error { return tx.keyspace.gc.Collect(&tx.filters) })
}

// Commit starts to commit the transaction. The result receives the outcome, unless the backend stops first.
func (tx *Tx) Commit() <-chan error {
	ks := tx.keyspace
	ks.committing = append(ks.committing, tx)
	if tx.store.BytesWritten() > 0 {
		ks.commits.Add(1)
	}
	defer ks.batch.Reset()
	tx.store.AddTo(&ks.batch)
	return tx.commit(&ks.batch)
}

// commit proposes even an empty batch, since that shows that the server still leads.
func (tx *Tx) commit(batch *siftdb.Batch) <-chan error {
	return tx.keyspace.backend.Propose(tx.leadership, tx.Now(), batch)
}

// commitAhead commits a batch before the transaction's own writes, and waits for that.
func (tx *Tx) commitAhead(batch *siftdb.Batch) error {
	if err := tx.keyspace.backend.Admit(batch.Size(), true); err != nil {
		return err
	}
	batch.SetDurability(siftdb.Written) // the transaction's commit syncs it
	return tx.keyspace.Await(tx.commit(batch))
}

// Await returns the outcome of a commit.
func (ks *Keyspace) Await(outcome <-chan error) error {
	select {
	case err := <-outcome:
		return err
	case <-ks.backend.Stopped():
		return cluster.ErrUnknownOutcome
	}
}

// Changes returns the keys that were written, in order, and whether every key
// was deleted. The slice is valid until Release.
func (tx *Tx) Changes() (changes []Change, cleared bool) { return tx.changes, tx.store.IsCleared() }

// Release ends the use of tx, so that it does not keep the clients' request buffers in memory.
func (tx *Tx) Release() {
	ks := tx.keyspace
	ks.backend.EndAhead()
	tx.Close()
	clear(tx.changes)
	tx.changes = tx.changes[:0]
	if cap(tx.changes) > maxRetainedChanges {
		tx.changes = nil
	}
	ks.committing, ks.released = slices.Delete(ks.committing, 0, 1), append(ks.released, tx)
}

// MarkChanged adds key to the list of changes, so that its watchers become dirty.
// The write methods of Tx call it. A caller that adds items to a filter must
// call it too.
func (tx *Tx) MarkChanged(key []byte) {
	last := len(tx.changes) - 1
	if last < 0 || tx.changes[last].ClientID != tx.clientID || !bytes.Equal(tx.changes[last].Key, key) {
		tx.changes = append(tx.changes, Change{key, tx.clientID})
	}
	tx.firstChange = min(tx.firstChange, len(tx.changes)-1)
}
