package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/vfs"
)

// restore does what kvcli restore does with a member's folder. The result is a disk that holds an ordinary store.
func restore(t *testing.T, member *vfs.Mem) (*vfs.Mem, cluster.LogEnd) {
	disk := member.AfterKill()
	require.NoError(t, disk.Rename(dir, "member"))
	db, err := siftdb.Open(cluster.StoreIn(disk, "member"), &siftdb.Options{FS: disk, ReadOnly: true})
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Backup(t.Context(), dir)
	require.NoError(t, err)
	end, err := cluster.Detach(dir, "member", &siftdb.Options{FS: disk})
	require.NoError(t, err)
	return disk, end
}

func (w *world) join(through string, names ...string) {
	for _, name := range names {
		w.start(machine{name: name, disk: vfs.NewMem(), join: through + ":7000"})
	}
	w.roles()
}

func TestAFounderThatIsWipedOrRestoredFoundsNoSecondCluster(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		w.dial("a").expect("SET k v => .OK")
		w.join("a", "b", "c")
		m := w.kill("a")
		require.ErrorContains(t, m.found(), "already the folder")
		restored, _ := restore(t, m.disk)
		for _, m.disk = range []*vfs.Mem{vfs.NewMem(), restored} {
			_, err := w.tryStart(m)
			require.ErrorContains(t, err, "--join")
			require.ErrorContains(t, err, "cluster init")
			require.False(t, cluster.IsMember(m.disk, dir))
		}
	})
}

func TestFoundersThatAreAllWipedFoundNoSecondCluster(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a", "b")
		w.join("a", "c", "d", "e")
		founders := []machine{w.kill("a"), w.kill("b")}
		for _, m := range founders {
			m.disk = vfs.NewMem()
			w.start(m)
		}
		time.Sleep(5 * time.Second)
		for _, m := range founders {
			assert.ErrorContains(t, w.end(m.name), "cluster remove "+m.name)
		}
	})
}

func TestAPowerCutAtAnyCallOfInitLeavesAFolderThatWorks(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		m := machine{name: "a", disk: diskWithData(t)}
		for _, m.disk = range imagesAtEachWrite(m.disk, func() { require.NoError(t, m.found()) }) {
			if err := m.found(); err != nil {
				require.ErrorContains(t, err, "already the folder")
			}
			w.start(m)
			w.dial("a").expect("GET old => data")
			w.kill("a")
		}
	})
}

func TestARestoredFollowerHasTheWritesThatItHasNotApplied(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).expect("SET k old => .OK")
		w.requireSameStores()
		applied := w.process(leader).node.Self().Applied
		w.network.setDrops(func(_ *process, m *raftpb.Message) bool { return m.GetCommit() > applied })
		w.dial(leader).expect("SET k new => .OK")
		time.Sleep(time.Millisecond)
		machines := []machine{w.kill(followers[0]), w.kill(followers[1])}
		w.kill(leader)
		w.network.setDrops(nil)
		for _, m := range machines {
			var end cluster.LogEnd
			m.disk, end = restore(t, m.disk)
			assert.Equal(t, applied+1, end.Index)
			require.NoError(t, m.found())
			w.start(m)
			w.dial(m.name).expect("GET k => new")
			w.kill(m.name)
		}
	})
}

// The node that is removed takes the lead, commits its own removal, and is then not heard.
func TestTheSurvivorOfTwoVotersLeadsThoughTheLastMessagesAreLost(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b")
		w.requireSameStores()
		survivor, removed := w.process(leader), w.process(followers[0])
		applied := survivor.node.Self().Applied
		proposed := false
		w.network.setDrops(func(from *process, m *raftpb.Message) bool {
			if from == survivor {
				proposed = proposed || m.GetType() == raftpb.MsgApp && len(m.GetEntries()) > 0
				return m.GetType() == raftpb.MsgPreVote
			}
			return proposed && (m.GetType() == raftpb.MsgAppResp || m.GetType() == raftpb.MsgHeartbeatResp || m.GetCommit() > applied)
		})
		w.network.relays.Go(func() { _ = survivor.node.Remove(removed.name) }) // it cannot learn the outcome in time
		w.eventually("the removal", func() bool { return len(removed.node.Members()) == 1 })
		w.network.setDrops(func(from *process, _ *raftpb.Message) bool { return from == removed })
		require.ErrorContains(t, w.awaitEnd(removed.name), "has been removed")
		w.roles()
		w.dial(leader).expect("SET k v => .OK")
	})
}

