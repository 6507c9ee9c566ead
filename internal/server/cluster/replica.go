package cluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
)

// The store holds two records of the cluster, among the keys that clients cannot use.
const (
	recordPrefix  = diskbloom.Reserved + "r"
	positionKey   = recordPrefix + "a"
	membershipKey = layout.MembershipKey // recordPrefix + "m"
)

// Records returns the range of the keys in which a member's store records its place in the cluster.
// They mean nothing in a copy of the store.
func Records() siftdb.Range { return siftdb.Prefix([]byte(recordPrefix)) }

// A position says how far a store has got.
type position struct {
	Index, Term uint64 // of the last entry that has been applied
	Time        int64  // the greatest time of such an entry, in Unix milliseconds
}

func (p position) entry() entryID { return entryID{p.Index, p.Term} }

// The data of an entry is a batch, and then the entry's time and its proposal's ID. A new leader's first entry has no data.
const trailerBytes = 16

func entryData(batch []byte, time int64, id uint64) []byte {
	data := append(make([]byte, 0, len(batch)+trailerBytes), batch...)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(time)), id)
}

func splitEntryData(data []byte) (batch []byte, time int64, id uint64) {
	end := len(data) - trailerBytes
	if end < 0 {
		return data, 0, 0
	}
	return data[:end], int64(binary.BigEndian.Uint64(data[end:])), binary.BigEndian.Uint64(data[end+8:])
}

// A replica is the store as Raft's state machine.
type replica struct {
	db    atomic.Pointer[siftdb.DB]
	clock atomic.Int64 // the store's; it is applied.Time, or that of the entry which is being applied

	mu      sync.RWMutex // held to change the store; guards the fields below
	applied position
	members *membership
	batch   siftdb.Batch
}

// readRecords returns what a store says of itself. Both are zero if it has never been a member's.
func readRecords(db *siftdb.DB) (at position, members *membership, err error) {
	members = &membership{Version: formatVersion}
	data, err := db.Get([]byte(membershipKey))
	if err == nil {
		err = json.Unmarshal(data, members)
	}
	switch {
	case err != nil && !errors.Is(err, siftdb.ErrNotFound):
		return at, nil, fmt.Errorf("reading the cluster's members: %w", err)
	case members.Version != formatVersion:
		return at, nil, fmt.Errorf("the cluster's records have version %d: %w", members.Version, siftdb.ErrVersion)
	}
	at, err = get[position](db, positionKey)
	return at, members, err
}

// open opens the store, with its clock at the time that it has recorded. The caller holds mu, or is alone.
func (r *replica) open(dir string, options *siftdb.Options) error {
	r.clock.Store(0) // nothing may expire while the store recovers
	db, err := private.API.OpenWithClock(dir, options, &r.clock)
	if err != nil {
		return err
	}
	if r.applied, r.members, err = readRecords(db); err != nil {
		return errors.Join(err, db.Close())
	}
	r.clock.Store(r.applied.Time)
	r.db.Store(db)
	return nil
}

func (r *replica) snapshot() *siftdb.Snapshot {
	for {
		now := r.clock.Load()
		s := r.db.Load().Snapshot()
		if r.clock.Load() == now {
			return s
		}
		s.Close() // it may have the writes of an entry without that entry's time
	}
}

// write commits r.batch with the records. The caller holds mu.
func (r *replica) write(at position, members *membership, durability siftdb.Durability) error {
	rewrite := members != r.members
	for change := range r.batch.All() {
		rewrite = rewrite || change.Kind == siftdb.ChangeDeleteRange && change.Range.Start == nil
	}
	if rewrite {
		_ = r.batch.Put([]byte(membershipKey), encode(members)) // Write returns the error
	}
	put(&r.batch, []byte(positionKey), at)
	r.batch.SetDurability(durability)
	r.clock.Store(at.Time)
	if err := private.API.WriteAdmitted(r.db.Load(), &r.batch); err != nil {
		return err
	}
	r.applied, r.members = at, members
	return nil
}

// start durably gives a store its first records.
func (r *replica) start(at position, members *membership) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.batch.Reset()
	return r.write(at, members, siftdb.Synced)
}

// apply applies a committed entry, and passes its batch to observe. A batch needs no sync, since the log holds the entry.
func (r *replica) apply(e *raftpb.Entry, observe func(*siftdb.Batch)) (_ position, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.GetIndex() <= r.applied.Index { // a checkpoint has overtaken it
		return r.applied, nil
	}
	defer r.batch.Reset()
	at, members := position{e.GetIndex(), e.GetTerm(), r.applied.Time}, r.members
	durability := siftdb.Written
	if e.GetType() == raftpb.EntryConfChange {
		// A node that forgot that a removal has committed might wait for the removed one's vote for ever.
		durability = siftdb.Synced
		members, _, err = members.after(e)
	} else {
		batch, time, _ := splitEntryData(e.GetData())
		at.Time, err = max(at.Time, time), private.API.SetBatchBytes(&r.batch, batch)
	}
	if err == nil {
		err = r.write(at, members, durability)
	}
	if err != nil {
		return at, fmt.Errorf("applying entry %d: %w", e.GetIndex(), err)
	}
	observe(&r.batch)
	return at, nil
}

// replay applies a log's entries up to and including the one at index. The caller is the replica's only user.
func (r *replica) replay(log *raftLog, index uint64) error {
	for r.applied.Index < index {
		entries, err := log.Entries(r.applied.Index+1, index+1, largeEntryBytes)
		if err != nil {
			return fmt.Errorf("the Raft log cannot take the store from entry %d to %d: %w", r.applied.Index, index, err)
		}
		for _, e := range entries {
			if _, err := r.apply(e, func(*siftdb.Batch) {}); err != nil {
				return err
			}
		}
	}
	return nil
}
