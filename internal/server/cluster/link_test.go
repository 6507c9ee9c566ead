package cluster

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

func framed(t testing.TB, kind frameKind, payload []byte) []byte {
	var out bytes.Buffer
	require.NoError(t, (&link{out: bufio.NewWriter(&out)}).send(kind, payload, false))
	return out.Bytes()
}

func FuzzAFrameThatIsAcceptedIsOneThatCouldBeSent(f *testing.F) {
	f.Add(framed(f, messageFrame, []byte("payload")))
	f.Fuzz(func(t *testing.T, data []byte) {
		kind, payload, err := (&link{in: bufio.NewReader(bytes.NewReader(data)), trusted: true}).readFrame()
		if err == nil {
			assert.Equal(t, data[:headerBytes+len(payload)], framed(t, kind, payload))
		}
	})
}

func FuzzAnEntrysBatchIsRefusedOrCanBeRead(f *testing.F) {
	var seed siftdb.Batch
	require.NoError(f, seed.Put([]byte("key"), []byte("value")))
	require.NoError(f, seed.DeleteAll())
	writes, _ := private.API.BatchBytes(&seed)
	f.Add(entryData(writes, 1, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		var batch siftdb.Batch
		if writes, _, _ := splitEntryData(data); private.API.SetBatchBytes(&batch, writes) == nil {
			count := 0
			for range batch.All() {
				count++
			}
			assert.Equal(t, batch.Len(), count)
		}
	})
}

func TestAMessageThatWouldUpsetRaftIsRefused(t *testing.T) {
	n, from := &Node{self: Member{ID: 1}}, Member{ID: 2}
	decode := func(m *raftpb.Message) error {
		m.To, m.From = &n.self.ID, &from.ID
		payload, err := proto.Marshal(m)
		require.NoError(t, err)
		_, err = n.decodeMessage(payload, from)
		return err
	}
	require.NoError(t, decode(&raftpb.Message{Type: raftpb.MsgApp.Enum(), Entries: []*raftpb.Entry{{Index: new(uint64(1))}}}))
	for _, m := range []*raftpb.Message{
		{Type: raftpb.MessageType(-1).Enum()},
		{Type: raftpb.MsgProp.Enum()},
		{Type: raftpb.MsgStorageAppendResp.Enum()},
		{Type: raftpb.MsgHeartbeatResp.Enum(), Context: []byte("short")},
		{Type: raftpb.MsgApp.Enum(), Entries: []*raftpb.Entry{{Index: new(uint64(1))}, {Index: new(uint64(3))}}},
		{Type: raftpb.MsgReadIndex.Enum()},
		{Type: raftpb.MsgReadIndex.Enum(), Entries: []*raftpb.Entry{{}}, Term: new(uint64(5))},
	} {
		assert.True(t, isBadFrame(decode(m)), m)
	}
}

func TestALaneHoldsOnlyOneVeryLargeEntry(t *testing.T) {
	l := newLane()
	large := outgoing{message: &raftpb.Message{Entries: []*raftpb.Entry{{Data: make([]byte, maxInflightBytes+1)}}}}
	assert.True(t, l.offer(large))
	assert.False(t, l.offer(large))
	assert.True(t, l.offer(outgoing{message: new(raftpb.Message)}), "a new commit index still passes")
	l.done(<-l.queue)
	assert.True(t, l.offer(large))
}
