package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"weak"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

// The keys of the log's store.
const (
	identityKey  = "identity"
	hardStateKey = "state"
	baseKey      = "base"
	headerPrefix = 'h' // and the index
	dataPrefix   = 'd' // and the index

	largeEntryBytes = 1 << 20
	// entryOverhead is about the space that an entry takes besides its data.
	entryOverhead = 128
)

// An entryID names an entry.
type entryID struct{ Index, Term uint64 }

type hardState struct{ Term, Vote, Commit uint64 }

type entryHeader struct {
	Term uint64
	Type raftpb.EntryType
	Size uint32
}

// A raftLog keeps Raft's entries and hard state in a store of their own. One goroutine changes it, and any may read it.
type raftLog struct {
	db    *siftdb.DB
	view  siftdb.Reader // db, or a snapshot of it if another process may be writing
	state hardState     // the last that was given, which may be ahead of the stored one in its Commit
	batch siftdb.Batch
	// isCutUnfinished says that db still has entries up to the base.
	isCutUnfinished bool
	// large is the last entry of more than largeEntryBytes that was written or read, while it is still in memory. A leader
	// sends an entry again after each heartbeat until a follower that it probes has answered.
	large atomic.Pointer[weak.Pointer[raftpb.Entry]]

	mu      sync.RWMutex
	base    entryID       // the entry before the first; guarded by mu
	headers []entryHeader // guarded by mu
	totals  []uint64      // a running total of the entries' sizes, from the base on; guarded by mu
}

type record interface {
	entryID | hardState | entryHeader | position
}

// put adds a record of fixed size to a batch, which remembers any error.
func put[T record](b *siftdb.Batch, key []byte, value T) {
	data, _ := binary.Append(nil, binary.BigEndian, value) // it fails only for other types
	_ = b.Put(key, data)
}

func decode[T record](key, data []byte) (value T, _ error) {
	if n, _ := binary.Decode(data, binary.BigEndian, &value); n == 0 || n != len(data) {
		return value, fmt.Errorf("%w: the cluster's record %q is malformed", siftdb.ErrCorrupt, key)
	}
	return value, nil
}

// get reads what put has stored. It returns the zero record for a key that does not exist.
func get[T record](db siftdb.Reader, key string) (value T, _ error) {
	data, err := db.Get([]byte(key))
	if errors.Is(err, siftdb.ErrNotFound) {
		return value, nil
	} else if err != nil {
		return value, err
	}
	return decode[T]([]byte(key), data)
}

func entryKey(prefix byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{prefix}, index)
}

func loadLog(db *siftdb.DB, view siftdb.Reader) (l *raftLog, err error) {
	l = &raftLog{db: db, view: view, totals: []uint64{0}}
	l.large.Store(new(weak.Pointer[raftpb.Entry]))
	if l.state, err = get[hardState](view, hardStateKey); err != nil {
		return nil, err
	}
	if l.base, err = get[entryID](view, baseKey); err != nil {
		return nil, err
	}
	return l, view.Scan(siftdb.Prefix([]byte{headerPrefix}), func(key, value []byte) error {
		if next := l.lastIndex() + 1; string(key) != string(entryKey(headerPrefix, next)) {
			return fmt.Errorf("%w: the Raft log lacks entry %d", siftdb.ErrCorrupt, next)
		}
		header, err := decode[entryHeader](key, value)
		l.push(header)
		return err
	})
}

func (l *raftLog) push(h entryHeader) {
	l.headers, l.totals = append(l.headers, h), append(l.totals, l.totals[len(l.headers)]+uint64(h.Size)+entryOverhead)
}

func (l *raftLog) lastIndex() uint64 { return l.base.Index + uint64(len(l.headers)) }

// FirstIndex implements raft.Storage.
func (l *raftLog) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.base.Index + 1, nil
}

// LastIndex implements raft.Storage.
func (l *raftLog) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.lastIndex(), nil
}

// Term implements raft.Storage.
func (l *raftLog) Term(index uint64) (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	switch {
	case index < l.base.Index:
		return 0, raft.ErrCompacted
	case index == l.base.Index:
		return l.base.Term, nil
	case index > l.lastIndex():
		return 0, raft.ErrUnavailable
	}
	return l.headers[index-l.base.Index-1].Term, nil
}

// holds reports whether the log has this entry, or follows it directly.
func (l *raftLog) holds(id entryID) bool {
	term, err := l.Term(id.Index)
	return err == nil && term == id.Term
}

