package cluster

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// An audit checks the messages and the disks of one cluster against Raft's rules. A broken
// rule seldom loses a write in the same run, so the clients' histories alone would miss it.
type audit struct {
	t        *testing.T
	leaders  map[uint64]*process // by term
	promises map[uint64]promise  // by the node's ID
}

// A promise is what a node has vouched for in the last term in which it has done so. Vote and index may be 0.
type promise struct{ term, vote, index uint64 }

func newAudit(t *testing.T) *audit { return &audit{t, map[uint64]*process{}, map[uint64]promise{}} }

// promiseIn returns what a message vouches for, which may be nothing. A leader
// vouches only for its term and its vote, since it may send entries while it syncs them.
func promiseIn(m *raftpb.Message) promise {
	switch kind := m.GetType(); {
	case kind == raftpb.MsgVote || isFromLeader(m):
		return promise{term: m.GetTerm(), vote: m.GetFrom()}
	case kind == raftpb.MsgVoteResp && !m.GetReject():
		return promise{term: m.GetTerm(), vote: m.GetTo()}
	case kind == raftpb.MsgAppResp && !m.GetReject():
		return promise{term: m.GetTerm(), index: m.GetIndex()}
	}
	return promise{}
}

func isFromLeader(m *raftpb.Message) bool {
	return m.GetType() == raftpb.MsgApp || m.GetType() == raftpb.MsgHeartbeat
}

func (a *audit) see(from *process, m *raftpb.Message) {
	made := promiseIn(m)
	if isFromLeader(m) {
		if earlier := a.leaders[made.term]; earlier != nil && earlier != from {
			a.t.Errorf("%s leads term %d, which %s has led before", from.name, made.term, earlier.name)
		}
		a.leaders[made.term] = from
	}
	switch old := a.promises[m.GetFrom()]; {
	case made.term > old.term:
		a.promises[m.GetFrom()] = made
	case made.term == old.term:
		if made.vote != 0 && old.vote != 0 && made.vote != old.vote {
			a.t.Errorf("%s votes for two nodes in term %d", from.name, made.term)
		}
		a.promises[m.GetFrom()] = promise{old.term, max(old.vote, made.vote), max(old.index, made.index)}
	}
}

// assertKept checks that a disk which has lost power holds what its node has vouched for.
func (p promise) assertKept(t *testing.T, name string, disk *vfs.Mem) {
	if p.term == 0 {
		return
	}
	stored, _ := readLog(t, disk)
	assert.GreaterOrEqual(t, stored.term, p.term, "%s has forgotten its term", name)
	if stored.term == p.term {
		assert.True(t, p.vote == 0 || p.vote == stored.vote, "%s has forgotten its vote", name)
		assert.GreaterOrEqual(t, stored.index, p.index, "%s has forgotten entries", name)
	}
}

// readLog returns the term, the vote, the last index and the commit index of a Raft log, in the format that package cluster gives.
func readLog(t *testing.T, disk *vfs.Mem) (stored promise, commit uint64) {
	db, err := siftdb.Open(dir+"/raft/log", &siftdb.Options{FS: disk.AfterKill(), ReadOnly: true, CacheSize: -1})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
		switch {
		case string(key) == "state":
			stored.term, stored.vote = binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])
			commit = binary.BigEndian.Uint64(value[16:])
		case string(key) == "base":
			stored.index = binary.BigEndian.Uint64(value)
		case key[0] == 'h':
			stored.index = binary.BigEndian.Uint64(key[1:])
		}
		return nil
	}))
	return stored, commit
}
