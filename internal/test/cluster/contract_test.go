package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb/vfs"
)

// These tests hold what etcd's Raft asks of a program that writes its storage asynchronously.

// The test takes an image of the sender's disk, as after a power cut, for each message of a type.
func TestNoMessageLeavesBeforeWhatItVouchesForIsSynced(t *testing.T) {
	for _, kind := range []raftpb.MessageType{raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgAppResp, raftpb.MsgApp, raftpb.MsgHeartbeat} {
		t.Run(kind.String(), func(t *testing.T) {
			inWorld(t, 0, func(t *testing.T, w *world) {
				leader, followers := w.bootstrap("a", "b", "c")
				var checks []func()
				w.network.setDrops(func(from *process, m *raftpb.Message) bool {
					if m.GetType() == kind {
						vouched, disk := promiseIn(m), from.disk.AfterPowerCut(uint64(len(checks)))
						checks = append(checks, func() { vouched.assertKept(t, from.name, disk) })
					}
					return false
				})
				// The candidate's disk is the slowest, so that it could win before its own vote is synced.
				w.process(followers[0]).slowSyncs(200 * time.Millisecond)
				w.process(followers[1]).slowSyncs(100 * time.Millisecond)
				w.process(leader).slowSyncs(100 * time.Millisecond)
				w.dial(leader).overwrite(3)
				time.Sleep(time.Second)
				w.dial(leader).expect("RAFT LEAD " + followers[0] + " => .OK")
				// This node acknowledges a checkpoint.
				w.start(machine{name: "d", disk: vfs.NewMem(), join: "a:7000"})
				w.roles()
				w.network.setDrops(nil)
				require.NotEmpty(t, checks)
				for _, check := range checks {
					check()
				}
			})
		})
	}
}

func TestALeaderCountsItsOwnEntryOnlyOnceItIsSynced(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.kill(followers[1])
		follower, release := w.process(followers[0]).node, w.process(leader).stallLog()
		defer release()
		before, reply := follower.Self().Applied, make(chan string, 1)
		go func() { reply <- w.dial(leader).do("SET k v") }()
		time.Sleep(3 * time.Second)
		assert.Equal(t, before, follower.Self().Applied)
		release()
		assert.Equal(t, "+OK", <-reply)
	})
}

func TestAStoreIsNeverAheadOfItsSyncedLog(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		follower := w.process(followers[0])
		before, release := follower.node.Self().Applied, follower.stallLog()
		defer release()
		w.dial(leader).expect("SET k v => .OK")
		w.dial(follower.name).expect("GET k => -CLUSTERDOWN this node has not caught up.*")
		assert.Equal(t, before, follower.node.Self().Applied)
		release()
		w.dial(follower.name).expect("GET k => v")
	})
}

// The old leader's disk has a queue: its own entries, a new term, and the entries that replace its own.
func TestQueuedWritesToTheLogTakeEffectInOrder(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		old, followers := w.bootstrap("a", "b", "c")
		w.network.isolate([]string{old}, w.names())
		release := w.process(old).stallLog()
		defer release()
		for _, command := range []string{"SET k old", "SET other old"} {
			go w.dial(old).do(command)
			time.Sleep(time.Millisecond)
		}
		w.eventually("a write", func() bool {
			return w.dial(followers[0]).do("SET k new") == "+OK" || w.dial(followers[1]).do("SET k new") == "+OK"
		})
		w.network.heal()
		time.Sleep(4 * time.Second)
		release()
		w.requireSameStores()
		w.start(w.kill(old))
		w.roles()
		w.dial(old).expect(`MGET k other => \*2 new nil`)
	})
}

// Raft refuses to start from a commit index that is past the end of its log.
func TestAPowerCutAtAnyCallLeavesNoCommitIndexPastTheLog(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		behind := w.kill(followers[0])
		w.dial(leader).overwrite(20)
		images := imagesAtEachWrite(behind.disk, func() {
			w.start(behind)
			w.requireSameStores()
		})
		require.Greater(t, len(images), 10)
		for _, disk := range images {
			stored, commit := readLog(t, disk)
			assert.LessOrEqual(t, commit, stored.index)
		}
	})
}