// Entries implements raft.Storage.
func (l *raftLog) Entries(from, to, maxBytes uint64) (entries []*raftpb.Entry, err error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if from <= l.base.Index {
		return nil, raft.ErrCompacted
	} else if to > l.lastIndex()+1 {
		return nil, raft.ErrUnavailable
	}
	for index := from; index < to; index++ {
		if index > from && l.totals[index-l.base.Index]-l.totals[from-l.base.Index-1] > maxBytes {
			break
		}
		e, err := l.entry(index)
		if err != nil {
			return nil, fmt.Errorf("reading entry %d of the Raft log: %w", index, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// entry reads an entry. The caller holds mu.
func (l *raftLog) entry(index uint64) (_ *raftpb.Entry, err error) {
	h := l.headers[index-l.base.Index-1]
	if e := l.large.Load().Value(); e.GetIndex() == index && e.GetTerm() == h.Term {
		return e, nil
	}
	e := &raftpb.Entry{Index: &index, Term: &h.Term, Type: &h.Type}
	if e.Data, err = l.view.Get(entryKey(dataPrefix, index)); err != nil {
		return nil, err
	}
	l.rememberIfLarge(e)
	return e, nil
}

func (l *raftLog) rememberIfLarge(e *raftpb.Entry) {
	if len(e.GetData()) > largeEntryBytes {
		l.large.Store(new(weak.Make(e)))
	}
}

// deleteEntries adds the deletion of the entries in [from, to).
func (l *raftLog) deleteEntries(from, to uint64) {
	for _, prefix := range []byte{headerPrefix, dataPrefix} {
		_ = l.batch.DeleteRange(siftdb.Range{Start: entryKey(prefix, from), End: entryKey(prefix, to)}) // write returns the error
	}
}

// write commits l.batch together with a hard state.
func (l *raftLog) write(state hardState, durability siftdb.Durability) error {
	defer l.batch.Reset()
	put(&l.batch, []byte(hardStateKey), state)
	l.batch.SetDurability(durability)
	return private.API.WriteAdmitted(l.db, &l.batch)
}

// sync makes the entries and the hard state durable.
func (l *raftLog) sync() error { return l.write(l.state, siftdb.Synced) }

// append replaces the entries from the first of these on, and the hard state. They are durable after sync.
// If it fails, the log is as it was.
func (l *raftLog) append(entries []*raftpb.Entry, state hardState) error {
	if len(entries) == 0 {
		l.state = state
		return nil
	}
	first := entries[0].GetIndex()
	if first <= l.lastIndex() {
		l.deleteEntries(first, l.lastIndex()+1)
	}
	headers := make([]entryHeader, len(entries))
	for i, e := range entries {
		headers[i] = entryHeader{e.GetTerm(), e.GetType(), uint32(len(e.GetData()))}
		put(&l.batch, entryKey(headerPrefix, e.GetIndex()), headers[i])
		_ = l.batch.Put(entryKey(dataPrefix, e.GetIndex()), e.GetData()) // write returns the error
		l.rememberIfLarge(e)
	}
	if err := l.write(state, siftdb.Buffered); err != nil {
		return err
	}
	l.state = state
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := first - l.base.Index - 1
	l.headers, l.totals = l.headers[:kept], l.totals[:kept+1]
	for _, h := range headers {
		l.push(h)
	}
	return nil
}

// reset durably empties the log, so that the next entry follows base.
func (l *raftLog) reset(base entryID) error {
	l.deleteEntries(0, l.lastIndex()+1)
	if l.state.Commit = max(l.state.Commit, base.Index); l.state.Term < base.Term {
		l.state.Term, l.state.Vote = base.Term, raft.None
	}
	put(&l.batch, []byte(baseKey), base)
	l.rebase(base, len(l.headers))
	return l.sync()
}

// cut deletes the entries up to and including index, which the store must hold durably.
func (l *raftLog) cut(index uint64) error {
	if index <= l.base.Index {
		return nil
	}
	count := int(index - l.base.Index)
	l.rebase(entryID{index, l.headers[count-1].Term}, count)
	l.isCutUnfinished = true
	return l.finishCut()
}

// finishCut deletes the entries that cut has forgotten, unless that is done. It may have found the disk full.
func (l *raftLog) finishCut() error {
	if !l.isCutUnfinished {
		return nil
	}
	l.deleteEntries(0, l.base.Index+1)
	put(&l.batch, []byte(baseKey), l.base)
	err := l.write(l.state, siftdb.Written)
	l.isCutUnfinished = err != nil
	return err
}

// rebase forgets the first count entries.
func (l *raftLog) rebase(base entryID, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.base, l.headers, l.totals = base, slices.Clone(l.headers[count:]), slices.Clone(l.totals[count:])
}

// bytesAfter returns the size of the entries that follow index.
func (l *raftLog) bytesAfter(index uint64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.totals[len(l.headers)] - l.totals[min(max(index, l.base.Index), l.lastIndex())-l.base.Index]
}

// indexKeeping returns the lowest index that at most this many bytes of entries follow.
func (l *raftLog) indexKeeping(bytes uint64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.base.Index + uint64(sort.Search(len(l.headers), func(i int) bool { return l.totals[len(l.headers)]-l.totals[i] <= bytes }))
}