// The leader commits the removal and tells the other node, but loses power before its own store has synced that.
// Until then it must not turn the other node away, since only that one can tell it of the removal again.
func TestTheSurvivorOfTwoVotersLeadsThoughItHasForgottenTheRemoval(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b")
		w.requireSameStores()
		survivor, removed := w.process(leader), w.process(followers[0])
		releaseLog := removed.stallLog()
		defer releaseLog()
		w.network.relays.Go(func() { _ = survivor.node.Remove(removed.name) }) // it is killed meanwhile
		time.Sleep(10 * time.Millisecond)
		m := survivor.machine
		m.disk = m.disk.AfterPowerCut(0)
		_, releaseStore := stallSyncs(survivor.disk, dir+"/0") // the store's numbered files, and not those of the Raft log
		defer releaseStore()
		releaseLog()
		time.Sleep(time.Second)
		select {
		case <-removed.node.Stopped():
			require.FailNow(t, "the removed node was turned away before its removal was durable")
		default:
		}
		require.Len(t, removed.node.Members(), 1)

		survivor.dead.Store(true)
		releaseStore()
		w.kill(leader)
		w.start(m)
		require.ErrorContains(t, w.awaitEnd(removed.name), "has been removed")
		w.roles()
		w.dial(leader).expect("SET k v => .OK")
	})
}

func TestAMemberThatCannotTakePartIsUnreachableAndNoRemovalCountsOnIt(t *testing.T) {
	for fault, strike := range map[string]func(w *world, name string) (end func()){
		"it cannot be dialled": func(w *world, name string) func() {
			w.network.change(func() { w.network.unlisted = name })
			return w.network.heal
		},
		"its disk hangs": func(w *world, name string) func() { return w.process(name).stallLog() },
	} {
		t.Run(fault, func(t *testing.T) {
			inWorld(t, 0, func(t *testing.T, w *world) {
				leader, followers := w.bootstrap("a", "b", "c")
				status := func() cluster.Status {
					members := w.process(leader).node.Members()
					return members[slices.IndexFunc(members, func(m cluster.Status) bool { return m.Name == followers[0] })]
				}
				end := strike(w, followers[0])
				defer end()
				w.dial(leader).expect("SET k v => .OK")
				time.Sleep(15 * time.Second)
				assert.False(t, status().Reachable)
				assert.Greater(t, status().DownFor, 4*time.Second)
				w.dial(leader).expect(fmt.Sprint("RAFT REMOVE ", followers[1], " => -ERR without ., 1 of 2 voters would be reachable.*"))
				end()
				w.eventually("its return", func() bool { return status().Reachable && status().DownFor == 0 })
			})
		})
	}
}

func TestTheLibraryReadsAMembersFolderButRefusesToChangeIt(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		w.dial("a").expect("SET k v => .OK")
		disk := w.process("a").disk
		require.NoError(t, w.end("a"))
		db, err := siftdb.Open(dir, &siftdb.Options{FS: disk, Durability: siftdb.Buffered, MemtableSize: 1 << 20})
		require.NoError(t, err)
		defer db.Close()
		value, err := db.Get([]byte("k"))
		require.NoError(t, err)
		assert.Equal(t, "v", string(value))
		for _, err := range []error{
			db.Put([]byte("k"), nil), db.DeleteAll(), db.Compact(t.Context(), siftdb.Range{}),
			db.Update(t.Context(), func(tx *siftdb.Tx) error { return tx.Delete([]byte("k")) }),
		} {
			require.ErrorIs(t, err, siftdb.ErrReadOnly)
			require.ErrorContains(t, err, "member of a cluster")
		}
	})
}

func TestAStoreBesideAProgramsOwnRaftLogTakesWrites(t *testing.T) {
	options := &siftdb.Options{FS: vfs.NewMem()}
	for _, path := range []string{dir, dir + "/raft/log", dir} {
		db, err := siftdb.Open(path, options)
		require.NoError(t, err)
		require.NoError(t, db.Put([]byte("k"), nil))
		require.NoError(t, db.Close())
	}
}
